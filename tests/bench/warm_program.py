"""What recording costs a program that has compiled its code, beside its runtime's own profiler.

The program speaks the protocol of workload.h, but each number that it reads is steps of fixed work.
"""

import math
import os
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench import meters, recorders
from bench.recorders import DEFAULT_HZ
from bench.table import Plan, alternate
from harness.commands import Argument
from harness.workloads import Workload

# The runtime compiles for this long, and the daemon reads its binary.
_WARM_UP_S = 30
_PAIRS_A_ROUND = 3
_TURN_S = 1.5

Recorder = Callable[[Path, Workload], AbstractContextManager[object]]


def _nettraced(scratch: Path, workload: Workload) -> AbstractContextManager[object]:
    return recorders.nettraced(scratch, workload.pid, DEFAULT_HZ)


def _work_for(workload: Workload, seconds: float) -> int:
    """Returns the steps that it took."""
    steps, end_s = 0, time.monotonic() + seconds
    while time.monotonic() < end_s:
        workload.work_unwatched(1)
        steps += 1
    return steps


def _cpu_percent(workload: Workload, seconds: int, scratch: Path) -> float:
    with meters.bpf_run_time_counted(), recorders.nettraced(scratch, workload.pid, DEFAULT_HZ) as daemon:
        _work_for(workload, _WARM_UP_S)
        own_ns, programs_ns = recorders.spent_by(daemon).cpu_ns, workload.cpu_ns()
        _work_for(workload, seconds)
        return 100 * (recorders.spent_by(daemon).cpu_ns - own_ns) / (workload.cpu_ns() - programs_ns)


def _share_a_cpu(twins: Sequence[Workload]) -> None:
    for twin in twins:
        for task in Path(f"/proc/{twin.pid}/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(task.name), {min(os.sched_getaffinity(0))})


def _cpu_ratio(recorded: Workload, other: Workload, steps: int) -> float:
    recorded_ns, other_ns = recorded.cpu_ns(), other.cpu_ns()
    recorded.begin(steps)
    other.work_unwatched(steps)
    recorded.wait()
    return (recorded.cpu_ns() - recorded_ns) / (other.cpu_ns() - other_ns)


def _slow_down_percent(recorder: Recorder, twins: Sequence[Workload], steps: int, scratch: Path) -> float:
    """A machine's speed drifts by more than a recorder costs, but alike for two that take turns on one CPU.

    Each is recorded once, which cancels what their compilers did differently.
    """
    ratios = []
    for recorded, other in (twins, twins[::-1]):
        with TemporaryDirectory(dir=scratch) as folder, recorder(Path(folder), recorded):
            _cpu_ratio(recorded, other, 1)
            ratios.append(_cpu_ratio(recorded, other, steps))
    return 100 * (math.sqrt(math.prod(ratios)) - 1)


def measure(name: str, command: Callable[[Path], Sequence[Argument]], peer: Recorder, plan: Plan) -> str:
    """Gives a row. `command` takes a scratch folder."""
    with ExitStack() as stack:
        folders = [Path(stack.enter_context(TemporaryDirectory())) for _ in range(2)]
        twins = [stack.enter_context(Workload(*command(folder))) for folder in folders]
        percents = alternate({name: partial(_cpu_percent, twins[0], plan.seconds)}, plan.rounds)[name]
        _work_for(twins[1], _WARM_UP_S)
        _share_a_cpu(twins)
        steps = _work_for(twins[0], _TURN_S)
        turns = {
            title: partial(_slow_down_percent, recorder, twins, steps)
            for title, recorder in {"nettraced": _nettraced, "peer": peer}.items()
        }
        slow_downs = alternate(turns, plan.rounds * _PAIRS_A_ROUND)

    cells = [
        f"{statistics.mean(runs):.1f} ± {statistics.stdev(runs) / math.sqrt(len(runs)):.1f}"
        for runs in slow_downs.values()
    ]
    return f"| {name} | {statistics.median(percents):.3f} | {' | '.join(cells)} |"


def render(runtime: str, peer: str, rows: Sequence[str], plan: Plan) -> str:
    return "\n".join(
        (
            f"{runtime} at {DEFAULT_HZ} Hz; {plan.rounds} runs of {plan.seconds} s after {_WARM_UP_S} s\n",
            "| program | nettraced's CPU time, % of the program's "
            f"| slow-down under nettraced, % ± standard error | under {peer} |",
            "| --- | --- | --- | --- |",
            *rows,
        )
    )
