"""A model in other languages."""

from madgp.errors import MadgpError
from madgp.exports import code, image, text
from madgp.models.model import Model

FORMATS = ("text", "sympy", "latex", "python", "c", "image")


def export(model: Model, format: str, undefined: str = "nan") -> str:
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
        case "image":
            return image.program_image(model)
    raise MadgpError(f"unknown format {format!r}: choose from {', '.join(FORMATS)}")
