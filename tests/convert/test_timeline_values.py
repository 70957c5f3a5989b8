"""A timeline adds up to the report of the same selection, whatever its values measure."""

import random
import struct
from datetime import datetime
from pathlib import Path

import pytest

from convert.runtime_traces import RuntimeTrace
from convert.traces import MS, START, START_S, app_trace, uleb, zstd


def values(timeline):
    return [bucket["value"] for bucket in timeline["buckets"]]


def at(ms):
    return f"@{START_S + ms // 1000}.{ms % 1000:03}"


@pytest.mark.parametrize("steps", [("--step", "70ms"), ("--buckets", 7), ("--buckets", 300)])
@pytest.mark.parametrize("window", [(0, 20_000), (3333, 14_321)])
def test_waits_fill_the_time_that_they_took(tracectl, steps, window):
    chance = random.Random(7)
    ends = sorted(chance.randrange(1, 20_000) for _ in range(60))
    waits = [(chance.randrange(end), end) for end in ends]
    trace = app_trace(end_s=20, format="2")
    for start, end in waits:
        trace.now_ms = end - 1e-6
        trace.event("Universal.Events", 2, "cswitch", uleb((end - start) * MS))
    flags = (trace.save(Path("waits.nettrace")), "--time", "blocked")
    flags += ("--since", at(window[0]), "--until", at(window[1]))
    timeline = tracectl.json("timeline", *flags, *steps)

    def waited_ns(bucket):
        first = round((datetime.fromisoformat(bucket["time"]) - START).total_seconds() * 1000)
        last = min(first + timeline["stepNs"] // MS, window[1])
        return MS * sum(max(min(end, last) - max(start, first, window[0]), 0) for start, end in waits)

    assert values(timeline) == [waited_ns(bucket) for bucket in timeline["buckets"]]
    assert sum(values(timeline)) == timeline["total"] == tracectl.json("report", *flags)["total"]
    assert timeline["axis"] == {"label": "waiting threads", "scale": 1}


def test_thread_that_is_sampled_after_long_is_one_thread_throughout(tracectl):
    trace = RuntimeTrace()
    trace.sample(0, 0x1000)
    trace.sample(3000, 0x1000)
    trace.rundown(3000, {0x1000: "Idle"})
    Path("in.nettrace").write_bytes(trace.finished())
    whole = tracectl.json("timeline", "in.nettrace", "--step", "500ms")
    part = ("in.nettrace", "--since", "+1s", "--until", "+2s")

    assert values(whole)[:6] == pytest.approx([500 * MS] * 6, abs=1)
    assert (whole["axis"]["label"], whole["peak"]) == ("threads", None)
    assert values(tracectl.json("timeline", *part, "--step", "500ms")) == [500 * MS] * 2
    assert tracectl.json("report", *part)["total"] == 1000 * MS


def test_bytes_are_in_no_field_of_the_chart_that_is_named_for_time(tracectl):
    trace = app_trace(end_s=2, format="2")
    trace.value_type(3, "growth", "bytes")
    trace.calls(0, "main")
    trace.value(100, 3, 4096, "main")
    trace.value(1100, 3, 8192, "main")
    path = trace.save(Path("in.nettrace"))
    timeline = tracectl.json("timeline", path, "--event", "growth", "--step", "1s")
    (series,) = timeline["series"]

    assert (values(timeline), series["values"], series["total"]) == ([4096, 8192], [4096, 8192], 12288)
    assert (series["cpuNs"], series["totalNs"], timeline["buckets"][0]["cpuNs"]) == ([0, 0], 0, 0)
    assert timeline["axis"] == {"label": "bytes a second", "scale": 10**9}
    assert tracectl.json("report", path)["choices"]["events"] == ["growth"]


def save_with_summary(store, start_s):
    """A minute with a sample in each second. Its summary calls the program otherwise, to be told apart."""
    chunk, summary = (app_trace(start_s, start_s + 60, format="2") for _ in range(2))
    summary.process("summed")
    for second in range(start_s, start_s + 60):
        chunk.calls(second * 1000, "main")
        if second % 10 == 9:
            summary.sample(second * 1000, count=10)
    packed = zstd(summary.finished())
    size = struct.pack("<I", len(packed) + 4)
    with chunk.save_chunk(store).open("ab") as file:
        file.write(struct.pack("<I", 0x184D2A58) + size + packed + size)


@pytest.mark.parametrize(
    ("window", "seconds", "from_summaries"),
    [
        (("--since", "+15s", "--until", "+175s"), 160, 60),
        (("--since", "+60s", "--until", "+180s"), 120, 120),
        # The open chunk moves the end, and so the start, into a chunk that first seemed to lie within.
        (("--last", "185s"), 185, 120),
    ],
)
def test_summaries_stand_only_for_chunks_that_lie_wholly_in_the_window(
    tracectl, tmp_path, window, seconds, from_summaries
):
    for start_s in (0, 60, 120):
        save_with_summary(tmp_path, start_s)
    growing = app_trace(180, 200, format="2")
    for second in range(180, 200):
        growing.calls(second * 1000, "main")
    (tmp_path / "20260101T000300.000Z.nettrace.zst.open").write_bytes(zstd(growing.finished()))
    timeline = tracectl.json("timeline", tmp_path, *window, "--step", "10s")
    report = tracectl.json("report", tmp_path, *window)

    assert {series["name"]: series["total"] for series in timeline["series"]}["summed"] == from_summaries * MS
    assert sum(values(timeline)) == timeline["total"] == report["total"] == seconds * MS
    assert (timeline["since"], timeline["until"]) == (report["since"], report["until"])


def test_step_gives_enough_buckets_for_a_heat_map_and_no_more(tracectl):
    trace = app_trace(end_s=300)
    trace.calls(123_456, "main")
    path = trace.save(Path("in.nettrace"))
    found = values(tracectl.json("timeline", path, "--step", "20ms"))

    assert (len(found), found.index(MS)) == (15_000, 123_456 // 20)
    assert "over 20000 steps of 10ms" in tracectl("timeline", path, "--step", "10ms", expect=1).stderr
    assert "Leave one out" in tracectl("timeline", path, "--step", "1s", "--buckets", 9, expect=2).stderr
    assert "from 1ms" in tracectl("timeline", path, "--step", "0s", expect=2).stderr
