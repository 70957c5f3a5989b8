"""Packages from npm, kept in the cache."""

from pathlib import Path

from harness import cache, needs
from harness.commands import run


def modules(package: str) -> Path:
    """The node_modules that holds a package, which is named with its version."""

    def install(folder: Path) -> None:
        flags = ("--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund")
        run(needs.program("npm"), "install", *flags, package, timeout_s=600)

    return cache.entry(f"tests-{package}", install) / "node_modules"
