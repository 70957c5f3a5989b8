"""Callers, callees, lines and a focus are what Go's pprof finds in the same profile."""

import re
from pathlib import Path

import pytest

from convert.call_graphs import random_profile
from harness import go, needs
from harness.commands import run
from harness.paths import ROOT

WEIGHTS = r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)ns +\S+% +"


@pytest.fixture(scope="module")
def written_by_go(new_folder):
    program = go.build("debian", new_folder() / "app", ROOT / "tests" / "workloads" / "recursions.go")
    return run(program).stdout_bytes


@pytest.fixture(params=["made up", "written by Go"])
def profile(request, tracectl):
    """Our input. pprof reads the same profile from theirs.pb.gz."""
    theirs = Path("theirs.pb.gz")
    if request.param == "written by Go":
        theirs.write_bytes(request.getfixturevalue("written_by_go"))
        return theirs
    tracectl("convert", ours := random_profile(seed=16)[0].save(Path("in.nettrace")), "-o", theirs)
    return ours


def pprof(*flags, path="theirs.pb.gz"):
    everything = ("-symbolize=none", "-nodefraction=0", "-edgefraction=0", "-nodecount=0", "-unit=ns")
    return run(needs.program("go"), "tool", "pprof", *everything, *flags, path).stdout


def plain(name):
    return re.sub(r"^[^!]*!| \((partial-)?inline\)$", "", name)


def pprof_top(*flags, path="theirs.pb.gz"):
    rows = re.findall(WEIGHTS + "(.*)$", pprof("-top", *flags, path=path), re.M)
    return {plain(name): (int(flat), int(cum)) for flat, cum, name in rows}


def test_callers_and_callees_are_those_of_peek(tracectl, profile):
    def edges(text):
        return {plain(name): int(ns) for ns, name in re.findall(r"(\d+)ns +\S+% \| +(.*)", text)}

    peeked, text = {}, pprof("-peek=.")
    for block in re.split(r"^-+\+-+$", text, flags=re.M)[2:-1]:
        own = re.search(WEIGHTS + r"\| (.*)$", block, re.M)
        calls = edges(block[: own.start()]), edges(block[own.end() :])
        peeked[plain(own[3])] = (int(own[1]), int(own[2]), *calls)
    assert "(inline)" in text
    assert any(callers.keys() & callees.keys() for _, _, callers, callees in peeked.values()), "no recursion"

    report = tracectl.json("report", profile, "--callers", "*", "--callees", "*")
    ours = {
        plain(row["name"]): (row["exclusive"], row["inclusive"]) for row in report["callers"]["functions"]
    }
    for row in report["callers"]["functions"] + report["callees"]["functions"]:
        ours[plain(row["name"])] += ({plain(call["name"]): call["value"] for call in row["calls"]},)
    assert ours == peeked


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (["--focus=*f2"], ["-focus=f2$"]),
        (["--focus=*f1", "--focus=*f[46]"], ["-focus=f[146]$"]),
        (["--ignore=*f4"], ["-ignore=f4$"]),
        (["--focus=*f3", "--ignore=*f6"], ["-focus=f3$", "-ignore=f6$"]),
    ],
)
def test_focus_and_ignore_keep_the_same_stacks(tracectl, profile, ours, theirs):
    expected = pprof_top(*theirs)
    rows = tracectl.json("report", profile, *ours)["functions"]
    assert {plain(row["name"]): (row["exclusiveNs"], row["inclusiveNs"]) for row in rows} == expected != {}

    tracectl("convert", profile, "-o", "focused.pb.gz", *ours)
    assert pprof_top(path="focused.pb.gz") == expected


def test_lines_have_the_same_weights(tracectl, profile):
    rows = tracectl.json("report", profile, "--lines")["lines"]["rows"]
    ours = {f"{plain(r['name'])} {r['file']}:{r['line']}": (r["exclusive"], r["inclusive"]) for r in rows}

    assert len(rows) > len({row["name"] for row in rows})
    assert ours == pprof_top("-lines")
