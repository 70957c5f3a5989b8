"""A long export on one thread, and on as many as the machine gives it."""

import functools
import hashlib
import os
import tempfile
from pathlib import Path
from statistics import median

from bench import long_stores, meters, real_inputs
from bench.table import Plan, Row, alternate, render
from harness.paths import BUILD

MINUTES = 6 * 60
FORMATS = ("speedscope", "pprof")

ROWS: list[Row[meters.Usage]] = [
    Row("time, s", lambda usage: usage.wall_s, 2),
    Row("CPU time, s", lambda usage: usage.cpu_ns / 1e9, 2),
    Row("peak memory, MB", lambda usage: usage.peak_bytes / 1e6, 0),
]


def _convert(store: Path, name: str, cpus: list[int], digests: set[bytes], scratch: Path) -> meters.Usage:
    pinned = ("taskset", "--cpu-list", ",".join(map(str, cpus)), BUILD / "tracectl")
    usage = meters.run_to_file(scratch / "profile", *pinned, "convert", store, "--format", name, "-o", "-")
    digests.add(hashlib.sha256((scratch / "profile").read_bytes()).digest())
    return usage


def measure(plan: Plan) -> str:
    cpus = sorted(os.sched_getaffinity(0))
    sides = {"one CPU": cpus[:1], f"all {len(cpus)}": cpus}
    digests: set[bytes] = set()
    with tempfile.TemporaryDirectory(prefix="nettraced-bench-") as folder:
        store = Path(folder) / "store"
        long_stores.repeat(real_inputs.shop_minute(), MINUTES, store)
        contenders = {
            f"{name}, {side}": functools.partial(_convert, store, name, allowed, digests)
            for name in FORMATS
            for side, allowed in sides.items()
        }
        runs = alternate(contenders, plan.rounds)
    assert len(digests) == len(FORMATS), "the threads changed an output"

    lines = [f"{MINUTES} chunks of the ASP.NET Core app\n", render(ROWS, runs), ""]
    for name in FORMATS:
        one_s, all_s = (median(usage.wall_s for usage in runs[f"{name}, {side}"]) for side in sides)
        lines.append(f"- {name}: {one_s / all_s:.2f} times as fast, and the same bytes.")
    return "\n".join(lines)
