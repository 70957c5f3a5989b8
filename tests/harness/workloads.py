"""Compiles and drives the programs of tests/workloads; workload.h describes their protocol."""

import math
import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness import processes, sanitizers
from harness.commands import TIMEOUT_S, Argument, run, wait_until
from harness.paths import ROOT
from harness.ticks import FREQUENCY_HZ, Ticks

SOURCES = ROOT / "tests" / "workloads"
FRAME_POINTERS = ("-O2", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls")
_STANDARD_DEVIATIONS = 5


def compile_to(
    folder: Path,
    name: str,
    compiler: str = "gcc",
    flags: Sequence[str] = FRAME_POINTERS,
    sanitize: bool = True,
) -> Path:
    """The program is `folder/name`, so `name` is also its process and its module in a profile.

    It is sanitized when the programs under test are, unless `sanitize` is off.
    """
    program = folder / name
    checks = sanitizers.COMPILER_FLAGS if sanitize and sanitizers.enabled() else ()
    run(compiler, "-D_GNU_SOURCE", "-pthread", *flags, *checks, "-o", program, SOURCES / f"{name}.c")
    return program


class Workload:
    """A workload that has started, and uses no CPU until it is asked to. Use it in a `with` block."""

    def __init__(self, *command: Argument) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - closed by finish()
        self._process = subprocess.Popen(
            [str(argument) for argument in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
            process_group=0,
        )
        self.pid = self._process.pid
        self.wait()

    def __enter__(self) -> "Workload":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._process.returncode is not None:
            return
        if failure is None:
            self.finish()
        else:
            os.killpg(self.pid, signal.SIGKILL)
            self._process.communicate()

    def begin(self, cpu_ms: int) -> None:
        assert self._process.stdin is not None
        self._process.stdin.write(b"%d\n" % cpu_ms)

    def is_idle(self, timeout_s: float = 0) -> bool:
        """Whether the work that was begun is over, so that `wait` returns at once."""
        return bool(select.select([self._process.stdout], [], [], timeout_s)[0])

    def wait(self) -> None:
        assert self._process.stdout is not None
        assert self.is_idle(TIMEOUT_S), "the workload hangs"
        assert self._process.stdout.readline() == b"ready\n", "the workload ended early"

    def await_sleep(self) -> None:
        """A workload says that it is ready a moment before it blocks on its input."""
        wait_until(lambda: processes.status(self.pid)["State"].startswith("S"), "the workload to sleep")

    def work(self, cpu_ms: int, frequency_hz: int = FREQUENCY_HZ) -> int:
        """Returns the nanoseconds that a sampler of that rate finds in the process, its children aside."""
        with Ticks(self.pid, frequency_hz) as ticks:
            self.work_unwatched(cpu_ms)
        return ticks.ns_by_pid[self.pid]

    def sampling_error_ns(self, frequency_hz: int) -> float:
        """How far chance can put a CPU's clock of that rate from `work`'s result, for a single thread.

        Each of its turns on a CPU gets a tick more or less, with a standard deviation of half a tick at most.
        """
        status = processes.status(self.pid)
        turns = int(status["voluntary_ctxt_switches"]) + int(status["nonvoluntary_ctxt_switches"])
        return _STANDARD_DEVIATIONS * math.sqrt(turns) / 2 * 1e9 / frequency_hz

    def work_unwatched(self, cpu_ms: int) -> None:
        self.begin(cpu_ms)
        self.wait()

    def cpu_ns(self) -> int:
        return processes.cpu_ns(self.pid)

    def finish(self) -> None:
        self._process.communicate(timeout=TIMEOUT_S)
        with self._errors as errors:
            errors.seek(0)
            assert self._process.returncode == 0, errors.read().decode(errors="replace")
