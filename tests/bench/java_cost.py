"""What recording a JVM costs, beside Java Flight Recorder at the same rate."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bench import recorders, warm_program
from bench.recorders import DEFAULT_HZ
from bench.table import Plan, alternate
from harness import java
from harness.workloads import Workload

_CROWD_FLAGS = ("-XX:TieredStopAtLevel=1", "-XX:CompileThresholdScaling=0.05", "-Xbatch")


@contextmanager
def _flight_recorder(_scratch: Path, workload: Workload) -> Iterator[None]:
    java.start_flight_recorder(workload.pid)
    yield
    java.flight_recorder("stop", workload.pid)


def _memory_bytes(part: str, seconds: int, scratch: Path) -> int:
    with Workload(*java.shop(java.DEBIAN, part, *_CROWD_FLAGS)) as workload:
        workload.work_unwatched(1)
        with recorders.nettraced(scratch, workload.pid, DEFAULT_HZ) as daemon:
            workload.work_unwatched(seconds * 1000)
            return recorders.nettraced_memory_bytes(daemon)


def measure(plan: Plan) -> str:
    rows = [
        warm_program.measure("javac", java.compiler, _flight_recorder, plan),
        warm_program.measure("Jetty", lambda _scratch: java.web_server(), _flight_recorder, plan),
    ]
    parts = alternate({part: partial(_memory_bytes, part, plan.seconds) for part in ("calls", "crowd")}, 1)
    [few], [many] = parts["calls"], parts["crowd"]
    return "\n".join(
        (
            warm_program.render("Java 17", "Java Flight Recorder", rows, plan),
            f"\nPeak memory is {few / 1e6:.1f} MB with a small JVM, and {many / 1e6:.1f} MB with one "
            "that runs 50,000 compiled methods in turn.",
        )
    )
