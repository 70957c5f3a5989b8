"""What recording Node.js costs, beside the profiler of `node --cpu-prof` at the same rate."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import warm_program
from bench.table import Plan
from harness import node
from harness.workloads import Workload

# As tests/workloads/node/programs.js takes them.
_START, _STOP = -1, -2


@contextmanager
def _cpu_prof(_scratch: Path, workload: Workload) -> Iterator[None]:
    workload.work_unwatched(_START)
    yield
    workload.work_unwatched(_STOP)


def _measure_program(name: str, plan: Plan) -> str:
    return warm_program.measure(name, lambda _scratch: node.program(node.NEWEST, name), _cpu_prof, plan)


def measure(plan: Plan) -> str:
    rows = [_measure_program(name, plan) for name in node.PROGRAMS]
    return warm_program.render(f"Node.js {node.NEWEST.version}", "`node --cpu-prof`", rows, plan)
