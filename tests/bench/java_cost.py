"""What recording a JVM costs, beside Java Flight Recorder at the same rate."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from bench import meters, recorders
from bench.recorders import DEFAULT_HZ
from bench.table import Plan, alternate
from harness import java
from harness.workloads import Workload

# The JVM compiles for this long, and the daemon reads libjvm.so.
_WARM_UP_S = 20
# A machine's speed drifts by more than a recorder costs, so the turns are many and short.
_TURNS_A_ROUND = 4
_TURN_S = 1.5
_CROWD_FLAGS = ("-XX:TieredStopAtLevel=1", "-XX:CompileThresholdScaling=0.05", "-Xbatch")

Recorder = Callable[[Path, int], AbstractContextManager[object]]


@contextmanager
def _flight_recorder(_scratch: Path, pid: int) -> Iterator[None]:
    java.start_flight_recorder(pid)
    yield
    java.flight_recorder("stop", pid)


_RECORDERS: dict[str, Recorder] = {
    "alone": lambda _scratch, _pid: nullcontext(),
    "nettraced": lambda scratch, pid: recorders.nettraced(scratch, pid, DEFAULT_HZ),
    "Java Flight Recorder": _flight_recorder,
}


def _work_for(workload: Workload, seconds: float) -> int:
    """Returns the steps that it took."""
    steps, end_s = 0, time.monotonic() + seconds
    while time.monotonic() < end_s:
        workload.work_unwatched(1)
        steps += 1
    return steps


def _cpu_percent(workload: Workload, seconds: int, scratch: Path) -> float:
    with meters.bpf_run_time_counted(), recorders.nettraced(scratch, workload.pid, DEFAULT_HZ) as daemon:
        _work_for(workload, seconds)
        own_ns, programs_ns = recorders.spent_by(daemon).cpu_ns, workload.cpu_ns()
        _work_for(workload, seconds)
        return 100 * (recorders.spent_by(daemon).cpu_ns - own_ns) / (workload.cpu_ns() - programs_ns)


def _time_of_work(recorder: Recorder, workload: Workload, steps: int, scratch: Path) -> float:
    with recorder(scratch, workload.pid):
        workload.work_unwatched(steps)
        start_s = time.monotonic()
        workload.work_unwatched(steps)
        return time.monotonic() - start_s


def _measure_program(name: str, workload: Workload, plan: Plan) -> str:
    _work_for(workload, _WARM_UP_S)
    steps = _work_for(workload, _TURN_S)
    percents = alternate({name: partial(_cpu_percent, workload, plan.seconds)}, plan.rounds)[name]
    turns = {title: partial(_time_of_work, each, workload, steps) for title, each in _RECORDERS.items()}
    times = alternate(turns, plan.rounds * _TURNS_A_ROUND)

    cells = [name, f"{statistics.median(percents):.3f}"]
    for title in list(_RECORDERS)[1:]:
        slower = [100 * (own / alone - 1) for own, alone in zip(times[title], times["alone"], strict=True)]
        low, median, high = statistics.quantiles(slower, n=4)
        cells.append(f"{median:.1f} ({low:.1f} to {high:.1f})")
    return f"| {' | '.join(cells)} |"


def _memory_bytes(part: str, seconds: int, scratch: Path) -> int:
    with Workload(*java.shop(java.DEBIAN, part, *_CROWD_FLAGS)) as workload:
        workload.work_unwatched(1)
        with recorders.nettraced(scratch, workload.pid, DEFAULT_HZ) as daemon:
            workload.work_unwatched(seconds * 1000)
            return recorders.nettraced_memory_bytes(daemon)


def measure(plan: Plan) -> str:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, command in (("javac", java.compiler(Path(folder))), ("Jetty", java.web_server())):
            with Workload(*command) as workload:
                rows.append(_measure_program(name, workload, plan))
    parts = alternate({part: partial(_memory_bytes, part, plan.seconds) for part in ("calls", "crowd")}, 1)
    [few], [many] = parts["calls"], parts["crowd"]
    return "\n".join(
        (
            f"Java 17 at {DEFAULT_HZ} Hz; {plan.rounds} runs of {plan.seconds} s after {_WARM_UP_S} s\n",
            "| program | nettraced's CPU time, % of the program's | slow-down under nettraced, % (quartiles) "
            "| under Java Flight Recorder |",
            "| --- | --- | --- | --- |",
            *rows,
            f"\nPeak memory is {few / 1e6:.1f} MB with a small JVM, and {many / 1e6:.1f} MB with one "
            "that runs 50,000 compiled methods in turn.",
        )
    )
