"""The builds of Ruby that are tested, and the application that they run."""

import shutil
from pathlib import Path

from harness import conda
from harness.commands import run
from harness.interpreters import Build
from harness.workloads import SOURCES

DEBIAN = Build("ruby", "3.1", is_debian=True)
NEWEST = Build("ruby", "4.0", is_newest=True)
BUILDS = [DEBIAN, NEWEST, *(Build("ruby", version) for version in ("2.7", "3.1", "3.2", "3.3", "3.4"))]
# conda-forge builds 3.2 without it.
YJIT_BUILDS = [build for build in BUILDS if build.version not in ("2.7", "3.2")]
# Code is compiled at its first call, since a running method never is.
YJIT = ("--yjit", "--yjit-call-threshold=1")


def deploy(folder: Path) -> Path:
    """A copy of tests/workloads/ruby, with its extension."""
    root = Path(shutil.copytree(SOURCES / "ruby", folder / "shop"))
    flags = ("-O2", "-fno-optimize-sibling-calls", "-shared", "-fPIC")
    run("gcc", *flags, "-o", root / "native.so", root / "native.c")
    return root


def rbspy(pid: int, frequency_hz: int, output: Path, *flags: str) -> list[str]:
    """The command that samples until SIGINT, and then writes folded stacks."""
    program = conda.prefix("rbspy", "0.45") / "bin/rbspy"
    files = ("--file", output, "--raw-file", output.with_suffix(".raw"), "--format", "collapsed")
    options = ("--pid", pid, "--rate", frequency_hz, "--nonblocking", "--silent", *flags)
    return [str(word) for word in (program, "record", *options, *files)]
