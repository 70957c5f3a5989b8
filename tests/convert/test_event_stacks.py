"""The stacks of events, and events in the chromium and nettrace outputs."""

import json
import struct
from collections import Counter
from pathlib import Path

import pytest

from convert.outputs import chromium_slices
from convert.traces import APP_BASE, MS, PID, Trace, app_trace
from harness.commands import Tracectl
from harness.jit_files import RUNTIME


def test_an_event_has_its_stack_with_the_names_that_have_come(tracectl: Tracectl) -> None:
    trace = app_trace()
    trace.mapping(1, APP_BASE, 2 * APP_BASE, "/bin/app")
    trace.symbol(1, APP_BASE, APP_BASE + 16, "main")
    trace.event("Shop", 1, "Order", b"", stack=[APP_BASE + 20, APP_BASE + 1])
    trace.symbol(1, APP_BASE + 16, APP_BASE + 32, "order")
    trace.event("Shop", 1, "Order", b"", stack=[APP_BASE + 20, APP_BASE + 1])
    trace.event("Shop", 1, "Order", b"")
    listing = ["events", trace.save(Path("trace")), "--name=Order"]

    def stacks() -> list[list[str] | None]:
        lines = tracectl(*listing, "--json").stdout.splitlines()
        return [json.loads(line).get("stack") for line in lines]

    assert stacks() == [["app!?", "app!main"], ["app!order", "app!main"], None]
    line = f"2026-01-01T00:00:00.000000000Z {PID}/{PID} Shop/Order\n"
    assert tracectl(*listing).stdout == 3 * line
    assert tracectl(*listing, "--stacks").stdout == (
        f"{line}    app!?\n    app!main\n{line}    app!order\n    app!main\n{line}"
    )


def collection(trace: Trace, number: int, start_ms: float, end_ms: float) -> None:
    trace.now_ms = start_ms
    trace.event(RUNTIME, 9, "", struct.pack("<IIH", 1, number, 0))
    trace.event(RUNTIME, 1, "", struct.pack("<4IH", number, 2, 1, 0, 0))
    trace.now_ms = end_ms
    trace.event(RUNTIME, 3, "", bytes(2))


def test_a_gc_pause_nests_with_the_calls_that_it_interrupts(tracectl: Tracectl) -> None:
    trace = app_trace(period_ns=10 * MS)
    collection(trace, 7, 12, 15)
    trace.calls(20, "main", "allocate")
    trace.now_ms = 30
    trace.event("Shop", 1, "Order", b"", tid=PID + 1, thread="idle")
    tracectl("convert", trace.save(Path("trace")), "-o", "out.chromium.json")
    events = json.loads(Path("out.chromium.json").read_text())["traceEvents"]

    calls = ("app!main", "app!allocate")
    slices = chromium_slices(Path("out.chromium.json"))[PID, PID]
    assert [
        (round(start / MS), round(length / MS), stack) for start, length, stack in slices if length > 1
    ] == [
        (0, 2, calls),
        (2, 3, ("GC pause", *calls)),
        (5, 5, calls),
    ]
    assert [event["args"] for event in events if (event["ph"], event["name"]) == ("B", "GC pause")] == [
        {"number": 7, "generation": 2, "pauseNs": 3 * MS}
    ]
    assert [(event["ph"], event.get("ts")) for event in events if event["tid"] == PID + 1] == [
        ("M", None),
        ("i", 20_000),
    ]


def test_events_that_do_not_fit_a_chromium_output_are_left_out_and_counted(tracectl: Tracectl) -> None:
    trace = app_trace()
    for number in range(500):
        collection(trace, number, 2 * number, 2 * number + 1)
    trace.calls(1000, "main")
    result = tracectl("convert", trace.save(Path("trace")), "-o", "out.chromium.json", "--max-size=20K")
    phases = Counter(
        event["ph"]
        for event in json.loads(Path("out.chromium.json").read_text())["traceEvents"]
        if event["name"] != "app!main"
    )

    assert Path("out.chromium.json").stat().st_size <= 20 * 1024
    assert min(phases["i"], phases["B"]) > 0
    assert f"the last {1500 - phases['i']} events and {500 - phases['B']} GC pauses" in result.stderr


@pytest.mark.parametrize("output", ["out.chromium.json", "out.nettrace"])
def test_events_need_no_samples_and_count_as_none(tracectl: Tracectl, output: str) -> None:
    trace = app_trace()
    trace.event("Shop", 1, "Order", b"")
    path = trace.save(Path("trace"))

    assert tracectl.json("convert", path, "-o", output)["samples"] == 0
    assert b"Order" in Path(output).read_bytes()
    tracectl("convert", path, "-o", output)
    assert "no samples" in tracectl("convert", path, "-o", output, "--pid=1", expect=1).stderr
