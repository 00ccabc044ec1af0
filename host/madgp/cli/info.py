"""`madgp info`."""

import platform
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer

from madgp.cli.sets import Choice, chosen_set, load_model
from madgp.errors import MadgpError

Facts = Iterator[tuple[str, object]]


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def _installation() -> Facts:
    from joblib import cpu_count
    from llvmlite.binding import get_host_cpu_name

    from madgp.backends import NAMES, cuda
    from madgp.backends.accelerator.toolchain import find_verilator
    from madgp.formulas import primitives
    from madgp.formulas.operators import INDEX

    yield "madgp", _version("madgp")
    yield "python", f"{platform.python_version()} on {platform.system()}"
    yield "cpu", f"{cpu_count()} cores, {get_host_cpu_name()}"
    for package in ("numba", "numpy", "scikit-learn", "numba-cuda", "dask", "amaranth"):
        yield package, _version(package)
    try:
        yield "verilator", find_verilator()
    except MadgpError:
        yield "verilator", "not found"
    yield "gpu", cuda.obstacle() or "found"
    yield "back ends", ", ".join(NAMES)
    yield "primitives", ", ".join(primitives.NAMES)
    yield "operators", ", ".join(INDEX)


def _backend(name: str, choice: Choice) -> Facts:
    from madgp.backends import is_accelerator, open_backend
    from madgp.formulas.primitives import find_primitives, require_recipes

    primitives = find_primitives(choice)
    if is_accelerator(name):
        from madgp.backends.accelerator.inspection import inspect

        yield from inspect(name, require_recipes(primitives, name))
        return
    with open_backend(name, primitives) as backend:
        yield name, f"ready ({type(backend).__name__})"


def _show(facts: Facts) -> None:
    for label, value in facts:
        print(f"{label + ':':<14}{value}", flush=True)


def _show_model(path: Path, primitives: str | None) -> None:
    from madgp.estimators.display import print_front
    from madgp.exports.circuit import costs
    from madgp.formulas.primitives import name_of

    estimator = load_model(path, None, primitives)
    context = estimator.model_.context
    facts = {
        "estimator": estimator._public_name,
        "targets": ", ".join(estimator.targets_),
        "classes": ", ".join(map(str, context.classes)),
        "columns": ", ".join(context.columns),
        "primitives": f"{name_of(context.primitives)}, deployed as {context.deploy}",
        "seed": estimator.seed_,
        "generations": estimator.n_generations_,
    }
    _show((label, value) for label, value in facts.items() if value != "")
    print_front(estimator.front_, costs(estimator.models_))


def info(
    model: Annotated[Path | None, typer.Argument(help="A saved model to describe.")] = None,
    backend: Annotated[
        str | None, typer.Option(help="Open this back end; test it if it is sim or fpga:PORT.")
    ] = None,
    primitives: Annotated[
        str | None,
        typer.Option(help="A set or its Python file, in place of mad10 or the model's own."),
    ] = None,
) -> None:
    """Describe this installation, a saved model and its front, or a back end."""
    if not model and not backend:
        _show(_installation())
        return
    if model:
        is_the_backends = backend and not str(primitives).endswith(".py")
        _show_model(model, None if is_the_backends else primitives)
    if backend:
        _show(_backend(backend, chosen_set(primitives or "mad10")))
