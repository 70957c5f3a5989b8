"""The default export of 15 s of 28 busy cores at 1 kHz, and whether speedscope opens it."""

import functools
import json
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from bench import meters, shop_recordings
from bench.table import Plan, Row, alternate, render
from convert import outputs
from convert.traces import MS, PID, Trace
from harness import cache, speedscope
from harness.commands import Tracectl
from harness.folded import Stack
from harness.paths import BUILD

CORES, SECONDS = 28, 15
SAMPLES = CORES * SECONDS * 1000
MAX_ROUNDS = 3
MODULE_BYTES = 1 << 32
HOT_FUNCTION = "WebShop!WebShop.Program::PriceOrder(int32)"


@dataclass(frozen=True)
class Run:
    usage: meters.Usage
    output_bytes: int
    open_s: float


ROWS: list[Row[Run]] = [
    Row("output, MB", lambda run: run.output_bytes / 1e6, 1),
    Row("time to convert, s", lambda run: run.usage.wall_s, 2),
    Row("peak memory, MB", lambda run: run.usage.peak_bytes / 1e6, 0),
    Row("Chromium's start, the file's load and two views, s", lambda run: run.open_s, 1),
]


def _recorded_stacks() -> list[Stack]:
    """One for each sample, in order of time."""
    flags = ("--by=all", "--max-size=4G", "-o", "-")
    document = Tracectl()("convert", shop_recordings.store_of(SAMPLES), *flags).json()
    names, [profile] = [frame["name"] for frame in document["shared"]["frames"]], document["profiles"]
    period_ns, stacks = min(profile["weights"]), []
    for frames, weight in zip(profile["samples"], profile["weights"], strict=True):
        stacks += [tuple(names[frame] for frame in frames)] * round(weight / period_ns)
    return stacks[:SAMPLES]


def _spread(folder: Path) -> None:
    """Each thread gets its own stretch of the recording, so no sample is used twice."""
    stacks, trace = _recorded_stacks(), Trace(0, SECONDS)
    trace.process("dotnet")
    modules: dict[str, int] = {}
    addresses = {}
    for index, frame in enumerate(sorted({frame for stack in stacks for frame in stack})):
        module, _, function = frame.partition("!")
        if module not in modules:
            key = modules[module] = len(modules) + 1
            trace.mapping(key, key * MODULE_BYTES, (key + 1) * MODULE_BYTES, module)
        addresses[frame] = modules[module] * MODULE_BYTES + index
        trace.symbol(modules[module], addresses[frame], addresses[frame] + 1, function)

    for index in range(SAMPLES):
        at_ms, core = divmod(index, CORES)
        stack = stacks[core * SECONDS * 1000 + at_ms]
        trace.sample(at_ms + core / CORES, *(addresses[frame] for frame in reversed(stack)), tid=PID + core)
    trace.save(folder / "trace")
    facts = {"stacks": len(set(stacks)), "frames": len(addresses), "depth": sum(map(len, stacks)) / SAMPLES}
    facts["hot_percent"] = 100 * sum(HOT_FUNCTION in stack for stack in stacks) / SAMPLES
    (folder / "facts.json").write_text(json.dumps(facts))


def _export(trace: Path, hot_percent: float, warnings: Counter[str], scratch: Path) -> Run:
    output = scratch / "busy.speedscope.json"
    usage = meters.run_to_file(scratch / "said", BUILD / "tracectl", "convert", trace, "--json", "-o", output)
    warnings.update(json.loads((scratch / "said").read_text())["warnings"])
    assert outputs.stacks(output).total() == SAMPLES * MS

    start_s = time.monotonic()
    page = speedscope.open_profile(output, scratch / "screenshot.png")
    open_s = time.monotonic() - start_s
    assert abs(page.total_percent[HOT_FUNCTION] - hot_percent) <= 0.5
    return Run(usage, output.stat().st_size, open_s)


def measure(plan: Plan) -> str:
    folder = cache.entry(f"busy-cores-{cache.digest(Path(__file__))}", _spread)
    facts = json.loads((folder / "facts.json").read_text())
    warnings: Counter[str] = Counter()
    export = functools.partial(_export, folder / "trace", facts["hot_percent"], warnings)
    runs = alternate({"speedscope": export}, min(plan.rounds, MAX_ROUNDS))
    return (
        f"{SAMPLES:,} samples of {facts['depth']:.0f} frames on average: {facts['stacks']:,} distinct stacks "
        f"of {facts['frames']:,} functions\n\n{render(ROWS, runs)}\n\n"
        f"- {runs['speedscope'][0].output_bytes / 1e6:.1f} MB (goal: under 50), and speedscope shows the hot "
        f"function's share. Detail given up: {' '.join(warnings) or 'none.'}"
    )
