"""Programs that Debian has in no version that is new enough."""

from pathlib import Path

from harness import cache, needs
from harness.commands import run

_TIMEOUT_S = 900


def prefix(package: str, version: str, *others: str) -> Path:
    """Where conda-forge's package is installed, in the cache. `others` go beside it, as in `django=5.2`."""

    def install(folder: Path) -> None:
        source = ("--override-channels", "--channel", "conda-forge")
        create = (needs.program("micromamba"), "create", "--quiet", "--yes", *source)
        run(*create, "--prefix", folder / "root", f"{package}={version}", *others, timeout_s=_TIMEOUT_S)

    return cache.entry("+".join((f"{package}-{version}", *others)), install) / "root"
