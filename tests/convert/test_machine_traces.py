"""NetTrace v6 with Universal `cpu` and `cswitch` events, as another recorder writes it."""

import json
from collections import Counter
from pathlib import Path

import pytest

from convert.machine_traces import MAIN, WEB, WORK, MachineTrace, two_programs
from convert.traces import MS
from harness import traceevent
from harness.commands import Tracectl

Stacks = dict[tuple[str, ...], int]

CPU: Stacks = {("web!main", "web!web_work"): 6 * MS, ("db!main", "db!db_work"): 3 * MS}
BLOCKED: Stacks = {
    ("web!main", "web!web_wait", "vmlinux!schedule", "BLOCKED_TIME"): 30 * MS,
    ("db!main", "db!db_wait", "vmlinux!schedule", "BLOCKED_TIME"): 12 * MS,
}


def stacks(tracectl: Tracectl, data: bytes, *flags: str) -> Stacks:
    profile = tracectl.folded("convert", "-", *flags, stdin=data)
    return {stack[1:]: weight for stack, weight in profile.stacks.items()}


@pytest.mark.parametrize("names_last", [False, True])
@pytest.mark.parametrize(("time", "expected"), [("cpu", CPU), ("blocked", BLOCKED), ("wall", CPU | BLOCKED)])
def test_time_chooses_samples_switches_or_both(
    tracectl: Tracectl, time: str, expected: Stacks, names_last: bool
) -> None:
    assert stacks(tracectl, two_programs(names_last=names_last).finished(), "--time", time) == expected


def test_cpu_time_is_the_default_and_a_whole_trace_gets_no_warning(tracectl: Tracectl) -> None:
    report = tracectl.json("report", "-", stdin=two_programs().finished())
    assert (report["samples"], report["warnings"]) == (9, [])


def test_blocked_time_is_in_the_ticks_of_the_trace(tracectl: Tracectl) -> None:
    assert stacks(tracectl, two_programs(ticks_per_second=10**7).finished(), "--time", "blocked") == BLOCKED


def test_a_name_that_comes_after_the_samples_chooses_a_process(tracectl: Tracectl, tmp_path: Path) -> None:
    path = tmp_path / "trace"
    path.write_bytes(two_programs(names_last=True).finished())
    assert tracectl.folded("convert", path, "--time", "wall", "--comm", "db").total_ns == 15 * MS


@pytest.mark.parametrize("names_last", [False, True])
def test_traceevent_finds_the_same_stacks_and_weights(
    tracectl: Tracectl, tmp_path: Path, names_last: bool
) -> None:
    path = tmp_path / "machine.nettrace"
    path.write_bytes(two_programs(names_last=names_last).finished())
    theirs: Counter[tuple[str, ...]] = Counter()
    for event, sample, value in traceevent.universal_events(path):
        if event == "cpu":
            theirs[sample.stack] += value * MS
        else:
            theirs[*sample.stack, "BLOCKED_TIME"] += value
    assert stacks(tracectl, path.read_bytes(), "--time", "wall") == theirs


def test_an_export_keeps_blocked_time_apart(tracectl: Tracectl) -> None:
    flags = ("--time", "wall", "--format", "nettrace", "-o", "-")
    export = tracectl("convert", "-", *flags, stdin=two_programs().finished()).stdout_bytes
    assert stacks(tracectl, export) == CPU
    assert stacks(tracectl, export, "--time", "blocked") == BLOCKED


def test_the_last_byte_of_a_mapping_belongs_to_it(tracectl: Tracectl) -> None:
    trace = MachineTrace()
    trace.module(WEB[0], "/bin/web", 0x1000, 0x1FFF, {"last": range(0x1F00, 0x2000)})
    trace.cpu(WEB, [0x2000, 0x1FFF])
    assert stacks(tracectl, trace.finished()) == {("web!last", "?!?"): MS}


def test_dropped_events_are_counted_in_a_warning(tracectl: Tracectl) -> None:
    trace = two_programs()
    for count in (200, 34):
        trace.drop(count)
        trace.cpu(WEB, [WORK, MAIN])
    report = tracectl.json("report", "-", stdin=trace.finished())
    assert report["samples"] == 11
    assert ["lacks 234 events" in warning for warning in report["warnings"]] == [True]


def test_an_impossible_wait_is_damage(tracectl: Tracectl) -> None:
    trace = two_programs()
    trace.cswitch(WEB, [MAIN], 25 * 3600 * 1000)
    result = tracectl("report", "-", "--time", "blocked", stdin=trace.finished(), expect=1)
    assert "is damaged at byte" in result.stderr


def test_events_shows_texts_that_are_declared_as_one_byte(tracectl: Tracectl) -> None:
    output = tracectl("events", "-", "--json", "--name=*", stdin=two_programs().finished()).stdout
    lines = [json.dumps(json.loads(line)) for line in output.splitlines()]
    assert sum('"FileName": "/bin/web"' in line for line in lines) == 1
    assert sum('"Name": "schedule"' in line for line in lines) == 2
    assert sum(f'"Value": {10 * MS}' in line for line in lines) == 3
