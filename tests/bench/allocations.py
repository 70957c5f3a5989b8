"""What `start --allocations` costs a program, and how true its bytes are, beside heaptrack."""

import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bench.table import Plan, Row, alternate, render
from harness import heaptrack, leaker, processes, workloads
from harness.commands import Argument
from harness.daemon import Daemon
from harness.leaker import Leaker, own_bytes

# With the probes on, each of these takes about a second.
_LEAKS_PER_SECOND = 1500
_COMPILES_PER_SECOND = 20
_CALLS_PER_LEAK = 101
_PYTHON = """
import argparse, sys
source = open(argparse.__file__).read()
print("ready", flush=True)
for line in sys.stdin:
    for _ in range(int(line.split()[1])):
        compile(source, "argparse", "exec")
    print("ready", flush=True)
"""
_NOTES = """\
The slow-down is in the program's CPU time, against a run alone just before. The guard is off."""


@dataclass(frozen=True)
class Recorded:
    workload: Leaker
    program_ns: int
    stored_bytes: int
    live: Counter[str] = field(default_factory=Counter)
    allocated: Counter[str] = field(default_factory=Counter)
    recorder_ns: int = 0


@dataclass(frozen=True)
class Run:
    rounds: int
    alone_ns: int
    recorded: Recorded


Recorder = Callable[[Sequence[Argument], int, Path], Recorded]


def _timed(workload: Leaker, rounds: int, pid: int) -> int:
    """In the CPU time of `pid`, which other work on the machine does not add to."""
    before_ns = processes.cpu_ns(pid)
    workload.do("leak", rounds)
    return processes.cpu_ns(pid) - before_ns


def _with_nettraced(command: Sequence[Argument], rounds: int, scratch: Path) -> Recorded:
    with Daemon(scratch, Backend="bpf", ChunkSec=60) as daemon, Leaker(*command) as workload:
        daemon.tracectl(
            "start", "--allocations", "--pid", workload.pid, "--duration=1h", "--max-probe-share=100%"
        )
        before_ns = processes.cpu_ns(daemon.pid)
        program_ns = _timed(workload, rounds, workload.pid)
        stopped = daemon.tracectl.json("stop")
        recorder_ns = processes.cpu_ns(daemon.pid) - before_ns
        if not workload.live:
            return Recorded(workload, program_ns, stopped["storeBytes"], recorder_ns=recorder_ns)
        live, allocated = (
            own_bytes(daemon.tracectl.json("report", daemon.store, "--memory", kind))
            for kind in ("live", "allocated")
        )
    return Recorded(workload, program_ns, stopped["storeBytes"], live, allocated, recorder_ns)


def _with_heaptrack(command: Sequence[Argument], rounds: int, scratch: Path) -> Recorded:
    with Leaker(*heaptrack.command(scratch, *command)) as workload:
        children = processes.children(workload.pid)
        (program,) = (pid for pid in children if Path(f"/proc/{pid}/exe").samefile(str(command[0])))
        others = set(children) - {program}
        before_ns = sum(map(processes.cpu_ns, others))
        program_ns = _timed(workload, rounds, program)
        recorder_ns = sum(map(processes.cpu_ns, others)) - before_ns
    found, stored_bytes = heaptrack.read(scratch), heaptrack.data_file(scratch).stat().st_size
    return Recorded(workload, program_ns, stored_bytes, found.live, found.allocated, recorder_ns)


def _run(recorder: Recorder, command: Sequence[Argument], rounds: int, scratch: Path) -> Run:
    with Leaker(*command) as workload:
        alone_ns = _timed(workload, rounds, workload.pid)
    return Run(rounds, alone_ns, recorder(command, rounds, scratch))


def _error_percent(found: Counter[str], known: Counter[str], function: str) -> float:
    return 100 * (found[function] / known[function] - 1)


_RECORDERS: dict[str, Recorder] = {"nettraced `--allocations`": _with_nettraced, "heaptrack": _with_heaptrack}
_COST_ROWS: list[Row[Run]] = [
    Row("slow-down, times", lambda run: run.recorded.program_ns / run.alone_ns, 2),
    Row("recorder's own CPU, ms", lambda run: run.recorded.recorder_ns / 1e6, 0),
    Row("stored, kB", lambda run: run.recorded.stored_bytes / 1000, 0),
]
_LEAK_ROWS: list[Row[Run]] = [
    Row(
        "added to a malloc and its free, µs",
        lambda run: (run.recorded.program_ns - run.alone_ns) / run.rounds / _CALLS_PER_LEAK / 1000,
        2,
    ),
    *_COST_ROWS,
    Row(
        "error of `live` for the leak, %",
        lambda run: _error_percent(run.recorded.live, run.recorded.workload.live, "leak"),
        2,
    ),
    Row(
        "error of `allocated` for the other, %",
        lambda run: _error_percent(run.recorded.allocated, run.recorded.workload.allocated, "churn"),
        2,
    ),
]


def _table(rows: Sequence[Row[Run]], command: Sequence[Argument], rounds: int, plan: Plan) -> str:
    contenders = {name: partial(_run, recorder, command, rounds) for name, recorder in _RECORDERS.items()}
    return render(rows, alternate(contenders, plan.rounds))


def measure(plan: Plan) -> str:
    leaks, compiles = plan.seconds * _LEAKS_PER_SECOND, plan.seconds * _COMPILES_PER_SECOND
    with tempfile.TemporaryDirectory() as folder:
        program = workloads.compile_to(Path(folder), "leaker", flags=leaker.FLAGS, sanitize=False)
        parts = [
            f"A C program that only allocates: {leaks * _CALLS_PER_LEAK:,} blocks, of which one "
            f"function leaks one in {_CALLS_PER_LEAK}; {plan.rounds} runs",
            _table(_LEAK_ROWS, [program], leaks, plan),
            f"Python compiles `argparse.py` {compiles} times; {plan.rounds} runs",
            _table(_COST_ROWS, ["/usr/bin/python3", "-c", _PYTHON], compiles, plan),
        ]
    return "\n\n".join([*parts, _NOTES])
