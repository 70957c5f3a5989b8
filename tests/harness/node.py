"""The builds of Node.js that are tested, and the application that they run."""

import shutil
from pathlib import Path

from harness import cache, debian, needs
from harness.commands import Argument, run
from harness.interpreters import Build
from harness.workloads import SOURCES

DEBIAN = Build("nodejs", "18", is_debian=True, program_name="node")
NEWEST = Build("nodejs", "26", is_newest=True, program_name="node")
BUILDS = [
    DEBIAN,
    NEWEST,
    *(Build("nodejs", version, program_name="node") for version in ("18", "20", "22", "24")),
]

PROGRAMS = ("typescript", "express")

_DEBIAN_PACKAGES = ("libnode108", "nodejs/bookworm", "node-acorn", "node-cjs-module-lexer", "node-undici")
_IN_PREFIX = """
mount --bind "$0/share" /usr/share &&
LD_LIBRARY_PATH="$0/lib/x86_64-linux-gnu" exec "$0/bin/node" "$@"
"""
_NPM_PACKAGES = ("typescript@5.6.3", "express@4.21.2")


def command(build: Build, *arguments: Argument) -> list[Argument]:
    """Another Node.js may be installed, so Debian's is unpacked, and sees its own /usr/share."""
    if not build.is_debian:
        return [build.program, *arguments]
    prefix = debian.root(*_DEBIAN_PACKAGES) / "usr"
    return [needs.program("unshare"), "--mount", "sh", "-c", _IN_PREFIX, prefix, *arguments]


def deploy(folder: Path) -> Path:
    """A copy of tests/workloads/node, with its addon."""
    root = folder / "shop"
    shutil.copytree(SOURCES / "node", root)
    flags = ("-O2", "-fno-optimize-sibling-calls", "-shared", "-fPIC")
    run("gcc", *flags, "-o", root / "addon.node", root / "addon.c")
    return root


def program(build: Build, name: str, *flags: Argument) -> list[Argument]:
    """The command for one of PROGRAMS."""

    def install(folder: Path) -> None:
        options = ("--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund")
        run(needs.program("npm"), "install", *options, *_NPM_PACKAGES, timeout_s=600)

    modules = cache.entry("-".join(_NPM_PACKAGES), install) / "node_modules"
    return ["env", f"NODE_PATH={modules}", *command(build, *flags, SOURCES / "node/programs.js", name)]
