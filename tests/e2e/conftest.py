"""What several end-to-end modules look at, made once."""

from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from harness.commands import run
from harness.daemon import Daemon
from harness.paths import BUILD
from harness.recording import Recording
from harness.workloads import Workload


@pytest.fixture(scope="session")
def shares(
    backend: str, compiled: Callable[..., Path], new_folder: Callable[[], Path]
) -> Iterator[Recording]:
    """The 60/30/10 workload, recorded across several chunks by a daemon that has since been stopped."""
    with Daemon(new_folder(), Backend=backend) as daemon:
        with Workload(compiled("shares")) as workload:
            recording = Recording.make(daemon, workload, cpu_ms=2500)
        yield recording


@pytest.fixture(scope="session")
def installed(new_folder: Callable[[], Path]) -> dict[str, Path]:
    """The files that `meson install` puts in a DESTDIR, by name. Any user can run these programs."""
    destdir = new_folder()
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", destdir)
    files = [path for path in destdir.rglob("*") if path.is_file()]
    return {path.name: path for path in files if path.parent.name != "completions"}
