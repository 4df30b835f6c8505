"""Install a conda-forge package into a folder: conda_install.py FOLDER SPEC. It needs no conda and no root."""

import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import rattler


async def install(folder: Path, spec: str) -> None:
    with TemporaryDirectory() as cache:
        packages = await rattler.solve(
            ["conda-forge"],
            [spec],
            gateway=rattler.Gateway(cache_dir=Path(cache)),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, target_prefix=folder, cache_dir=Path(cache), show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]).resolve(), sys.argv[2]))
