"""A timeline marks what happened beside the samples: gaps, losses, garbage collections and pins."""

import json
import struct
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from convert import incidents
from convert.runtime_traces import RuntimeTrace
from convert.traces import START, app_trace
from harness.jit_files import RUNTIME

SUSPEND, RESTART = 9, 3
FOR_SAMPLING, FOR_GC = struct.pack("<I", 0), struct.pack("<I", 1)


def marks_of(timeline):
    def seconds(time):
        return (datetime.fromisoformat(time) - START).total_seconds()

    return [(m["kind"], seconds(m["since"]), seconds(m["until"]), m["label"]) for m in timeline["marks"]]


def pin(name, since_s, until_s, automatic=False):
    since, until = (f"{START + timedelta(seconds=s):%Y-%m-%dT%H:%M:%SZ}" for s in (since_s, until_s))
    return {"name": name, "since": since, "until": until, "automatic": automatic, "selection": {}}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = incidents.save_store(tmp_path_factory.mktemp("marks") / "store")
    pins = [pin("late", 850, 2000), pin("host-cpu", 400, 460, automatic=True), pin("old", 0, 50)]
    (store / ".pins.json").write_text(json.dumps(pins))
    return store


def test_marks_of_the_window_come_in_order(store, tracectl):
    assert marks_of(tracectl.json("timeline", store, "--since", "+100s", "--until", "+930s")) == [
        ("loss", 200.005, 200.005, "7 samples lost (ring-full)"),
        ("trigger", 400, 460, "automatic pin host-cpu"),
        ("gap", 600, 660, "nothing recorded for 1min"),
        ("pin", 850, 930, "pin late"),
        ("gap", 900, 930, "nothing recorded for 30s"),
    ]


def test_text_shows_them_under_their_bars_and_lists_them(store, tracectl):
    lines = tracectl("timeline", store, "--step", "10s", env={"TZ": "UTC"}).stdout.splitlines()
    first_bar = next(line for line in lines if "└" in line).index("└") + 1
    row = next(line for line in lines if line.endswith(" trigger"))

    assert [column - first_bar for column, cell in enumerate(row) if cell == "^"] == [*range(40, 46)]
    assert "2026-01-01 00:06:40 UTC: automatic pin host-cpu" in lines


def test_damaged_list_of_pins_is_told_of(tracectl, tmp_path):
    trace = app_trace()
    trace.calls(0, "main")
    trace.save_chunk(tmp_path)
    (tmp_path / ".pins.json").write_text("[{")
    assert "no pins are marked" in tracectl("timeline", tmp_path).stderr


def test_runtimes_trace_has_its_gc_pauses_and_not_those_for_sampling(tracectl):
    trace = RuntimeTrace()
    trace.process_info(0, "/app/Shop")
    trace.sample(1, 0x1000)
    for start_ms, reason in ((100, FOR_SAMPLING), (200, FOR_GC)):
        trace.event(start_ms, (RUNTIME, SUSPEND), reason, tid=5)
        trace.event(start_ms + 35, (RUNTIME, RESTART), tid=5)
    trace.sample(500, 0x1000)
    Path("in.nettrace").write_bytes(trace.finished())

    assert marks_of(tracectl.json("timeline", "in.nettrace")) == [
        ("collection", 0.2, 0.235, "GC pause of 35ms in Shop")
    ]


def test_events_that_a_runtime_dropped_are_marked_after_the_last_one_that_it_kept(tracectl):
    trace = RuntimeTrace()
    trace.sample(1, 0x1000)
    trace.sample(100, 0x1000)
    trace.drop_samples(37)
    trace.sample(500, 0x1000)
    Path("in.nettrace").write_bytes(trace.finished())

    chart = tracectl.json("timeline", "in.nettrace")
    assert [(kind, start_s, label) for kind, start_s, _, label in marks_of(chart)] == [
        ("loss", 0.1, "records lost (runtime-dropped)")
    ]
    assert chart["totalNs"] == tracectl.json("report", "in.nettrace")["totalNs"]


def test_many_marks_are_merged_and_none_is_lost(tracectl):
    trace = app_trace(end_s=500, format="2")
    trace.calls(0, "main")
    for start_ms in range(0, 500_000, 100):
        trace.now_ms = start_ms
        trace.event(RUNTIME, SUSPEND, "", FOR_GC)
        trace.now_ms = start_ms + 2
        trace.event(RUNTIME, RESTART, "", b"")
    path = trace.save(Path("in.nettrace"))
    timeline = tracectl.json("timeline", path, "--focus", "main")

    assert 50 <= len(timeline["marks"]) <= 100
    assert sum(mark["count"] for mark in timeline["marks"]) == 5000
    first = timeline["marks"][0]
    assert first["label"] == f"{first['count']} GC pauses of {2 * first['count']}ms in all in app"
    assert f"{len(timeline['marks'])} marks are not listed" in tracectl("timeline", path).stdout
