"""What it costs to leave nettraced on: the default rate, over one whole chunk."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import meters, recorders
from bench.loads import LOADS
from bench.recorders import DEFAULT_HZ, Spent
from bench.table import Plan, Row, alternate, render
from harness.daemon import SHIPPED_CHUNK_S

# Symbols and unwind tables are read once, in the first seconds.
_WARM_UP_S = 10


@dataclass(frozen=True)
class Run:
    spent: Spent
    sampled_ns: int
    memory_bytes: int


def _run(name: str, scratch: Path) -> Run:
    with (
        LOADS[name]() as load,
        meters.bpf_run_time_counted(),
        recorders.nettraced(scratch, load.pid, DEFAULT_HZ) as daemon,
    ):
        load.work(_WARM_UP_S)
        before = recorders.spent_by(daemon)
        sampled_ns = load.work(SHIPPED_CHUNK_S)
        return Run(recorders.spent_by(daemon) - before, sampled_ns, recorders.nettraced_memory_bytes(daemon))


_ROWS: list[Row[Run]] = [
    Row("our CPU time, % of the load's", lambda run: 100 * run.spent.cpu_ns / run.sampled_ns, 3),
    Row("samples", lambda run: run.spent.samples, 0),
    Row("CPU a sample, µs", lambda run: run.spent.cpu_ns / run.spent.samples / 1000, 1),
    Row("of that, in BPF", lambda run: run.spent.bpf_ns / run.spent.samples / 1000, 1),
    Row("peak RSS and kernel buffers, MB", lambda run: run.memory_bytes / 1e6, 1),
    Row("stored bytes a sample", lambda run: run.spent.stored_bytes / run.spent.samples, 1),
]


def measure(plan: Plan) -> str:
    runs = alternate({name: partial(_run, name) for name in LOADS}, plan.rounds)
    setup = f"{DEFAULT_HZ} Hz; {plan.rounds} runs of {SHIPPED_CHUNK_S} s after {_WARM_UP_S} s"
    return f"{setup}\n\n{render(_ROWS, runs)}"
