"""How much disk a minute of the native load takes at the default rate."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import loads, recorders
from bench.recorders import DEFAULT_HZ, DWARF
from bench.table import Plan, Row, alternate, render
from harness import stacks, workloads
from harness.commands import run
from harness.daemon import SHIPPED_CHUNK_S

_OURS = "nettraced"
_DAY_S = 86_400


@dataclass(frozen=True)
class Stored:
    samples: int
    size_bytes: int

    @property
    def sample_bytes(self) -> float:
        return self.size_bytes / self.samples


def _with_nettraced(scratch: Path) -> Stored:
    with loads.native() as load, recorders.nettraced(scratch, load.pid, DEFAULT_HZ) as daemon:
        load.work(SHIPPED_CHUNK_S)
        samples = daemon.tracectl.json("stop")["samples"]
    return Stored(samples, sum(chunk.stat().st_size for chunk in daemon.closed_chunks()))


def _with_perf(flags: Sequence[str], mode: str, scratch: Path) -> Stored:
    data = scratch / "perf.data"
    with loads.native(flags) as load, recorders.perf_sampling(data, load.pid, DEFAULT_HZ, mode, "-z"):
        load.work(SHIPPED_CHUNK_S)
    listing = run("perf", "script", "--hide-call-graph", "--fields=tid", "--input", data).stdout
    return Stored(len(listing.split()), data.stat().st_size)


_ROWS: list[Row[Stored]] = [
    Row("samples", lambda stored: stored.samples, 0),
    Row("bytes a sample", lambda stored: stored.sample_bytes, 2),
    Row("days of one busy CPU in 1 GB", lambda stored: 1e9 / (stored.sample_bytes * DEFAULT_HZ * _DAY_S), 2),
]


def measure(plan: Plan) -> str:
    peers = {
        "`perf record -g -z`, frame pointers": partial(_with_perf, workloads.FRAME_POINTERS, "-g"),
        "`perf record --call-graph dwarf -z`": partial(_with_perf, stacks.NO_FRAME_POINTERS, DWARF),
    }
    runs = alternate({_OURS: _with_nettraced, **peers}, plan.rounds)
    medians = {
        title: statistics.median(each.sample_bytes for each in stored) for title, stored in runs.items()
    }
    ratios = "; ".join(f"1/{medians[title] / medians[_OURS]:.1f} of {title}" for title in peers)
    return f"{DEFAULT_HZ} Hz; {plan.rounds} runs of {SHIPPED_CHUNK_S} s: {ratios}\n\n{render(_ROWS, runs)}"
