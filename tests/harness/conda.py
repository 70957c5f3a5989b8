"""Programs that Debian has in no version that is new enough."""

from pathlib import Path

from harness import cache, needs
from harness.commands import run

_TIMEOUT_S = 900


def prefix(package: str, version: str) -> Path:
    """Where conda-forge's package is installed, in the cache."""

    def install(folder: Path) -> None:
        source = ("--override-channels", "--channel", "conda-forge")
        create = (needs.program("micromamba"), "create", "--quiet", "--yes", *source)
        run(*create, "--prefix", folder / "root", f"{package}={version}", timeout_s=_TIMEOUT_S)

    return cache.entry(f"{package}-{version}", install) / "root"
