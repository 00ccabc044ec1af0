"""A model in other languages."""

from typing import Any

from madgp.errors import MadgpError, listed
from madgp.exports import code, image, text, trainable
from madgp.models.model import Model

FORMATS = ("text", "sympy", "latex", "python", "c", "jax", "torch", "image", "verilog")


def export(model: Model, format: str, undefined: str = "nan", **options: Any) -> str:
    """`options` are those of a `Circuit`."""
    if options and format != "verilog":
        raise MadgpError(f"only the verilog format takes {listed(options)}: leave that out")
    match format:
        case "text":
            return text.equations(model)
        case "sympy" | "latex":
            from madgp.exports import symbolic

            return (symbolic.source if format == "sympy" else symbolic.latex_equations)(model)
        case "python":
            return code.python_module(model, model.clamps(undefined))
        case "c":
            return code.c_source(model, model.clamps(undefined))
        case "jax" | "torch":
            return trainable.module(model, format)
        case "image":
            return image.program_image(model)
        case "verilog":
            from madgp.exports.circuit import Circuit
            from madgp.exports.verilog import module

            return module(Circuit(model, **options))
    raise MadgpError(f"unknown format {format!r}: choose from {', '.join(FORMATS)}")
