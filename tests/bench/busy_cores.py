"""The default export of 15 s of 28 busy cores at 1 kHz, and whether speedscope opens it."""

import functools
import json
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from bench import meters, real_inputs
from bench.table import Plan, Row, alternate, render
from convert import outputs
from convert.traces import MS, PID, Trace
from harness import cache, speedscope
from harness.commands import Tracectl
from harness.folded import Stack
from harness.paths import BUILD

CORES, SECONDS = 28, 15
SAMPLES = CORES * SECONDS * 1000
MODULE_BYTES = 1 << 32
HOT_FUNCTION = "WebShop!WebShop.Program::PriceOrder(int32)"


@dataclass(frozen=True)
class Run:
    usage: meters.Usage
    output_bytes: int


ROWS: list[Row[Run]] = [
    Row("output, MB", lambda run: run.output_bytes / 1e6, 1),
    Row("time to convert, s", lambda run: run.usage.wall_s, 2),
    Row("peak memory, MB", lambda run: run.usage.peak_bytes / 1e6, 0),
]


def _recorded_stacks() -> list[Stack]:
    """One for each sample, in order of time."""
    flags = ("--by=all", "--max-size=4G", "-o", "-")
    document = Tracectl()("convert", real_inputs.store_of(SAMPLES), *flags).json()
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


def _export(trace: Path, output: Path, warnings: set[str], scratch: Path) -> Run:
    usage = meters.run_to_file(scratch / "said", BUILD / "tracectl", "convert", trace, "--json", "-o", output)
    warnings.update(json.loads((scratch / "said").read_text())["warnings"])
    return Run(usage, output.stat().st_size)


def measure(plan: Plan) -> str:
    folder = cache.entry(f"busy-cores-{SAMPLES}", _spread)
    facts = json.loads((folder / "facts.json").read_text())
    warnings: set[str] = set()
    with tempfile.TemporaryDirectory(prefix="nettraced-bench-") as scratch:
        output = Path(scratch) / "busy.speedscope.json"
        export = functools.partial(_export, folder / "trace", output, warnings)
        runs = alternate({"speedscope": export}, plan.rounds)
        assert outputs.stacks(output).total() == SAMPLES * MS

        start_s = time.monotonic()
        page = speedscope.open_profile(output, Path(scratch) / "screenshot.png")
        open_s = time.monotonic() - start_s
    shown_percent = page.total_percent[HOT_FUNCTION]
    assert abs(shown_percent - facts["hot_percent"]) <= 0.5
    return (
        f"{SAMPLES:,} samples of {facts['depth']:.0f} frames on average: {facts['stacks']:,} distinct stacks "
        f"of {facts['frames']:,} functions\n\n{render(ROWS, runs)}\n\n"
        f"- {runs['speedscope'][0].output_bytes / 1e6:.1f} MB (goal: under 50). "
        f"Detail given up: {' '.join(warnings) or 'none.'}\n"
        f"- Chromium started, loaded it and drew three views in {open_s:.0f} s. speedscope gives the app's "
        f"own function {shown_percent:g}%, and {facts['hot_percent']:.1f}% of the samples have it."
    )
