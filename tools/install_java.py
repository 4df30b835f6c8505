"""Install conda-forge's OpenJDK into a folder. It needs no conda and no root."""

import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import rattler


async def install_java(folder: Path) -> None:
    with TemporaryDirectory() as cache:
        packages = await rattler.solve(
            ["conda-forge"],
            ["openjdk 17.*"],
            gateway=rattler.Gateway(cache_dir=Path(cache)),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, target_prefix=folder, cache_dir=Path(cache), show_progress=False)


if __name__ == "__main__":
    asyncio.run(install_java(Path(sys.argv[1]).resolve()))
