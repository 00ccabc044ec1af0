"""The options of `madgp fit` that say what the user knows."""

from typing import Annotated, Any

import typer

from madgp.errors import MadgpError

ROW = "row"


def _known(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="What you know")


Template = Annotated[str | None, _known("A form such as 'a*exp(-rate*t)' or 'x*f(y, z)'.")]
Guesses = Annotated[
    list[str] | None, _known("A formula or a saved model to start from. Repeat it.")
]
Units = Annotated[
    list[str] | None, _known("COLUMN=UNIT, repeated; or header, or row for the one under it.")
]
TargetUnit = Annotated[str | None, _known("Such as s or kg/m^3.")]
Monotonic = Annotated[
    list[str] | None, _known("COLUMN=1 to rise with it, or COLUMN=-1. Repeat it.")
]
Require = Annotated[list[str] | None, _known("A column that the formula must use. Repeat it.")]
By = Annotated[str | None, _known("One form, with constants for each category of this column.")]
Functions = Annotated[list[str] | None, _known("NAME=FORMULA of u, or of u and v. Repeat it.")]
Sigma = Annotated[str | None, _known("A column with each target's error bar.")]


def pairs(option: str, given: list[str] | None, example: str) -> dict[str, str]:
    """A column's name may hold an equals sign, so the last one splits the pair."""
    if strays := [text for text in given or () if "=" not in text]:
        raise MadgpError(f"{option} takes pairs such as {example}, not {strays[0]!r}")
    split = (text.rsplit("=", 1) for text in given or ())
    return {name.strip(): value.strip() for name, value in split}


def with_columns_found(X: Any, Y: Any, given: dict[str, Any]) -> dict[str, Any]:
    """The estimator's parameters, from the options that were given."""
    from madgp.data.tables import find_column

    def column(name: str) -> str:
        return find_column(X.columns, name)

    known = {name: value for name, value in given.items() if value is not None}
    if known.get("units") == [ROW]:
        found = X.attrs.get("units", {})
        known["units"] = {name: unit for name, unit in found.items() if name in X}
        known.setdefault("target_unit", found.get(Y.columns[0], ""))
    elif known.get("units") == ["header"]:
        known["units"] = "header"
    elif "units" in known:
        known["units"] = {
            column(n): u for n, u in pairs("--units", known["units"], "length=cm").items()
        }
    if "monotonic_cst" in known:
        signs = pairs("--monotonic-cst", known["monotonic_cst"], "dose=1").items()
        known["monotonic_cst"] = {
            column(n): {"1": 1, "+1": 1, "-1": -1, "0": 0}.get(s, s) for n, s in signs
        }
    known |= {"require": list(map(column, known["require"]))} if "require" in known else {}
    return known | ({"by": column(known["by"])} if "by" in known else {})


def error_bars(X: Any, name: str) -> Any:
    """Take that column out of the table."""
    from madgp.data.columns import target_matrix
    from madgp.data.tables import find_column

    column = X.pop(find_column(X.columns, name))
    bars = target_matrix(column.to_frame())[:, 0]
    if bars.min() <= 0:
        raise MadgpError(
            f"the error bar in row {column.index[bars.argmin()]} is not positive: correct it"
        )
    return bars


def reduced_chi_square(estimator: Any, X: Any, y: Any, bars: Any) -> float:
    """Of the rows that were not set aside."""
    is_kept = ~X.index.isin(estimator.outlier_rows_)
    misses = ((estimator.predict(X) - y.to_numpy(float)) / bars)[is_kept]
    return float((misses * misses).sum() / max(len(misses) - len(estimator.constants_), 1))
