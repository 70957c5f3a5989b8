"""How long a timeline of a day takes, from the chunks' summaries and from the chunks themselves."""

import functools
import json
import struct
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from bench import meters
from bench.table import Plan, Row, alternate, render
from convert.traces import zstd
from harness import workloads
from harness.commands import run
from harness.daemon import Daemon, chunk_span
from harness.paths import BUILD

MINUTES = 24 * 60
# A tenth of the time at ten times the rate gives the samples of one busy CPU at the default rate.
BUSY_MS_A_SECOND = 100
SYNC_TIME_OFFSET = 24
SKIPPABLE_MAGIC = 0x184D2A57


@dataclass(frozen=True)
class Run:
    samples: int
    usage: meters.Usage


ROWS: list[Row[Run]] = [
    Row("samples", lambda run: run.samples, 0),
    Row("time, ms", lambda run: run.usage.wall_s * 1e3, 0),
    Row("peak memory, MB", lambda run: run.usage.peak_bytes / 1e6, 1),
]


def _record_a_minute(folder: Path) -> Path:
    program = workloads.compile_to(folder, "shares")
    with workloads.Workload(program) as workload, Daemon(folder, ChunkSec=60) as daemon:
        daemon.record(workload.pid)
        while not daemon.closed_chunks():
            next_s = time.monotonic() + 1
            workload.work(BUSY_MS_A_SECOND)
            time.sleep(max(next_s - time.monotonic(), 0))
        return daemon.closed_chunks()[0]


def _moved(stream: bytes, start: datetime) -> bytes:
    """Compressed, and with that sync time."""
    moved = bytearray(stream)
    date = (start.year, start.month, start.isoweekday() % 7, start.day)
    time_of_day = (start.hour, start.minute, start.second, start.microsecond // 1000)
    struct.pack_into("<8h", moved, SYNC_TIME_OFFSET, *date, *time_of_day)
    return zstd(bytes(moved))


def _repeat_for_a_day(chunk: Path, summarized: Path, bare: Path) -> None:
    content = chunk.read_bytes()
    [size] = struct.unpack("<I", content[-4:])
    stream, summary = (run("zstd", "-dc", stdin=part).stdout_bytes for part in (content, content[-size:-4]))
    start, end = chunk_span(chunk)
    length = end - start
    summarized.mkdir()
    bare.mkdir()
    for index in range(MINUTES):
        span = (start + index * length, end + index * length)
        name = "--".join(f"{edge:%Y%m%dT%H%M%S.%f}"[:-3] + "Z" for edge in span) + ".nettrace.zst"
        body, tail = _moved(stream, span[0]), _moved(summary, span[0])
        framed_size = struct.pack("<I", len(tail) + 4)
        frame = struct.pack("<I", SKIPPABLE_MAGIC) + framed_size + tail + framed_size
        (bare / name).write_bytes(body)
        (summarized / name).write_bytes(body + frame)


def _ask(verb: str, store: Path, scratch: Path) -> Run:
    usage = meters.run_to_file(scratch / "answer", BUILD / "tracectl", verb, store, "--json")
    return Run(json.loads((scratch / "answer").read_text())["samples"], usage)


def measure(plan: Plan) -> str:
    with tempfile.TemporaryDirectory(prefix="nettraced-bench-") as name:
        summarized, bare = Path(name) / "summarized", Path(name) / "bare"
        _repeat_for_a_day(_record_a_minute(Path(name)), summarized, bare)
        contenders = {
            "`timeline`": functools.partial(_ask, "timeline", summarized),
            "`timeline`, without summaries": functools.partial(_ask, "timeline", bare),
            "`report`": functools.partial(_ask, "report", summarized),
        }
        return render(ROWS, alternate(contenders, plan.rounds))
