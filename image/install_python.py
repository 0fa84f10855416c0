"""Install conda-forge's build of a Python that Debian 13 does not have.

    install_python.py VERSION FOLDER

This runs on Debian's own Python, in a stage that is not part of the image.
"""

import asyncio
import sys

import rattler


async def install(version: str, folder: str) -> None:
    packages = await rattler.solve(
        ["conda-forge"],
        [f"python {version}.*", f"python_abi * *_cp{version.replace('.', '')}"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(packages, folder, show_progress=False)


asyncio.run(install(*sys.argv[1:]))
