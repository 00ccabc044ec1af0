"""The `madgp` command. Each command imports what it needs when it runs, so that help is quick."""

import atexit
import gc
import io
import sys
import warnings

import typer

from madgp.cli import bench, compare, fit, hardware, info, models, reproduce
from madgp.errors import MadgpError

app = typer.Typer(
    help="Short formulas for tables of data: one seed, one model, on every device.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


for product_command in (fit.fit, models.predict, models.export, compare.compare, info.info):
    app.command()(product_command)
for command in (hardware.verilog, hardware.build, hardware.emulate):
    app.command()(command)
app.add_typer(bench.app, name="bench")
app.add_typer(reproduce.app, name="reproduce")


def _show_warning(message: object, *_: object) -> None:
    print(f"madgp: {message}", file=sys.stderr)


def main() -> None:
    # Imports make many lasting objects. Searching them, then and at the exit, takes a sixth of
    # a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    warnings.showwarning = _show_warning  # type: ignore[assignment]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would pipe names in a code page
    try:
        app(prog_name="madgp")
    except MadgpError as error:
        sys.exit(f"madgp: {error}")
    except OSError as error:
        sys.exit(
            f"madgp: {error.filename}: {error.strerror}" if error.filename else f"madgp: {error}"
        )
