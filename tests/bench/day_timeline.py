"""How long a timeline of a day takes, from the chunks' summaries and from the chunks themselves."""

import functools
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import long_stores, meters, real_inputs
from bench.table import Plan, Row, alternate, render
from harness.paths import BUILD

MINUTES = 24 * 60


@dataclass(frozen=True)
class Run:
    samples: int
    usage: meters.Usage


ROWS: list[Row[Run]] = [
    Row("samples", lambda run: run.samples, 0),
    Row("time, ms", lambda run: run.usage.wall_s * 1e3, 0),
    Row("peak memory, MB", lambda run: run.usage.peak_bytes / 1e6, 1),
]


def _ask(verb: str, store: Path, scratch: Path) -> Run:
    usage = meters.run_to_file(scratch / "answer", BUILD / "tracectl", verb, store, "--json")
    return Run(json.loads((scratch / "answer").read_text())["samples"], usage)


def measure(plan: Plan) -> str:
    with tempfile.TemporaryDirectory(prefix="nettraced-bench-") as name:
        summarized, bare = Path(name) / "summarized", Path(name) / "bare"
        long_stores.repeat(real_inputs.native_minute(), MINUTES, summarized)
        long_stores.repeat(real_inputs.native_minute(), MINUTES, bare, summaries=False)
        contenders = {
            "`timeline`": functools.partial(_ask, "timeline", summarized),
            "`timeline`, without summaries": functools.partial(_ask, "timeline", bare),
            "`report`": functools.partial(_ask, "report", summarized),
        }
        return render(ROWS, alternate(contenders, plan.rounds))
