"""Callers, callees, lines and a focus are what Go's pprof finds in the same profile."""

import re

import pytest

from convert.call_graphs import FUNCTIONS, random_profile
from harness import needs
from harness.commands import run


@pytest.fixture
def profile(tracectl, tmp_path):
    trace, stacks = random_profile(seed=16)
    names = [[name for name, _ in stack] for stack in stacks]
    assert any(len(set(stack)) < len(stack) for stack in names)
    path = trace.save(tmp_path / "in.nettrace")
    tracectl("convert", path, "-o", "out.pb.gz")
    return path


def pprof(*flags):
    everything = ("-symbolize=none", "-nodefraction=0", "-edgefraction=0", "-nodecount=0", "-unit=ns")
    return run(needs.program("go"), "tool", "pprof", *everything, *flags, "out.pb.gz").stdout


def pprof_top(*flags):
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +(app!.*)$", pprof("-top", *flags), re.M)
    return {re.sub(r" \((partial-)?inline\)", "", name): (int(flat), int(cum)) for flat, cum, name in rows}


def test_callers_and_callees_are_those_of_peek(tracectl, profile):
    def edges(text):
        return {name: int(ns) for ns, name in re.findall(r"(\d+)ns +\S+% \| +(app!\w+)", text)}

    peeked = {}
    for block in re.split(r"^-+\+-+$", pprof("-peek=."), flags=re.M)[2:-1]:
        own = re.search(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +\| (app!\w+).*$", block, re.M)
        peeked[own[3]] = (int(own[1]), int(own[2]), edges(block[: own.start()]), edges(block[own.end() :]))

    report = tracectl.json("report", profile, "--callers", "f*", "--callees", "app!*")
    ours = {row["name"]: (row["exclusive"], row["inclusive"]) for row in report["callers"]["functions"]}
    for direction in ("callers", "callees"):
        for row in report[direction]["functions"]:
            ours[row["name"]] += ({call["name"]: call["value"] for call in row["calls"]},)
    assert len(peeked) == len(FUNCTIONS)
    assert ours == peeked


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["--focus=f1"], ["-focus=!f1$"]),
        (["--focus=f1", "--focus=app!f[23]"], ["-focus=!f[123]$"]),
        (["--ignore=f4"], ["-ignore=!f4$"]),
        (["--focus=f5", "--ignore=f6"], ["-focus=!f5$", "-ignore=!f6$"]),
    ],
)
def test_focus_and_ignore_keep_the_same_stacks(tracectl, profile, ours, theirs):
    expected = pprof_top(*theirs)
    functions = tracectl.json("report", profile, *ours)["functions"]
    assert {row["name"]: (row["exclusiveNs"], row["inclusiveNs"]) for row in functions} == expected != {}

    tracectl("convert", profile, "-o", "out.pb.gz", *ours)
    assert pprof_top() == expected


def test_lines_have_the_same_weights(tracectl, profile):
    rows = tracectl.json("report", profile, "--lines")["lines"]["rows"]

    assert len(rows) > 2 * len(FUNCTIONS)
    assert {
        f"{row['name']} {row['file']}:{row['line']}": (row["exclusive"], row["inclusive"]) for row in rows
    } == pprof_top("-lines")
