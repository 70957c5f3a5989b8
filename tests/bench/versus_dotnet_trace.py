"""NetTrace to speedscope beside `dotnet-trace convert`, on a real trace."""

import functools
import json
import os
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from bench import meters, real_inputs
from bench.table import Plan, Row, alternate, render
from harness import traceevent
from harness.commands import Argument
from harness.folded import Stack
from harness.paths import BUILD

PEER = "`dotnet-trace convert`"
MAX_ROUNDS = 3
# dotnet-trace's stacks start with the process, two headings and the thread.
PEER_ROOT_FRAMES = 4
MAX_DIFFERENCE = 0.001


@dataclass(frozen=True)
class Run:
    usage: meters.Usage
    output_bytes: int


ROWS: list[Row[Run]] = [
    Row("time, s", lambda run: run.usage.wall_s, 2),
    Row("peak memory, MB", lambda run: run.usage.peak_bytes / 1e6, 0),
    Row("output, MB", lambda run: run.output_bytes / 1e6, 1),
    Row(
        "written beside the output, MB",
        lambda run: max(run.usage.written_bytes - run.output_bytes, 0) / 1e6,
        1,
    ),
]


def _convert(command: list[Argument], profiles: dict[str, Counter[Stack]], name: str, scratch: Path) -> Run:
    # dotnet-trace puts its temporary file beside the input.
    trace = scratch / "shop.nettrace"
    shutil.copy(real_inputs.dotnet_trace(), trace)
    os.sync()
    flags = ("--format", "speedscope", "-o", scratch / "shop.json")
    usage = meters.run_to_file(scratch / "said", *command, trace, *flags)
    [output] = scratch.glob("*.json")
    if name not in profiles:
        profiles[name] = _read(json.loads(output.read_text(encoding="utf-8-sig")))
    return Run(usage, output.stat().st_size)


def _read(document: Any) -> Counter[Stack]:
    """Nanoseconds for each stack. TraceEvent puts some modules in lower case."""
    names = [frame["name"].lower() for frame in document["shared"]["frames"]]
    weights: Counter[Stack] = Counter()
    for profile in document["profiles"]:
        for frames, weight in zip(profile.get("samples", ()), profile.get("weights", ()), strict=True):
            weights[tuple(names[frame] for frame in frames)] += weight
        stack: list[str] = []
        since_ms = 0.0
        for event in profile.get("events", ()):
            if stack and event["at"] > since_ms:
                weights[tuple(stack[PEER_ROOT_FRAMES:])] += round((event["at"] - since_ms) * 1e6)
            since_ms = event["at"]
            if event["type"] == "O":
                stack.append(names[event["frame"]])
            else:
                stack.pop()
    return weights


def measure(plan: Plan) -> str:
    commands: dict[str, list[Argument]] = {
        "`tracectl convert`": [BUILD / "tracectl", "convert", "--native"],
        "with `--by thread`": [BUILD / "tracectl", "convert", "--native", "--by=thread"],
        PEER: [*traceevent.dotnet_trace_command(), "convert"],
    }
    profiles: dict[str, Counter[Stack]] = {}
    contenders = {name: functools.partial(_convert, line, profiles, name) for name, line in commands.items()}
    runs = alternate(contenders, min(plan.rounds, MAX_ROUNDS))

    size_mb = real_inputs.dotnet_trace().stat().st_size / 1e6
    lines = [
        f"{size_mb:.1f} MB of NetTrace, with {len(profiles[PEER]):,} distinct stacks\n",
        render(ROWS, runs),
        "",
    ]
    wall_s = {name: median(run.usage.wall_s for run in runs[name]) for name in runs}
    peak = {name: median(run.usage.peak_bytes for run in runs[name]) for name in runs}
    for name in list(commands)[:-1]:
        ours, theirs = profiles[name], profiles[PEER]
        difference = ((ours - theirs).total() + (theirs - ours).total()) / theirs.total()
        assert difference < MAX_DIFFERENCE, f"the profiles differ by {difference:.1%}"
        lines.append(
            f"- {name}: {wall_s[PEER] / wall_s[name]:.1f} times as fast (goal: 10), in 1/"
            f"{peak[PEER] / peak[name]:.1f} of the memory (goal: 1/10). "
            f"Stack by stack, the profiles differ by {difference:.4%} of the time."
        )
    return "\n".join(lines)
