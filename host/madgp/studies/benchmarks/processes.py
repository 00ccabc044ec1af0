"""The time and memory of code in a Python of its own."""

import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Mapping
from typing import NamedTuple

from madgp.errors import MadgpError

# The peak that Linux reports to a parent is never below the parent's own.
_REPORT = """
import atexit, os, sys
if os.path.exists("/proc/self/status"):
    atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
"""


class Cost(NamedTuple):
    seconds: float  # by the wall clock
    megabytes: float = math.nan  # at the peak


def python(code: str, *arguments: object, settings: Mapping[str, str] | None = None) -> Cost:
    """`settings` are further environment variables. Bytecode is kept, as after an installation."""
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(settings or {})}
    command, started = (
        [sys.executable, "-c", _REPORT + code, *map(str, arguments)],
        time.monotonic(),
    )
    done = subprocess.run(
        command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    seconds = time.monotonic() - started
    if done.returncode:
        raise MadgpError(f"a timed command failed: {done.stderr.partition('Name:')[0].strip()}")
    peak = re.search(r"VmHWM:\s*(\d+)", done.stderr)
    return Cost(seconds, int(peak[1]) * 1024 / 1e6 if peak else math.nan)


def madgp(*arguments: object, settings: Mapping[str, str] | None = None) -> Cost:
    return python("from madgp.cli import main; main()", *arguments, settings=settings)
