"""Tells whoever watches how far compiling has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

COMPILING = "compiling, which later fits need not do"

Watcher = Callable[[int, int], None]
"""Takes the counts of shared functions that are compiled, and that there are."""

_WATCHERS: ContextVar[tuple[Watcher, ...]] = ContextVar("watchers", default=())


@contextmanager
def watching_compiler(watcher: Watcher) -> Iterator[None]:
    """For this thread. Code that is loaded from the cache does not count."""
    token = _WATCHERS.set((*_WATCHERS.get(), watcher))
    try:
        yield
    finally:
        _WATCHERS.reset(token)


def announce(done: int, known: int) -> None:
    for watcher in _WATCHERS.get():
        watcher(done, known)
