"""Replays captured samples through a daemon, as if they came from a big host; see tests/tools/replay."""

import os
import shlex
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.commands import Argument
from harness.daemon import Daemon
from harness.paths import BUILD
from harness.workloads import Workload

FREQUENCY_HZ = 99


@dataclass(frozen=True)
class Program:
    """`command` is a workload. No two programs of a host may have the same executable."""

    command: Sequence[Argument]
    process_count: int


@dataclass(frozen=True)
class Host:
    """Living processes, and a file of samples for them."""

    roots: list[int]
    captured: Path

    def daemon(self, folder: Path, cpus: int, seconds: int, **settings: Argument) -> Daemon:
        """The replay begins within a second of `start`, and gives `seconds * cpus * FREQUENCY_HZ` samples."""
        variables = [f"REPLAY_FILE={self.captured}", f"REPLAY_CPUS={cpus}", f"REPLAY_SECONDS={seconds}"]
        chosen: dict[str, Argument] = {"Backend": "perf", **settings}
        return Daemon(folder, program=BUILD / "nettraced-replay", wrapper=["env", *variables], **chosen)

    def start(self, daemon: Daemon) -> None:
        daemon.record(*self.roots, frequency_hz=FREQUENCY_HZ)


@contextmanager
def _copies(command: Sequence[Argument], count: int) -> Iterator[int]:
    """Gives the parent of that many idle copies. Each is started afresh, so it has addresses of its own."""
    script = f"exec 3<&0; for i in $(seq {count}); do {shlex.join(map(str, command))} <&3 & done; wait"
    pipe = subprocess.PIPE
    with subprocess.Popen(["sh", "-c", script], stdin=pipe, stdout=pipe, process_group=0) as parent:
        assert parent.stdout is not None
        try:
            for _ in range(count):
                assert parent.stdout.readline() == b"ready\n", "a copy did not start"
            yield parent.pid
        except BaseException:
            os.killpg(parent.pid, signal.SIGKILL)
            raise


@contextmanager
def host(folder: Path, programs: Sequence[Program], cpu_ms: int) -> Iterator[Host]:
    """One process of each program works for `cpu_ms`, and its samples serve all of them."""
    with ExitStack() as stack:
        originals = [stack.enter_context(Workload(*program.command)) for program in programs]
        pids, captured = [original.pid for original in originals], folder / "captured"
        with Workload(BUILD / "tests" / "tools" / "capture_samples", captured, *pids):
            for original in originals:
                original.work_unwatched(cpu_ms)
        pids += [stack.enter_context(_copies(each.command, each.process_count - 1)) for each in programs]
        yield Host(pids, captured)
