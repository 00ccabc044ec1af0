"""Installs conda-forge's Verilator, with the compiler that it needs, into the given folder."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str) -> None:
    # cocotb needs 5.036, which is newer than many systems' own.
    packages = await solve(
        ["conda-forge"], ["verilator >=5.036,<6"], virtual_packages=VirtualPackage.detect()
    )
    await install(packages, prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
    os._exit(0)  # rattler's threads now and then crash a Python that is shutting down
