"""What recording costs a program that has compiled its code, beside its runtime's own profiler.

The program speaks the protocol of workload.h, but each number that it reads is steps of fixed work.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

from bench import meters, recorders
from bench.recorders import DEFAULT_HZ
from bench.table import Plan, alternate
from harness.workloads import Workload

# The runtime compiles for this long, and the daemon reads its binary.
_WARM_UP_S = 20
# A machine's speed drifts by more than a recorder costs, so the turns are many and short.
_TURNS_A_ROUND = 4
_TURN_S = 1.5

Recorder = Callable[[Path, int], AbstractContextManager[object]]

_RECORDERS: dict[str, Recorder] = {
    "alone": lambda _scratch, _pid: nullcontext(),
    "nettraced": lambda scratch, pid: recorders.nettraced(scratch, pid, DEFAULT_HZ),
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


def measure(name: str, workload: Workload, peer: Recorder, plan: Plan) -> str:
    """Gives a row."""
    _work_for(workload, _WARM_UP_S)
    steps = _work_for(workload, _TURN_S)
    percents = alternate({name: partial(_cpu_percent, workload, plan.seconds)}, plan.rounds)[name]
    turns = {
        title: partial(_time_of_work, each, workload, steps)
        for title, each in {**_RECORDERS, "peer": peer}.items()
    }
    times = alternate(turns, plan.rounds * _TURNS_A_ROUND)

    cells = [name, f"{statistics.median(percents):.3f}"]
    for title in ("nettraced", "peer"):
        slower = [100 * (own / alone - 1) for own, alone in zip(times[title], times["alone"], strict=True)]
        low, median, high = statistics.quantiles(slower, n=4)
        cells.append(f"{median:.1f} ({low:.1f} to {high:.1f})")
    return f"| {' | '.join(cells)} |"


def render(runtime: str, peer: str, rows: Sequence[str], plan: Plan) -> str:
    return "\n".join(
        (
            f"{runtime} at {DEFAULT_HZ} Hz; {plan.rounds} runs of {plan.seconds} s after {_WARM_UP_S} s\n",
            "| program | nettraced's CPU time, % of the program's | slow-down under nettraced, % (quartiles) "
            f"| under {peer} |",
            "| --- | --- | --- | --- |",
            *rows,
        )
    )
