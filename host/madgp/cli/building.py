"""What the commands that write hardware's files share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from madgp.errors import MadgpError

Force = Annotated[bool, typer.Option("--force", help="Replace files of the same names.")]


def write_files(
    folder: Path, files: Mapping[str, str], force: bool, also: Iterable[str] = ()
) -> None:
    """Refuses to change any of these files, or of those that are `also` about to be written."""
    for name in (*files, *also):
        path = folder / name
        is_same = name in files and path.is_file() and path.read_bytes() == files[name].encode()
        if path.exists() and not is_same and not force:
            raise MadgpError(f"{path} exists: choose another folder, or replace it with --force")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    if "build.sh" in files:
        (folder / "build.sh").chmod(0o755)


@contextmanager
def watching() -> Iterator[Callable[[str, str], None]]:
    """A build's watcher, which shows each stage and the latest line of the log."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task, stages = progress.add_task(""), set()

        def watch(stage: str, line: str) -> None:
            if stage not in stages:
                stages.add(stage)
                progress.console.print(f"{stage}…")
            progress.update(task, description=line[:70])

        yield watch
