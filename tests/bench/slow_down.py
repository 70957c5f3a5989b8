"""How much longer work takes while it is recorded. No CPU is spare, so the recorder's time counts."""

import statistics
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

from bench import recorders
from bench.loads import LOADS, Load
from bench.table import Plan, alternate
from harness.daemon import FREQUENCY_HZ

Recorder = Callable[[Path, int], AbstractContextManager[object]]

_ALONE = "alone"
# A machine's speed drifts by more than a recorder costs, so the runs are many and short.
_TURNS_A_ROUND = 4
_STEPS = 2
_RECORDERS: dict[str, Recorder] = {
    _ALONE: lambda _scratch, _pid: nullcontext(),
    "nettraced": lambda scratch, pid: recorders.nettraced(scratch, pid, FREQUENCY_HZ),
    "`perf record --call-graph dwarf`": lambda scratch, pid: recorders.perf_sampling(
        scratch / "perf.data", pid, FREQUENCY_HZ, recorders.DWARF
    ),
}


def _time_of_work(recorder: Recorder, load: Load, scratch: Path) -> float:
    with recorder(scratch, load.pid):
        # Symbols are read once, at the first flush.
        load.work(1.5)
        start_s = time.monotonic()
        done = sum(load.step() for _ in range(_STEPS))
        return (time.monotonic() - start_s) / done


def _cell(times: list[float], alone: list[float]) -> str:
    percents = [100 * (recorded / before - 1) for recorded, before in zip(times, alone, strict=True)]
    low, median, high = statistics.quantiles(percents, n=4)
    return f"{median:.1f} ({low:.1f} to {high:.1f})"


def measure(plan: Plan) -> str:
    titles = [title for title in _RECORDERS if title != _ALONE]
    lines = [["slow-down in %: median (quartiles)", *titles], ["---"] * (len(titles) + 1)]
    turns = plan.rounds * _TURNS_A_ROUND
    for name, start in LOADS.items():
        with start() as load:
            runs = alternate(
                {title: partial(_time_of_work, each, load) for title, each in _RECORDERS.items()}, turns
            )
        lines.append([name, *(_cell(runs[title], runs[_ALONE]) for title in titles)])

    table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return f"{FREQUENCY_HZ} Hz; {turns} turns, each against the load alone in the same turn\n\n{table}"
