"""Builds Go programs with Debian's Go, and with a current one."""

from pathlib import Path

from harness import conda, needs
from harness.commands import run
from harness.paths import CACHE

# Go 1.21 changed the frames of the functions that switch stacks, and Go 1.25 the runtime's structures.
VERSIONS = ("debian", "1.26")
_TIMEOUT_S = 900


def _compiler(version: str) -> Path:
    if version == "debian":
        return Path(needs.program("go"))
    return conda.prefix("go-nocgo", version) / "bin" / "go"


def build(version: str, program: Path, *sources: Path, cgo: bool = False) -> Path:
    environment = {"GOCACHE": str(CACHE / "go-builds"), "CGO_ENABLED": str(int(cgo)), "CC": "gcc"}
    run(_compiler(version), "build", "-o", program, *sources, env=environment, timeout_s=_TIMEOUT_S)
    return program
