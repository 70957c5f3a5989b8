"""Debian's packages, unpacked and never installed: those of servers would start them."""

import shutil
from pathlib import Path

from harness import cache, needs
from harness.commands import run

_DOWNLOAD_TIMEOUT_S = 900


def extract(package: str, folder: Path) -> Path:
    folder.mkdir()
    run(needs.program("apt-get"), "download", package, cwd=folder, timeout_s=_DOWNLOAD_TIMEOUT_S)
    run("dpkg-deb", "--extract", *folder.glob("*.deb"), folder, timeout_s=_DOWNLOAD_TIMEOUT_S)
    return folder


def program(package: str, path: str) -> Path:
    """The one on PATH, if there is one."""
    if found := shutil.which(Path(path).name):
        return Path(found)
    return cache.entry(f"debian-{package}", lambda folder: extract(package, folder / "root")) / "root" / path
