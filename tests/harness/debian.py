"""Debian's packages, unpacked and never installed: those of servers would start them."""

import hashlib
import shutil
import tempfile
from pathlib import Path

from harness import cache, needs
from harness.commands import Argument, run

_DOWNLOAD_TIMEOUT_S = 900
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def extract(package: str, folder: Path) -> Path:
    return _extract_all(folder, package)


def _extract_all(folder: Path, *arguments: Argument) -> Path:
    folder.mkdir()
    run(needs.program("apt-get"), "download", *arguments, cwd=folder, timeout_s=_DOWNLOAD_TIMEOUT_S)
    for package in folder.glob("*.deb"):
        run("dpkg-deb", "--extract", package, folder, timeout_s=_DOWNLOAD_TIMEOUT_S)
    return folder


def _options_for(suite: str, state: Path) -> list[str]:
    """Has apt look at another suite of the host's mirror, with lists of its own."""
    ask = (needs.program("apt-get"), "indextargets", "--format", "$(REPO_URI)", "Label: Debian")
    mirror = run(*ask).stdout.split()[0]
    (state / "lists/partial").mkdir(parents=True)
    (state / "sources.list").write_text(f"deb [signed-by={_KEYRING}] {mirror} {suite} main\n")
    places = {
        "Etc::SourceList": state / "sources.list",
        "Etc::SourceParts": "/dev/null",
        "State::Lists": state / "lists",
        "Cache": state,
    }
    options = [f"-oDir::{name}={place}" for name, place in places.items()]
    run("apt-get", *options, "update", timeout_s=_DOWNLOAD_TIMEOUT_S)
    return options


def root(*packages: str, suite: str = "") -> Path:
    """A folder in the cache with just these packages, of the host's suite or of another."""

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as state:
            _extract_all(folder / "root", *(_options_for(suite, Path(state)) if suite else ()), *packages)

    digest = hashlib.sha256(" ".join((suite, *packages)).encode()).hexdigest()[:12]
    return cache.entry(f"debian-{packages[0]}-{digest}", fill) / "root"


def program(package: str, path: str) -> Path:
    """The one on PATH, if there is one."""
    if found := shutil.which(Path(path).name):
        return Path(found)
    return cache.entry(f"debian-{package}", lambda folder: extract(package, folder / "root")) / "root" / path
