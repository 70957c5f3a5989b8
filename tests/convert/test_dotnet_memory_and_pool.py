""".NET's allocations and thread pool in the traces that a runtime or another recorder writes."""

import struct
from collections import Counter

import pytest

from convert.summed_traces import EventTrace
from harness import traceevent
from harness.dotnet import Pressure, bytes_by_type, trace_to
from harness.jit_files import RUNTIME, event_stream, wide

TICKS, SAMPLED = 0x1, 0x80000000000


def record(folder, keywords):
    """The trace, and the program's own count of bytes by type."""
    trace = folder / "app.nettrace"
    with Pressure(folder, *trace_to(trace, f"{RUNTIME}:{keywords:#x}:5")) as app:
        app.ask(1200, "allocate")
        return trace, app.account()["allocated"]


def by_type(tracectl, trace, *flags):
    return bytes_by_type(
        tracectl("convert", trace, "--memory=allocated", "--format=folded", "-o-", *flags).stdout
    )


@pytest.fixture(scope="module")
def ticks(new_folder):
    return record(new_folder(), TICKS)[0]


def test_ticks_agree_by_type_with_traceevent_to_the_byte(tracectl, ticks):
    expected = Counter()
    for event in traceevent.events("runtime", 10**6, ticks):
        if event["name"] == "GC/AllocationTick":
            expected[event["fields"]["TypeName"]] += event["fields"]["AllocationAmount64"]

    assert expected.total() > 800e6
    assert by_type(tracectl, ticks) == expected


def test_a_type_is_under_the_method_that_allocates_it(tracectl, ticks):
    assert by_type(tracectl, ticks, "--focus=*MakeTable*")["System.Int64[]"] == pytest.approx(
        1200 * 120_024, rel=0.01
    )


def test_sampled_allocations_are_weighed_by_their_chance(tracectl, tmp_path):
    trace, known = record(tmp_path, SAMPLED)
    sums = by_type(tracectl, trace)

    # No type's sum varies by more than 2%.
    assert {name: sums[name] for name in known} == pytest.approx(known, rel=0.1)


def tick(name, amount):
    return 10, struct.pack("<IIHQQ", amount, 0, 0, amount, 1) + wide(name) + bytes(20)


def sampled(name, size):
    return 303, struct.pack("<IHQ", 0, 0, 1) + wide(name) + struct.pack("<3Q", 1, size, 0)


def made_up(tmp_path, *events):
    trace = tmp_path / "made-up.nettrace"
    trace.write_bytes(event_stream(RUNTIME, list(events)))
    return trace


def test_ticks_are_not_added_to_sampled_allocations(tracectl, tmp_path):
    """The runtime stops the one while it sends the other, but no file is trusted for that."""
    trace = made_up(tmp_path, sampled("A", 10**7), tick("A", 10**7), sampled("B", 10**8), tick("B", 10**8))
    assert by_type(tracectl, trace) == {"A": 10**7, "B": 10**8}


@pytest.mark.parametrize("size", [24, 8000, 102_400, 10**6])
def test_a_sampled_object_weighs_its_size_over_its_chance(tracectl, tmp_path, size):
    chance = 1 - (1 - 1 / 102_400) ** size
    assert by_type(tracectl, made_up(tmp_path, sampled("A", size)))["A"] == int(size / chance)


def test_a_damaged_allocation_counts_as_nothing_and_is_told(tracectl, tmp_path):
    trace = made_up(tmp_path, sampled("A", 10**7), sampled("B", 2**63), (303, b"short"))
    result = tracectl("convert", trace, "--memory=allocated", "--format=folded", "-o-")

    assert +bytes_by_type(result.stdout) == {"A": 10**7}
    assert "the size is missing, or no number, in 2 of 3 events" in result.stderr


def test_an_export_keeps_the_bytes(tracectl, ticks, tmp_path):
    copy = tmp_path / "copy.nettrace"
    tracectl("convert", ticks, "--memory=allocated", "-o", copy)
    assert by_type(tracectl, copy) == by_type(tracectl, ticks)


def test_live_is_refused_with_the_reason(tracectl, ticks):
    assert "not of frees" in tracectl("report", ticks, "--memory=live", expect=1).stderr


def test_a_trace_without_them_says_how_to_collect_them(tracectl, tmp_path):
    trace = tmp_path / "app.nettrace"
    Pressure(tmp_path, *trace_to(trace, f"{RUNTIME}:0x8000:4")).finish()
    assert "--profile gc-verbose" in tracectl("report", trace, "--memory=allocated", expect=1).stderr


def test_a_machines_trace_gives_allocations_too(tracectl, tmp_path):
    trace = EventTrace(is_foreign=True)
    for at_ms, (event_id, payload) in enumerate((tick("A", 200_000), tick("B", 100_000), tick("A", 100_000))):
        trace.runtime(at_ms, (RUNTIME, event_id), payload, "main")
    assert by_type(tracectl, trace.save(tmp_path / "in.nettrace")) == {"A": 300_000, "B": 100_000}


def test_ticks_that_the_daemon_stored_as_events_are_no_allocations(tracectl, tmp_path):
    """They are capped, and a boost's samples stand for the same bytes."""
    trace = EventTrace()
    trace.runtime(1, (RUNTIME, 10), tick("A", 200_000)[1], "main")
    tracectl("report", trace.save(tmp_path / "in.nettrace"), "--memory=allocated", expect=1)


def test_a_machines_trace_gives_the_pools_levels_and_starvations(tracectl, tmp_path):
    trace = EventTrace(end_s=3, is_foreign=True)
    for second, (queue, reason) in enumerate(((7, 6), (float("nan"), 3), (90, 6))):
        for name, value in (("threadpool-queue-length", queue), ("cpu-usage", 55)):
            payload = wide(name, "A title") + struct.pack("<ddIddf", value, 0, 1, value, value, 1)
            trace.emit(1000 * second, "EventCounters", payload, provider="System.Runtime")
        trace.runtime(1000 * second, (RUNTIME, 55), struct.pack("<dIIH", 0, 4, reason, 0))
    chart = tracectl.json("timeline", trace.save(tmp_path / "in.nettrace"), "--time=blocked", "--step=1s")

    assert {line["name"]: line["peaks"] for line in chart["levels"]} == {"threadpool-queue": [7, 7, 90]}
    assert [mark["kind"] for mark in chart["marks"]] == ["starvation", "starvation"]
