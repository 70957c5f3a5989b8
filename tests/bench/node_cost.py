"""What recording Node.js costs, beside the profiler of `node --cpu-prof` at the same rate."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench import warm_program
from bench.table import Plan
from harness import node
from harness.workloads import Workload

# As tests/workloads/node/programs.js takes them.
_START, _STOP = -1, -2


@contextmanager
def _cpu_prof(workload: Workload, _scratch: Path, _pid: int) -> Iterator[None]:
    workload.work_unwatched(_START)
    yield
    workload.work_unwatched(_STOP)


def measure(plan: Plan) -> str:
    rows = []
    for name in node.PROGRAMS:
        with Workload(*node.program(node.NEWEST, name)) as workload:
            rows.append(warm_program.measure(name, workload, partial(_cpu_prof, workload), plan))
    return warm_program.render(f"Node.js {node.NEWEST.version}", "`node --cpu-prof`", rows, plan)
