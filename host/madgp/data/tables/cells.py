"""Reads text cells as numbers, dates and truth values. A cell that is none of them stays text."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from madgp.data.columns import MAX_CATEGORIES
from madgp.errors import MadgpError

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"]
MISSING_NUMBER = ["-", "--", "–", "—", "?", ".", "None", "none", "na", "NAN", "\\N"]
_TRUTH = {"true": True, "false": False}
_ISO_DATE = r"\d{4}([-/])\d\d[-/]\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[-+]\d\d:?\d\d)?)?"
_DURATION = r"-?\d+ days?(,? \+?\d\d?:\d\d:\d\d(\.\d+)?)?"  # as pandas and Python write one
_CURRENCY = "^(-?)[$€£¥] ?| ?[$€£¥]$"
_SPACES = "[\u00a0\u202f\u2009]"
_OTHER_MARK = {".": ",", ",": "."}


def _number_pattern(decimal: str) -> str:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{_OTHER_MARK[decimal]} '’]\d{{3}})+"
    mantissa = rf"(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return rf"[-+]?(?:(?:{mantissa})(?:[eE][-+]?\d+)?|[iI]nf(?:inity)?) ?%?"


def is_text(column: pd.Series) -> bool:
    return bool(column.dtype == object or isinstance(column.dtype, pd.StringDtype))


def text_cells(column: pd.Series) -> pd.Series:
    """The cells that hold text, trimmed. A spreadsheet's column may hold other things as well."""
    if column.dtype == object:
        column = column[[isinstance(cell, str) for cell in column]]
    cells = column.dropna().astype("string").str.normalize("NFC")
    return cells.str.replace(_SPACES, " ", regex=True).str.strip()


def _bare(cells: pd.Series) -> pd.Series:
    signed = cells.str.replace("−", "-").str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    return signed.str.replace(_CURRENCY, r"\1", regex=True)


def numeric_cells(cells: pd.Series) -> pd.Series:
    """Those that spell a number, with either decimal mark."""
    either = "|".join(map(_number_pattern, _OTHER_MARK))
    return cells[_bare(cells).str.fullmatch(f"(?:{either})")]


def word_cells(column: pd.Series) -> pd.Series:
    """Those that spell neither a number, a date, a duration nor a missing value."""
    cells = text_cells(column)
    words = cells[~cells.isin(MISSING + MISSING_NUMBER)].drop(numeric_cells(cells).index)
    return words[~words.str.fullmatch(f"(?:{_ISO_DATE}|{_DURATION})")]


def _decimal_mark(columns: Mapping[str, pd.Series], usual: str | None) -> str:
    """The mark that the cells prove. `usual` is the one, if any, that the file's kind implies."""
    proofs: dict[str, tuple[str, pd.Series]] = {}
    doubts: dict[str, tuple[str, pd.Series]] = {}
    for name, cells in columns.items():
        marked = _bare(cells[cells.str.contains("[.,]")])
        fits = {mark: marked.str.fullmatch(_number_pattern(mark)) for mark in _OTHER_MARK}
        for mark, other in _OTHER_MARK.items():
            for found, which in (
                (proofs, fits[mark] & ~fits[other]),
                (doubts, fits[mark] & fits[other] & marked.str.contains(mark, regex=False)),
            ):
                if which.any():
                    found.setdefault(mark, (name, cells[which.index[which]]))

    def example(name: str, cells: pd.Series) -> str:
        return f"{cells.iloc[0]!r} (column {name!r}, row {cells.index[0]})"

    if len(proofs) == 2:
        raise MadgpError(
            f"the numbers mix decimal points, as in {example(*proofs['.'])}, and decimal commas, "
            f"as in {example(*proofs[','])}: use one of the two"
        )
    unsettled = [doubt for mark, doubt in doubts.items() if mark != usual]
    if unsettled and not proofs:
        raise MadgpError(
            f"the mark in {example(*unsettled[0])} may set off either decimals or thousands: say "
            "which mark sets off decimals, with --decimal . or --decimal ,"
        )
    return next(iter(proofs), usual or ".")


def _typed(column: pd.Series, cells: pd.Series, decimal: str) -> pd.Series:
    others = column.drop(cells.index).dropna()
    cells = cells[~cells.isin(MISSING)]
    bare = _bare(cells)
    numeric = bare[bare.str.fullmatch(_number_pattern(decimal))]
    digits = numeric.str.replace(f"[{_OTHER_MARK[decimal]} '’%]", "", regex=True)
    digits = digits.str.replace(",", ".")
    values = pd.Series(digits.to_numpy(object).astype(np.float64), digits.index)
    shares = numeric.str.endswith("%").to_numpy(bool)
    # Printing drops the division's rounding error, so that 12.3% is the number 0.123.
    values[shares] = [float(f"{value / 100:.15g}") for value in values[shares]]
    words = cells.drop(numeric.index)
    if len(values) or len(others):
        words = words[~words.isin(MISSING_NUMBER)]
    elif words.str.lower().isin(_TRUTH).all():
        return words.str.lower().map(_TRUTH).astype("boolean").reindex(column.index)
    elif words.str.fullmatch(_ISO_DATE).all():
        dates = pd.to_datetime(words, format="ISO8601", utc=True, errors="coerce")
        if dates.notna().all():
            return dates.reindex(column.index)
    elif words.str.fullmatch(_DURATION).all():
        durations = pd.to_timedelta(words, errors="coerce")
        if durations.notna().all():
            return durations.reindex(column.index)
    check_spelling(column.name, words)
    if words.empty and others.empty:
        return values.reindex(column.index)
    parts = [part.astype(object) for part in (others, values, words) if len(part)]
    whole = pd.concat(parts)
    is_truth = pd.api.types.infer_dtype(whole) == "boolean"
    return (whole.astype("boolean") if is_truth else whole.infer_objects()).reindex(column.index)


def check_spelling(name: str, words: pd.Series) -> None:
    """North and north may be one category or two, and a guess would go unseen."""
    firsts = words.drop_duplicates()
    keys = firsts.str.normalize("NFKC").str.casefold().str.replace(r"\s+|\.$", "", regex=True)
    # Short codes, such as the genotypes Aa and AA, do differ by case alone.
    if (
        len(firsts) <= 2 * MAX_CATEGORIES
        and (twins := keys.duplicated() & (keys.str.len() > 2)).any()
    ):
        row = twins.idxmax()
        raise MadgpError(
            f"column {name!r} has {firsts[keys == keys[row]].iloc[0]!r}, but {firsts[row]!r} in "
            f"row {row}: spell them alike, or if they differ, tell them apart by more than case"
        )


def typed(table: pd.DataFrame, decimal: str | None, usual: str | None) -> pd.DataFrame:
    texts = {name: text_cells(column) for name, column in table.items() if is_text(column)}
    mark = decimal or _decimal_mark(texts, usual)
    table = table.copy(deep=False)
    for name, cells in texts.items():
        table[name] = _typed(table[name], cells, mark)
    return table
