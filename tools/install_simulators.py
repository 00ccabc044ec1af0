"""Installs conda-forge's Verilator and Icarus Verilog into the given folder, or adds them to it."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import PrefixRecord, VirtualPackage, install, solve

# cocotb needs Verilator 5.036, which is newer than many systems' own.
SIMULATORS = ["verilator >=5.036,<6", "iverilog >=12"]


async def main(prefix: str) -> None:
    present = [PrefixRecord.from_path(path) for path in Path(prefix).glob("conda-meta/*.json")]
    packages = await solve(
        ["conda-forge"],
        SIMULATORS,
        locked_packages=present,  # so that what is there stays as it is
        virtual_packages=VirtualPackage.detect(),
    )
    await install(packages, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
    os._exit(0)  # rattler's threads now and then crash a Python that is shutting down
