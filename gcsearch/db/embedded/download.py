"""Install PostgreSQL and pgvector from conda-forge: ``python download.py MAJOR PREFIX``.

A process of its own keeps the installer apart from the caller's event loop, threads and umask.
"""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def download(major: str, prefix: str) -> None:
    packages = await solve(
        ["conda-forge"],
        [f"postgresql {major}.*", "pgvector >=0.8"],
        virtual_packages=VirtualPackage.detect(),
    )
    await install(packages, prefix, execute_link_scripts=False, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(download(*sys.argv[1:]))
    except Exception as error:  # rattler's errors share no narrower base.
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an interpreter that shuts down in the usual way.
