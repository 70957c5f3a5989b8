"""Keeps a test's own processes from running, for the length of a `with` block."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import processes
from harness.cgroups import ROOTS, Cgroups
from harness.commands import wait_until


@contextmanager
def stopped(*pids: int) -> Iterator[None]:
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: all(processes.status(pid)["State"][0] == "T" for pid in pids), "the stop")
        yield
    finally:
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)


@contextmanager
def frozen(*pids: int) -> Iterator[None]:
    """As by `systemctl freeze` or `docker pause`."""
    with Cgroups() as cgroups:
        home = Path(f"/proc/{pids[0]}/cgroup").read_text().split("0::")[1].strip()
        (folder,) = (root / cgroups.slice[1:] for root in ROOTS if (root / cgroups.slice[1:]).exists())
        try:
            for pid in pids:
                cgroups.move(pid, cgroups.slice)
            (folder / "cgroup.freeze").write_text("1")
            wait_until(lambda: "frozen 1" in (folder / "cgroup.events").read_text(), "the freeze")
            yield
        finally:
            for pid in map(int, (folder / "cgroup.procs").read_text().split()):
                cgroups.move(pid, home)
