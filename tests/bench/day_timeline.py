"""How long a timeline of a day takes, from the chunks' summaries and from the chunks themselves."""

import functools
import json
import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench import long_stores, meters
from bench.table import Plan, Row, alternate, render
from harness import cache, workloads
from harness.daemon import Daemon
from harness.paths import BUILD

MINUTES = 24 * 60
# A tenth of the time at ten times the rate gives the samples of one busy CPU at the default rate.
BUSY_MS_A_SECOND = 100


@dataclass(frozen=True)
class Run:
    samples: int
    usage: meters.Usage


ROWS: list[Row[Run]] = [
    Row("samples", lambda run: run.samples, 0),
    Row("time, ms", lambda run: run.usage.wall_s * 1e3, 0),
    Row("peak memory, MB", lambda run: run.usage.peak_bytes / 1e6, 1),
]


def minute() -> Path:
    """A chunk of a small C program."""
    return next(cache.entry("shares-minute-1", _record_a_minute).glob("*.zst"))


def _record_a_minute(destination: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="nettraced-bench-") as folder:
        program = workloads.compile_to(Path(folder), "shares")
        with workloads.Workload(program) as workload, Daemon(Path(folder), ChunkSec=60) as daemon:
            daemon.record(workload.pid)
            while not daemon.closed_chunks():
                next_s = time.monotonic() + 1
                workload.work(BUSY_MS_A_SECOND)
                time.sleep(max(next_s - time.monotonic(), 0))
            shutil.copy(daemon.closed_chunks()[0], destination)


def _ask(verb: str, store: Path, scratch: Path) -> Run:
    usage = meters.run_to_file(scratch / "answer", BUILD / "tracectl", verb, store, "--json")
    return Run(json.loads((scratch / "answer").read_text())["samples"], usage)


def measure(plan: Plan) -> str:
    with tempfile.TemporaryDirectory(prefix="nettraced-bench-") as name:
        summarized, bare = Path(name) / "summarized", Path(name) / "bare"
        long_stores.repeat(minute(), MINUTES, summarized)
        long_stores.repeat(minute(), MINUTES, bare, summaries=False)
        contenders = {
            "`timeline`": functools.partial(_ask, "timeline", summarized),
            "`timeline`, without summaries": functools.partial(_ask, "timeline", bare),
            "`report`": functools.partial(_ask, "report", summarized),
        }
        return render(ROWS, alternate(contenders, plan.rounds))
