"""Tables of results."""

from typing import Any


def print_table(records: Any) -> None:
    """A DataFrame or its rows as Markdown, on standard output."""
    import pandas as pd
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = pd.DataFrame(records)
    shown = Table(*map(str, table.columns), box=box.MARKDOWN)
    for row in table.itertuples(index=False):
        shown.add_row(*("" if pd.isna(value) else _cell(value) for value in row))
    console = Console(width=1000, color_system=None, markup=False, emoji=False)
    with console.capture() as text:
        console.print(shown)
    print(text.get().strip(), end="\n\n")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.3g}"
    return str(value)
