"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

FILE_PANEL = "Reading the table"

ModelFile = Annotated[Path, typer.Argument(help="A model from `madgp fit --out`.")]
Pick = Annotated[
    int | None, typer.Option(help="Use this model of the front; `madgp info MODEL` lists them.")
]
OwnSet = Annotated[
    str | None,
    typer.Option(
        help="The Python file of the model's set, if that is not madgp's. "
        "Or another set, for the circuit of a model deployed as exact."
    ),
]
UNDEFINED_HELP = "Where the formula has no value: nan, or clamp to the training range."
Undefined = Annotated[
    str | None, typer.Option(help=f"{UNDEFINED_HELP} The default is the model's.")
]
DropMissing = Annotated[
    bool,
    typer.Option(
        "--drop-missing", help="Drop rows that have missing cells.", rich_help_panel=FILE_PANEL
    ),
]
Decimal = Annotated[
    str | None,
    typer.Option(help="The decimal mark, if the file leaves a doubt.", rich_help_panel=FILE_PANEL),
]
Sheet = Annotated[
    str | None, typer.Option(help="The sheet of an xlsx file.", rich_help_panel=FILE_PANEL)
]
