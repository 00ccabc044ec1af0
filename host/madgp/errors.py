"""The errors that users can mend."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class MadgpError(ValueError):
    """Bad input or a missing tool. Its message names the cause and the remedy."""


class DeviceError(MadgpError):
    """A device, or the link to it, failed or gave a wrong answer."""


def listed(names: Iterable[object], most: int = 12) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def how_to_install(extra: str) -> str:
    """By path, because madgp is on no package index."""
    return f"in madgp's clone, run `pip install '.[{extra}]'` or `./dev --extra {extra}`"


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """For imports of the packages that only an optional extra installs."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MadgpError(f"the package {error.name} is missing: {how_to_install(extra)}") from error
