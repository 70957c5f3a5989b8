"""What the daemon costs while all that it records is asleep."""

import re
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bench.recorders import DEFAULT_HZ, perf_sampling
from bench.table import Plan, Row, render
from harness import dotnet, processes, workloads
from harness.commands import wait_until
from harness.daemon import SHIPPED_CHUNK_S, Daemon
from harness.workloads import Workload

# More than the default ChunkSec, the interval of retention, and that of the look for processes that are gone.
_QUIET_S = 65
_WORK_MS = 300
_SETTLING_S = 2
_NOTES = """\
Each recorder has a process of its own, which works for a moment and then sleeps. The count begins once the
chunk with that work is closed, and all runs go side by side. A wake-up is a voluntary context switch of any
thread of the daemon or the opener. With a pid scope on the BPF back end, any process that starts on the
machine wakes the daemon."""


@dataclass(frozen=True)
class Recorder:
    pid: int
    folder: Path  # of all that it writes


@dataclass(frozen=True)
class Counts:
    wake_ups: int
    cpu_ns: int
    write_calls: int
    file_times: dict[Path, int]


def _count(recorder: Recorder) -> Counts:
    pids = [recorder.pid, *processes.children(recorder.pid)]
    return Counts(
        sum(map(processes.wake_ups, pids)),
        sum(map(processes.cpu_ns, pids)),
        sum(map(processes.write_calls, pids)),
        {path: path.stat().st_ctime_ns for path in (recorder.folder, *recorder.folder.rglob("*"))},
    )


_ROWS: list[Row[tuple[Counts, Counts]]] = [
    Row("wake-ups a second", lambda run: (run[1].wake_ups - run[0].wake_ups) / _QUIET_S, 2),
    Row("CPU a second, µs", lambda run: (run[1].cpu_ns - run[0].cpu_ns) / _QUIET_S / 1000, 0),
    Row("write calls, to anything", lambda run: run[1].write_calls - run[0].write_calls, 0),
    Row(
        "files and folders changed", lambda run: len(run[1].file_times.items() - run[0].file_times.items()), 0
    ),
]


def _count_forks() -> int:
    return int(re.findall(r"^processes (\d+)", Path("/proc/stat").read_text(), re.MULTILINE)[0])


def measure(plan: Plan) -> str:
    with ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nettraced-bench-")))
        native = [workloads.compile_to(top, "shares")]
        managed = [Path("dotnet"), dotnet.build("Spinner") / "Spinner.dll"]
        daemons: list[Daemon] = []

        def with_nettraced(backend: str, command: Sequence[Path]) -> Recorder:
            workload, folder = stack.enter_context(Workload(*command)), Path(tempfile.mkdtemp(dir=top))
            daemon = stack.enter_context(Daemon(folder, Backend=backend, ChunkSec=SHIPPED_CHUNK_S))
            daemon.record(workload.pid, frequency_hz=DEFAULT_HZ)
            workload.work_unwatched(_WORK_MS)
            if command is managed:
                wait_until(lambda: dotnet.session_count(workload.pid), "the daemon to attach")
            daemons.append(daemon)
            return Recorder(daemon.pid, folder)

        def with_perf() -> Recorder:
            workload, folder = stack.enter_context(Workload(*native)), Path(tempfile.mkdtemp(dir=top))
            pid = stack.enter_context(perf_sampling(folder / "perf.data", workload.pid, DEFAULT_HZ, "-g"))
            workload.work_unwatched(_WORK_MS)
            return Recorder(pid, folder)

        rounds = range(plan.rounds)
        columns = {
            "nettraced, BPF": [with_nettraced("bpf", native) for _ in rounds],
            "nettraced, perf_event": [with_nettraced("perf", native) for _ in rounds],
            "nettraced, BPF, attached to .NET": [with_nettraced("bpf", managed) for _ in rounds],
            "`perf record -g`": [with_perf() for _ in rounds],
        }
        wait_until(lambda: all(daemon.closed_chunks() for daemon in daemons), "the first chunks to close")
        time.sleep(_SETTLING_S)

        forks_before = _count_forks()
        before = {recorder: _count(recorder) for column in columns.values() for recorder in column}
        time.sleep(_QUIET_S)
        runs = {title: [(before[each], _count(each)) for each in column] for title, column in columns.items()}
        forks = _count_forks() - forks_before

    setup = (
        f"{plan.rounds} runs of {_QUIET_S} s, in which the machine started {forks:,} processes and threads"
    )
    return f"{setup}\n\n{render(_ROWS, runs)}\n\n{_NOTES}"
