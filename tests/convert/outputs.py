"""Reads each output format back into weights by stack, and checks its rules on the way."""

import json
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path

from harness import folded, pprof
from harness.folded import Stack

SUFFIXES = {
    "speedscope": ".speedscope.json",
    "chromium": ".chromium.json",
    "pprof": ".pb.gz",
    "folded": ".folded",
}

Track = tuple[int, int]


def chromium_slices(path: Path) -> dict[Track, list[tuple[int, int, Stack]]]:
    """For each pid and tid: start, length and stack, in nanoseconds, of every stretch with one stack."""
    slices: dict[Track, list[tuple[int, int, Stack]]] = defaultdict(list)
    stacks: dict[Track, list[str]] = defaultdict(list)
    times: dict[Track, int] = defaultdict(int)
    for event in json.loads(path.read_text(), parse_float=Decimal)["traceEvents"]:
        if event["ph"] in "Mi":
            continue
        track, now = (event["pid"], event["tid"]), int(event["ts"] * 1000)
        assert now >= times[track], "time runs backwards"
        if stacks[track] and now > times[track]:
            slices[track].append((times[track], now - times[track], tuple(stacks[track])))
        times[track] = now
        if event["ph"] == "B":
            stacks[track].append(event["name"])
        else:
            assert stacks[track].pop() == event["name"]
    assert not any(stacks.values()), "a call never ends"
    return slices


def stacks(path: Path) -> Counter[Stack]:
    """Without processes and threads."""
    weights: Counter[Stack] = Counter()
    if path.name.endswith(SUFFIXES["speedscope"]):
        document = json.loads(path.read_text())
        names = [frame["name"] for frame in document["shared"]["frames"]]
        for profile in document["profiles"]:
            assert sum(profile["weights"]) == profile["endValue"]
            for frames, weight in zip(profile["samples"], profile["weights"], strict=True):
                weights[tuple(names[frame] for frame in frames)] += weight
    elif path.name.endswith(SUFFIXES["chromium"]):
        for track in chromium_slices(path).values():
            for _, length, stack in track:
                weights[stack] += length
    elif path.name.endswith(SUFFIXES["pprof"]):
        for sample in pprof.read(path).samples:
            weights[sample.stack] += sample.weight
    else:
        for stack, weight in folded.parse(path.read_text()).stacks.items():
            weights[stack[1:]] += weight
    return weights
