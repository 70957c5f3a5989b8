"""NetTrace v6 with Universal `cpu` and `cswitch` events, as another recorder writes it."""

import json
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from convert.machine_traces import DB, MAIN, WAIT, WEB, WORK, MachineTrace, two_programs
from convert.traces import MS
from harness import dotnet, needs, traceevent
from harness.commands import Tracectl, run, wait_until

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


def overlapping_waits() -> bytes:
    """From 60 ms on, `web` waits for 8 s. `db` waits for the second of them, then works."""
    trace = two_programs()
    trace.cswitch(WEB, [MAIN], 9, then_ms=9)
    trace.cswitch(WEB, [WAIT], 8000, then_ms=1000)
    trace.cswitch(DB, [WAIT], 1000)
    trace.cpu(DB, [WORK])
    return trace.finished()


@pytest.mark.parametrize("exported", [False, True])
@pytest.mark.parametrize(
    ("since", "until", "web_ms", "db_ms"),
    [(60, 8060, 8000, 1000), (60, 1060, 1000, 0), (1560, 5560, 4000, 500)],
)
def test_a_wait_lies_after_its_event(
    tracectl: Tracectl, exported: bool, since: int, until: int, web_ms: int, db_ms: int
) -> None:
    data = overlapping_waits()
    if exported:
        data = tracectl("convert", "-", "--time=wall", "--format=nettrace", "-o-", stdin=data).stdout_bytes
    found = stacks(tracectl, data, "--time=blocked", f"--since=+{since}ms", f"--until=+{until}ms")
    waits = [found.get((f"{name}!{name}_wait", "BLOCKED_TIME"), 0) for name in ("web", "db")]
    assert waits == pytest.approx([web_ms * MS, db_ms * MS], abs=1000)


def test_a_trace_that_states_no_period_counts_samples(tracectl: Tracectl) -> None:
    trace = MachineTrace(period_ns=0)
    trace.cpu(WEB, [WORK])
    trace.cswitch(WEB, [WAIT], 5)
    data = trace.finished()
    report = tracectl.json("report", "-", stdin=data)
    assert (report["totalNs"], report["unit"]) == (1, "samples")
    assert stacks(tracectl, data, "--time=blocked") == {("?!?", "BLOCKED_TIME"): 5 * MS}
    assert "no sampling period" in tracectl("report", "-", "--time=wall", stdin=data, expect=1).stderr


def test_dynamic_methods_of_two_runs_have_one_name(tracectl: Tracectl) -> None:
    trace = MachineTrace()
    for pid in (1, 2):
        name = f"void [Shop] dynamicClass::f(pMT: 0x7f00{pid}000,int32)[Optimized]"
        trace.module(pid, "/memfd:doublemapper", 0x1000, 0x1FFF, {name: range(0x1000, 0x1100)})
        trace.cpu((pid, pid), [0x1010])
    assert stacks(tracectl, trace.finished()) == {("Shop!dynamicClass::f(?,int32)",): 2 * MS}


def test_the_real_collect_linux_gives_named_cpu_time(tracectl: Tracectl, tmp_path: Path) -> None:
    """Given a process, the tool records no switches, so only its samples can be checked."""
    needs.root("dotnet-trace collect-linux")
    path, tool = tmp_path / "real.nettrace", traceevent.dotnet_trace_command(traceevent.COLLECT_LINUX_VERSION)
    with_tracefs = ("unshare", "--mount", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; "$@"', "-")
    flags = ("--profile", "cpu-sampling", "--duration", "00:00:00:02", "-o", path)
    with subprocess.Popen(["dotnet", dotnet.build("Spinner") / "Spinner.dll", "600000"]) as spinner:
        try:
            wait_until(lambda: ".NET Finalizer" in dotnet.thread_names(spinner.pid), "the runtime to start")
            run(*with_tracefs, *tool, "collect-linux", "-p", str(spinner.pid), *flags)
        finally:
            spinner.kill()

    profile = tracectl.folded("convert", path)
    assert profile.total_ns == sum(value for _, _, value in traceevent.universal_events(path)) * MS
    assert profile.percent(dotnet.HOT_LOOP) > 50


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
