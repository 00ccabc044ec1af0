"""Fetches SRBench's black-box problems with PMLB's own package."""

import warnings
from pathlib import Path

from rich.console import Console
from rich.progress import track

from madgp.errors import MadgpError, needing_extra
from madgp.files import replacing
from madgp.studies.benchmarks.suites import TABLE_ENDING

_WITH_A_LAW = ("feynman_", "strogatz_")


def blackbox(folder: Path) -> Path:
    """Fill `folder` with the problems that it lacks, and return it."""
    with needing_extra("bench"):
        import pmlb

    names = (name for name in pmlb.regression_dataset_names if not name.startswith(_WITH_A_LAW))
    paths = {name: folder / f"{name}{TABLE_ENDING}" for name in names}
    lacking = [name for name, path in paths.items() if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for name in track(lacking, "PMLB", console=Console(stderr=True), disable=not lacking):
        try:
            table = pmlb.fetch_data(name, dropna=False)
        except ValueError as error:  # PMLB has retired some problems since its package's release
            warnings.warn(f"left out {name}: {error}", stacklevel=2)
            continue
        except (OSError, EOFError) as error:
            raise MadgpError(
                f"cannot fetch {name} from PMLB ({error}): try again, or name a folder of problems"
            ) from error
        with replacing(paths[name]) as stream:
            table.to_csv(stream, sep="\t", index=False, compression="gzip")
    return folder
