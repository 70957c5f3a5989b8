"""A long job decodes its chunks on several threads. On one CPU it starts none, which gives the comparison."""

import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import pytest

from convert.perf_texts import frame, record
from convert.traces import APP_BASE, MS, PID, Trace, app_trace, uleb, zstd
from harness import folded, needs
from harness.commands import NOBODY, Argument, Result, Tracectl, run, wait_until
from harness.daemon import Daemon
from harness.paths import BUILD

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="threads need more than one CPU")

CHUNKS = 24
FORMATS = ("speedscope", "chromium", "pprof", "folded", "nettrace")
LIBRARY, LATE, LATE_PID = 0x10000000, 0x20000000, 200
WINDOW = ("--since", "2026-01-01T00:00:00Z", "--until", "2026-01-01T01:00:00Z")


def _chunk(index: int, host: str = "web") -> Trace:
    """Ten seconds in which every kind of name comes late, and every kind of event comes."""
    trace, at_ms = app_trace(index * 10, index * 10 + 10, host=host, boot_id=f"boot{index}"), index * 10_000
    trace.metadata(1, '{"type":"ELF"}')
    trace.mapping(1, LIBRARY, 2 * LIBRARY, "/lib/stripped.so", metadata=1)
    for step in range(40):
        trace.calls(at_ms + step, "main", f"phase{index % 5}", f"step{step}", tid=PID + step % 3)
    trace.sample(at_ms + 100, LIBRARY + 1)
    trace.sample(at_ms + 101, LATE + index, pid=LATE_PID)
    trace.calls(at_ms + 102, "main", f"only{index}")
    # This one also names the samples of the chunks before it.
    if index == CHUNKS // 2:
        trace.symbol(1, LIBRARY, LIBRARY + 2, "told_once")
    trace.process("late", LATE_PID)
    trace.mapping(2, LATE, 2 * LATE, "/bin/late", LATE_PID)
    trace.calls(at_ms + 103, "main")
    trace.symbol(2, LATE, LATE + CHUNKS, "told_late", LATE_PID)
    trace.loss(at_ms + 200, f"reason {index}", 3)
    trace.event("Universal.Events", 2, "cswitch", uleb(5 * MS), stack=[APP_BASE + 0x101])
    trace.event("Shop", 1, f"Order{index % 2}", b"order %d" % index, stack=[APP_BASE + 0x101])
    return trace


@pytest.fixture(scope="module")
def whole(new_folder: Callable[[], Path]) -> Path:
    store = new_folder()
    for index in range(CHUNKS):
        _chunk(index).save_chunk(store)
    return store


@pytest.fixture(scope="module")
def troubled(new_folder: Callable[[], Path], whole: Path) -> Path:
    store = shutil.copytree(whole, new_folder() / "store")
    chunks = sorted(store.iterdir())
    packed, plain = chunks[2].read_bytes(), _chunk(7).finished()
    chunks[0].write_bytes(b"")
    chunks[2].write_bytes(packed[: len(packed) // 2])
    chunks[3].write_bytes(chunks[3].read_bytes()[:-4] + b"sum?")
    chunks[5].write_bytes(zstd(_chunk(5).finished()[:-300]))
    chunks[7].write_bytes(zstd(plain[:-300] + b"\xff" * 100 + plain[-200:]))
    chunks[9].write_bytes(zstd(_chunk(9).finished() + _chunk(10, "joined").finished()))
    chunks[11].write_bytes(_chunk(11).finished())
    chunks[13].write_bytes(zstd((record(0) + frame("from_text")).encode()))
    chunks[-1].rename(store / f"{chunks[-1].name.partition('--')[0]}.nettrace.zst.open")
    return store


@pytest.fixture(scope="module")
def fleet(new_folder: Callable[[], Path]) -> Path:
    """Of the same times as `whole`."""
    store = new_folder()
    for index in range(CHUNKS // 2):
        _chunk(index, "db").save_chunk(store)
    return store


def _on_one_thread(*arguments: Argument) -> Result:
    return run("taskset", "--cpu-list", min(os.sched_getaffinity(0)), BUILD / "tracectl", *arguments)


JOBS = [
    *(("convert", "--format", name, "-o", "-") for name in FORMATS),
    *(("convert", "--format", name, "-o", "-", "--time", "wall") for name in FORMATS),
    ("convert", "--format", "nettrace", "-o", "-", "--comm", "late", "--last", "95s"),
    ("report", "--json"),
    ("events", "--json", "--name=*"),
    ("timeline", "--json"),
]


@pytest.mark.parametrize("job", JOBS, ids=" ".join)
@pytest.mark.parametrize("stores", [["whole"], ["troubled"], ["whole", "fleet"]], ids=" and ".join)
def test_several_threads_give_the_bytes_and_the_warnings_of_one(
    tracectl: Tracectl, request: pytest.FixtureRequest, stores: list[str], job: tuple[str, ...]
) -> None:
    arguments = (*job, *map(request.getfixturevalue, stores))
    several = tracectl(*arguments)
    assert several.stdout_bytes
    assert several == _on_one_thread(*arguments)


def test_late_names_reach_their_samples_across_threads(tracectl: Tracectl, whole: Path) -> None:
    stacks = tracectl.folded("convert", whole).stacks
    assert stacks["app", "stripped.so!told_once"] == stacks["late", "late!told_late"] == CHUNKS * MS
    assert stacks.total() == 44 * CHUNKS * MS


def test_each_troubled_chunk_is_warned_of_once(tracectl: Tracectl, troubled: Path) -> None:
    warnings = tracectl.json("report", troubled)["warnings"]
    chunks = sorted(troubled.iterdir())
    told = Counter(i for i, chunk in enumerate(chunks) for line in warnings if f"{chunk} is " in line)
    assert told == dict.fromkeys([0, 2, 3, 5, 7], 1)


@pytest.fixture(scope="module")
def bulky(new_folder: Callable[[], Path]) -> Path:
    """The events of its first chunk fill a pipe."""
    store = new_folder()
    for index in range(CHUNKS):
        trace = _chunk(index)
        for _ in range(100 if index == 0 else 1):
            trace.event("Shop", 2, "Note", bytes(20_000))
        trace.save_chunk(store)
    return store


def _threads_of(pid: int | str) -> int:
    return len(list(Path(f"/proc/{pid}/task").iterdir()))


def test_a_long_job_has_threads_and_a_reader_that_leaves_ends_them(bulky: Path) -> None:
    command: list[Path | str] = [BUILD / "tracectl", "convert", bulky, "--format=nettrace", "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
        wait_until(lambda: _threads_of(job.pid) >= 3, "two threads beside the job's own")
    assert job.returncode != 0


def test_chunks_are_decoded_while_an_earlier_one_is_written(bulky: Path) -> None:
    store = shutil.copytree(bulky, Path("store"))
    command: list[Path | str] = [BUILD / "tracectl", "convert", store, "--format=nettrace", "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
        assert job.stdout is not None
        job.stdout.read(1)
        shutil.rmtree(store)
        output = job.stdout.read()
    assert b"only3" in output
    assert f"only{CHUNKS - 1}".encode() not in output


def test_the_sandboxed_converter_has_threads_and_gives_the_same_bytes(
    new_folder: Callable[[], Path], bulky: Path
) -> None:
    needs.root("the daemon")
    folder = new_folder()
    shutil.copytree(bulky, folder / "store")
    flags = (*WINDOW, "--format=nettrace", "-o", "-")
    with Daemon(folder) as daemon:
        children = Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children")
        command: list[Path | str] = [BUILD / "tracectl", "--socket", daemon.socket, "export", *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as job:
            # One more watches the socket.
            wait_until(lambda: any(_threads_of(pid) >= 4 for pid in _converters(children)), "its threads")
            assert job.communicate()[0] == _on_one_thread("convert", bulky, *flags).stdout_bytes


def _converters(children: Path) -> list[str]:
    return [pid for pid in children.read_text().split() if "conv" in Path(f"/proc/{pid}/comm").read_text()]


def test_a_job_that_can_start_no_thread_does_without(new_folder: Callable[[], Path], whole: Path) -> None:
    needs.root("becoming a user whose threads are limited")
    program = shutil.copy(BUILD / "tracectl", new_folder())
    arguments = ("convert", whole, "--format=folded", "-o", "-")
    # The leak checker needs a thread of its own.
    alone = run(
        "prlimit", "--nproc=1", program, *arguments, user=NOBODY, env={"LSAN_OPTIONS": "detect_leaks=0"}
    )
    assert folded.parse(alone.stdout).total_ns == 44 * CHUNKS * MS
    assert alone == _on_one_thread(*arguments)
