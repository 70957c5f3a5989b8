"""What recording an interpreter costs, beside its usual sampler at the same rate.

A program here takes a number of workers, and speaks the protocol of workload.h, but each number that it reads
is steps of fixed work, a few milliseconds each. With 0 workers it does them itself. Otherwise it forks
that many, each of which does them, and then lives on until the program ends.
"""

import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import meters, recorders
from bench.recorders import DEFAULT_HZ
from bench.table import Plan, Row, alternate, render
from harness import processes, python, ruby
from harness.commands import Argument
from harness.php import Php
from harness.workloads import SOURCES, Workload

# Symbols and most names are read once. The kernel's wait for a sample in it, and these programs have few.
_WARM_UP_S = 10
_ONE_WORKER_S = 3
# A machine's speed drifts by more than a recorder costs, so the turns are many and short.
_TURNS_A_ROUND = 4
_TURN_S = 1.5
_WORKERS = 50
_WORKER_S = 0.3


# Given a pid, a file to write and whether to follow children: a command that samples until SIGINT.
Peer = Callable[[int, Path, bool], Sequence[Argument]]


@dataclass(frozen=True)
class Subject:
    program: Callable[[], Sequence[Argument]]
    peer_title: str = ""
    peer: Peer | None = None


def _py_spy(pid: int, output: Path, with_children: bool) -> Sequence[Argument]:
    options = ("--nonblocking", "--format=raw", f"--rate={DEFAULT_HZ}", f"--output={output}")
    return python.py_spy(), "record", *options, *["--subprocesses"] * with_children, f"--pid={pid}"


def _rbspy(pid: int, output: Path, with_children: bool) -> Sequence[Argument]:
    return ruby.rbspy(pid, DEFAULT_HZ, output, *["--subprocesses"] * with_children)


SUBJECTS = {
    "Python 3.11": Subject(
        lambda: (python.DEBIAN.program, SOURCES / "unparser.py"), "`py-spy record --nonblocking`", _py_spy
    ),
    "Ruby 3.1": Subject(
        lambda: (ruby.DEBIAN.program, SOURCES / "ruby/printer.rb"), "`rbspy record --nonblocking`", _rbspy
    ),
    "PHP 8.2 with OPcache": Subject(lambda: Php("8.2", "opcache").command(SOURCES / "calculator.php")),
}


@dataclass(frozen=True)
class Meter:
    cpu_ns: Callable[[], int]
    memory_bytes: Callable[[], int]


Recorder = Callable[[Path, int, bool], AbstractContextManager[Meter]]


@contextmanager
def _nothing(_scratch: Path, _pid: int, _with_children: bool) -> Iterator[Meter]:
    yield Meter(lambda: 0, lambda: 0)


@contextmanager
def _nettraced(scratch: Path, pid: int, _with_children: bool) -> Iterator[Meter]:
    with recorders.nettraced(scratch, pid, DEFAULT_HZ) as daemon:
        yield Meter(
            lambda: recorders.spent_by(daemon).cpu_ns, lambda: recorders.nettraced_memory_bytes(daemon)
        )


@contextmanager
def _peer(command: Peer, scratch: Path, pid: int, with_children: bool) -> Iterator[Meter]:
    argv = [str(argument) for argument in command(pid, scratch / "profile", with_children)]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, cwd=scratch) as peer:
        try:
            yield Meter(lambda: processes.cpu_ns(peer.pid), lambda: processes.peak_resident_bytes(peer.pid))
            assert peer.poll() is None, f"{argv[0]} ended early"
        finally:
            peer.send_signal(signal.SIGINT)


@dataclass(frozen=True)
class Program:
    command: Sequence[Argument]
    steps_a_second: float

    def start(self, workers: int = 0) -> Workload:
        return Workload(*self.command, workers)

    def work(self, workload: Workload, seconds: float) -> None:
        workload.work_unwatched(round(self.steps_a_second * seconds))


def _calibrate(command: Sequence[Argument], steps: int = 200) -> Program:
    with Workload(*command, 0) as workload:
        before_ns = workload.cpu_ns()
        workload.work_unwatched(steps)
        return Program(command, steps * 1e9 / (workload.cpu_ns() - before_ns))


@dataclass(frozen=True)
class Run:
    cpu_percent: float
    one_worker_bytes: int
    many_workers_bytes: int


def _memory_bytes(recorder: Recorder, program: Program, workers: int, scratch: Path) -> int:
    scratch.mkdir()
    with program.start(workers) as workload, recorder(scratch, workload.pid, True) as meter:
        program.work(workload, max(_WORKER_S, _ONE_WORKER_S / workers))
        time.sleep(_TURN_S)  # for the last samples to be taken in
        return meter.memory_bytes()


def _run(recorder: Recorder, program: Program, seconds: int, scratch: Path) -> Run:
    with (
        program.start() as workload,
        meters.bpf_run_time_counted(),
        recorder(scratch, workload.pid, False) as meter,
    ):
        program.work(workload, _WARM_UP_S)
        own_ns, programs_ns = meter.cpu_ns(), workload.cpu_ns()
        program.work(workload, seconds)
        percent = 100 * (meter.cpu_ns() - own_ns) / (workload.cpu_ns() - programs_ns)
    one, many = (_memory_bytes(recorder, program, count, scratch / str(count)) for count in (1, _WORKERS))
    return Run(percent, one, many)


def _time_of_work(recorder: Recorder, program: Program, workload: Workload, scratch: Path) -> float:
    with recorder(scratch, workload.pid, False):
        program.work(workload, _TURN_S)
        start_s = time.monotonic()
        program.work(workload, _TURN_S)
        return time.monotonic() - start_s


def _slow_downs(contenders: dict[str, Recorder], program: Program, turns: int) -> Iterator[str]:
    with program.start() as workload:
        timed: dict[str, Recorder] = {"alone": _nothing, **contenders}
        runs = alternate(
            {title: partial(_time_of_work, each, program, workload) for title, each in timed.items()}, turns
        )
    for title in contenders:
        percents = [100 * (own / alone - 1) for own, alone in zip(runs[title], runs["alone"], strict=True)]
        low, median, high = statistics.quantiles(percents, n=4)
        yield f"{median:.1f} ({low:.1f} to {high:.1f})"


_ROWS: list[Row[Run]] = [
    Row("CPU time, % of the program's", lambda run: run.cpu_percent, 3),
    Row("peak memory with one forked worker, MB", lambda run: run.one_worker_bytes / 1e6, 1),
    Row(f"more with {_WORKERS}, MB", lambda run: (run.many_workers_bytes - run.one_worker_bytes) / 1e6, 1),
]


def _measure(name: str, subject: Subject, plan: Plan) -> str:
    program = _calibrate(subject.program())
    contenders: dict[str, Recorder] = {f"nettraced on {name}": _nettraced}
    if subject.peer:
        contenders[subject.peer_title] = partial(_peer, subject.peer)

    runs = alternate(
        {title: partial(_run, each, program, plan.seconds) for title, each in contenders.items()}, plan.rounds
    )
    cells = " | ".join(_slow_downs(contenders, program, plan.rounds * _TURNS_A_ROUND))
    return f"{render(_ROWS, runs)}\n| slow-down of the program, % (quartiles) | {cells} |"


def measure(plan: Plan) -> str:
    setup = f"{DEFAULT_HZ} Hz; {plan.rounds} runs of {plan.seconds} s after {_WARM_UP_S} s"
    return "\n\n".join((setup, *(_measure(name, subject, plan) for name, subject in SUBJECTS.items())))
