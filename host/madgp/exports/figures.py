"""Matplotlib figures of panels side by side, and their files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from madgp.errors import MadgpError
from madgp.files import PathLike, check_writable, replacing

FORMATS = ("png", "svg", "pdf")


def check_path(path: PathLike) -> str:
    """The file's format."""
    check_writable(path)
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise MadgpError(f"cannot plot to {path}: end the name with .{' or .'.join(FORMATS)}")
    return suffix


def save(figure: Figure, path: PathLike) -> None:
    kind = check_path(path)
    with replacing(path) as stream:
        figure.savefig(stream, format=kind, dpi=120)


@contextmanager
def plot(path: PathLike, panels: int) -> Iterator[Any]:
    """Axes with grids, which are then saved."""
    figure = Figure(figsize=(5.5 * panels, 4.5), layout="constrained")
    axes = figure.subplots(1, panels, squeeze=False)[0]
    for panel in axes:
        panel.grid(alpha=0.3)
        panel.set_axisbelow(True)
    yield axes
    save(figure, path)


def literal(text: object) -> str:
    """Matplotlib reads text between dollars as a formula."""
    return str(text).replace("$", r"\$")
