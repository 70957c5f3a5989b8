"""The TypeScript compiler and an Express service have the profiles that `node --cpu-prof` finds."""

import json
import math
import os
import re
import time
from collections import Counter
from itertools import accumulate

import pytest

from harness import node
from harness.stacks import TRUNCATED, percent_of, worst
from harness.workloads import Workload

pytestmark = pytest.mark.matrix

CPU_NS = 6e9
# It is over 99 on average, but a run has only about 1,500 samples.
MIN_WHOLE_PERCENT = 98
# A difference that chance gives to one of 40 functions once in 30,000 runs.
DEVIATIONS = 5
# Left out: --cpu-prof samples by the clock, and on a busy machine each write is followed by a wait for a CPU.
WRITES = ("stream_base_commons handleWriteReq", "stream_base_commons writevGeneric", "node:fs writeSync")


def plain(file, function):
    name = function.rpartition(".")[2].rpartition(" ")[2]
    return f"{os.path.basename(file)} {'' if name in ('(anonymous)', 'level)') else name}"


def count_theirs(path, since_s, until_s):
    """The samples of each innermost function of a script. The collector's are apart from those."""
    profile = json.loads(path.read_text())
    nodes = {each["id"]: each for each in profile["nodes"]}
    parents = {child: each["id"] for each in profile["nodes"] for child in each.get("children", ())}
    counts = Counter()
    for leaf, elapsed_us in zip(profile["samples"], accumulate(profile["timeDeltas"]), strict=True):
        if not since_s < (profile["startTime"] + elapsed_us) / 1e6 < until_s:
            continue
        number = leaf
        while number in parents and not nodes[number]["callFrame"]["url"]:
            number = parents[number]
        if url := nodes[number]["callFrame"]["url"]:
            counts[plain(url, nodes[number]["callFrame"]["functionName"])] += 1
    return counts


def count_ours(profile):
    counts = Counter()
    for stack, ns in profile.stacks.items():
        frames = [frame for frame in stack if re.match(r"(node:[^!]*|[^!]*\.js)!", frame)]
        if frames and not any("Heap::CollectGarbage" in frame for frame in stack):
            counts[plain(*frames[-1].split("!", 1))] += ns
    return counts


@pytest.mark.parametrize("name", node.PROGRAMS)
@pytest.mark.parametrize("build", [node.DEBIAN, node.NEWEST], ids=str)
def test_top_functions_agree_with_cpu_prof(build, name, new_daemon, tmp_path):
    daemon = new_daemon(Backend="bpf", ChunkSec=60)
    flags = ("--cpu-prof", "--cpu-prof-interval=2300", f"--cpu-prof-dir={tmp_path}", "--cpu-prof-name=theirs")
    with Workload(*node.program(build, name, *flags)) as workload:
        daemon.record(workload.pid, frequency_hz=499)
        since_s = time.monotonic()
        while workload.cpu_ns() < CPU_NS:
            workload.work_unwatched(1)
        until_s = time.monotonic()
        profile = daemon.tracectl.folded("export", "--tid", workload.pid)

    def is_uncut(stack):
        return stack[1] != TRUNCATED

    print(f"{percent_of(profile, is_uncut):.2f}% whole")
    assert percent_of(profile, is_uncut) >= MIN_WHOLE_PERCENT, worst(profile, is_uncut)

    ours, theirs = count_ours(profile), count_theirs(tmp_path / "theirs", since_s, until_s)
    for function in WRITES:
        del ours[function], theirs[function]
    assert theirs.total() > 500
    differing = []
    for function in dict(ours.most_common(20) + theirs.most_common(20)):
        found, expected = ours[function] / ours.total(), theirs[function] / theirs.total()
        share = max(found, expected)
        noise = math.sqrt(share * (1 - share) * (1 / theirs.total() + 1e9 / 499 / ours.total()))
        print(f"{100 * found:5.1f} {100 * expected:5.1f} {function}")
        if abs(found - expected) > DEVIATIONS * noise:
            differing.append(function)
    assert not differing
