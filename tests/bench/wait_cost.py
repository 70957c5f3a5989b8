"""What recording waits costs a program that switches as fast as the machine can."""

import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.recorders import perf_record
from bench.table import Plan, Row, alternate, render
from harness import processes, waiter, workloads
from harness.daemon import Daemon
from harness.workloads import Workload

_SHORT_WAITS = ("ping", "pong")
_OURS = "nettraced `--off-cpu`"
_NOTES = """\
A round trip is two switches. The slow-down is in CPU time, against the same process just before. nettraced's
blocked time under `ping` and `pong` was {:.1%} to {:.1%} of what those threads measured off the CPU."""


@dataclass(frozen=True)
class Recorded:
    cpu_ns: int = 0
    stored_bytes: int = 0
    waited_ns: int = 0


@dataclass(frozen=True)
class Run:
    before: Counter[str]
    during: Counter[str]
    recorded: Recorded


Recorder = Callable[[Workload, int, Path], Recorded]


def _alone(workload: Workload, duration_ms: int, _scratch: Path) -> Recorded:
    workload.work_unwatched(duration_ms)
    return Recorded()


def _with_nettraced(workload: Workload, duration_ms: int, scratch: Path) -> Recorded:
    with Daemon(scratch, Backend="bpf", ChunkSec=60) as daemon:
        daemon.tracectl("start", "--off-cpu", "--pid", workload.pid)
        before_ns = processes.cpu_ns(daemon.pid)
        workload.work_unwatched(duration_ms)
        stopped = daemon.tracectl.json("stop")
        cpu_ns = processes.cpu_ns(daemon.pid) - before_ns
        profile = daemon.tracectl.folded("export", "--last=1h", "--time=blocked")
    waited_ns = sum(profile.inclusive_ns(f"waiter!{name}") for name in _SHORT_WAITS)
    return Recorded(cpu_ns, stopped["storeBytes"], waited_ns)


def _with_perf(workload: Workload, duration_ms: int, scratch: Path) -> Recorded:
    data = scratch / "perf.data"
    with perf_record("-esched:sched_switch", "-g", f"--pid={workload.pid}", f"--output={data}") as pid:
        before_ns = processes.cpu_ns(pid)
        workload.work_unwatched(duration_ms)
        cpu_ns = processes.cpu_ns(pid) - before_ns
    return Recorded(cpu_ns, data.stat().st_size)


def _trip_ns(measured: Counter[str]) -> float:
    """In the threads' CPU time, which other work on the machine does not add to."""
    return measured["cpu"] / measured["trips"]


_RECORDERS: dict[str, Recorder] = {
    "alone": _alone,
    _OURS: _with_nettraced,
    "`perf record -e sched:sched_switch -g`": _with_perf,
}
_ROWS: list[Row[Run]] = [
    Row("wall time a round trip, µs", lambda run: run.during["busy"] / run.during["trips"] / 1000, 2),
    Row("CPU time a round trip, µs", lambda run: _trip_ns(run.during) / 1000, 2),
    Row("slow-down, %", lambda run: 100 * (_trip_ns(run.during) / _trip_ns(run.before) - 1), 0),
    Row("recorder's CPU, % of one", lambda run: 100 * run.recorded.cpu_ns / run.during["busy"], 1),
    Row("stored, kB a second", lambda run: run.recorded.stored_bytes / run.during["busy"] * 1e6, 0),
]


def measure(plan: Plan) -> str:
    with tempfile.TemporaryDirectory() as folder:
        program = workloads.compile_to(Path(folder), "waiter")

        def run(recorder: Recorder, scratch: Path) -> Run:
            report = scratch / "report"
            with Workload(*waiter.command(program, "pingpong", report)) as workload:
                workload.work_unwatched(1000)
                before = waiter.measured(report.read_text())
                recorded = recorder(workload, plan.seconds * 1000, scratch)
            return Run(before, waiter.measured(report.read_text()) - before, recorded)

        runs = alternate({name: partial(run, recorder) for name, recorder in _RECORDERS.items()}, plan.rounds)

    shares = [run.recorded.waited_ns / sum(run.during[name] for name in _SHORT_WAITS) for run in runs[_OURS]]
    setup = f"2 threads on one CPU and a pair of pipes; {plan.rounds} runs of {plan.seconds} s"
    return f"{setup}\n\n{render(_ROWS, runs)}\n\n{_NOTES.format(min(shares), max(shares))}"
