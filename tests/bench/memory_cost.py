"""What RecordMemory adds, on a compile and on a process that faults as fast as it can."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bench import loads, recorders
from bench.loads import Load
from bench.recorders import DEFAULT_HZ, Spent
from bench.table import Plan, Row, alternate, render
from harness import processes, toucher
from harness.commands import now
from harness.daemon import SHIPPED_CHUNK_S, Daemon
from harness.folded import Profile
from harness.workloads import Workload

# Files are read, and the periods find their pace.
_WARM_UP_S = 10
_METER_HZ = 4999
_STEP_MIB = 256
# The tracepoint's way into our program, and the program.
_COUNTING = re.compile(
    r"!(__bpf_trace_(rss_stat|mm_page_alloc)|bpf_trace_run[24]|.*(on_change|weigh_growth))$"
)
_PERF_COUNTING = re.compile(r"!_+perf_sw_event$")


@contextmanager
def _faulting() -> Iterator[Load]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Workload(toucher.compile_to(Path(folder)), "flat_out") as workload,
    ):
        yield loads.of_workload(workload, _STEP_MIB)


_LOADS = {loads.COMPILE: loads.compiling, "faulting flat out": _faulting}


@dataclass(frozen=True)
class Run:
    load_ns: int
    without: Spent
    added: Spent
    growth_samples: int
    added_memory_bytes: int
    counting_share: float
    perf_counting_share: float
    faults_per_ns: float


def _faults(load: Load) -> int:
    """With those of its children that have ended."""
    return sum(map(int, Path(f"/proc/{load.pid}/stat").read_text().rpartition(")")[2].split()[7:9]))


def _spent_by(daemon: Daemon) -> Spent:
    """Without the lookups of lines, each of which takes more than all that is measured here."""
    spent = recorders.spent_by(daemon)
    return replace(spent, cpu_ns=processes.cpu_ns(daemon.pid) + spent.bpf_ns)


def _share(profile: Profile, frame: re.Pattern[str]) -> float:
    return sum(ns for stack, ns in profile.stacks.items() if any(map(frame.search, stack))) / profile.total_ns


def _daemon(stack: ExitStack, folder: Path, load: Load, frequency_hz: int, memory: str) -> Daemon:
    folder.mkdir()
    daemon = stack.enter_context(
        Daemon(
            folder, Backend="bpf", ChunkSec=SHIPPED_CHUNK_S, MaxCPU="100%", MaxDelaySec=8, RecordMemory=memory
        )
    )
    daemon.record(load.pid, frequency_hz=frequency_hz)
    return daemon


def _run(name: str, seconds: int, scratch: Path) -> Run:
    """Two daemons record the same load at once, so that drift is no part of their difference."""
    with _LOADS[name]() as load, ExitStack() as stack:
        off, on = (_daemon(stack, scratch / memory, load, DEFAULT_HZ, memory) for memory in ("no", "yes"))
        load.work(_WARM_UP_S)
        off_before, on_before, since = _spent_by(off), _spent_by(on), now()
        load_ns = load.work(seconds)
        without = _spent_by(off) - off_before
        added = _spent_by(on) - on_before - without
        samples = on.tracectl.json("report", "--memory=growth", "--since", since)["samples"]
        memory_bytes = recorders.nettraced_memory_bytes(on) - recorders.nettraced_memory_bytes(off)

        # Counting a fault is too brief to be timed, so it is sampled.
        meter = _daemon(stack, scratch / "meter", load, _METER_HZ, "no")
        never = (
            "-eminor-faults",
            "--count=1000000000",
            f"--pid={load.pid}",
            f"--output={scratch / 'perf.data'}",
        )
        with recorders.perf_record(*never):
            faults_before, since = _faults(load), now()
            metered_ns = load.work(seconds / 2)
            faults = _faults(load) - faults_before
            profile = meter.tracectl.folded("export", "--since", since)
    shares = _share(profile, _COUNTING), _share(profile, _PERF_COUNTING)
    return Run(load_ns, without, added, samples, memory_bytes, *shares, faults / metered_ns)


_ROWS: list[Row[Run]] = [
    Row("the load's CPU time, s", lambda run: run.load_ns / 1e9, 1),
    Row("faults in a second of CPU time", lambda run: run.faults_per_ns * 1e9, 0),
    Row("samples of growth in that", lambda run: run.growth_samples / run.load_ns * 1e9, 1),
    Row(
        "our CPU time without memory, % of the load's", lambda run: 100 * run.without.cpu_ns / run.load_ns, 3
    ),
    Row("added to it", lambda run: 100 * run.added.cpu_ns / run.load_ns, 3),
    Row("counting faults, % of the load's own time", lambda run: 100 * run.counting_share, 3),
    Row("for each fault, ns", lambda run: run.counting_share / run.faults_per_ns, 0),
    Row(
        "for a perf event that only counts it, ns", lambda run: run.perf_counting_share / run.faults_per_ns, 0
    ),
    Row("added to the store, %", lambda run: 100 * run.added.stored_bytes / run.without.stored_bytes, 1),
    Row("in bytes a second of CPU time", lambda run: run.added.stored_bytes / run.load_ns * 1e9, 0),
    Row("added peak RSS and kernel buffers, MB", lambda run: run.added_memory_bytes / 1e6, 1),
]


def measure(plan: Plan) -> str:
    runs = alternate({name: partial(_run, name, plan.seconds) for name in _LOADS}, plan.rounds)
    setup = f"{DEFAULT_HZ} Hz; {plan.rounds} runs of {plan.seconds} s after {_WARM_UP_S} s"
    return f"{setup}\n\n{render(_ROWS, runs)}"
