"""No LTTng trace, and no event of the runtime, crashes or hangs our code that reads it."""

import re
import struct
from pathlib import Path

from convert import levels, summed_traces
from convert.archives import METADATA, exception, gc_end, order, packet
from convert.payloads import DOUBLE, fields
from convert.summed_traces import CONTEND, CONTENDED, THROW, EventTrace
from convert.test_stats import Runtime, trace_of
from harness import fuzz
from harness.commands import run

TYPE, EVENT, END, FAILED, DAMAGED = range(3, 8)
ODD_EVENT = b"""event { name = "Odd"; id = 3; fields := struct {
    enum : u8 { a, b } _tag; variant <_tag> { u8 a; string b; } _either; u8 _n;
    struct { string _text; u16 _grid[_n][2]; } _rows[_n];
    floating_point { exp_dig = 8; mant_dig = 24; align = 8; } _single; integer { size = 3; } _bits;
}; };"""


def frame(kind: int, content: bytes) -> bytes:
    return struct.pack("<II", kind, len(content)) + content


def test_our_code_on_babeltrace2_survives_fuzzing(tmp_path: Path) -> None:
    events = packet(order(1), exception(2, "π 😀"), gc_end(3, 5)) + packet(from_ms=10_000, discarded=2)
    odd = struct.pack("<HQii17s", 3, 1, 7, 7, b"app") + b"\0\5\1row\0" + bytes(9)
    (tmp_path / "plain").write_bytes(METADATA + b"\0" + events)
    (tmp_path / "odd").write_bytes(METADATA + ODD_EVENT + b"\0" + packet(odd))
    # A child that dies in babeltrace2 is no failure, so it has to be shown that some get through.
    coverage = run(fuzz.build("lttng_trace"), "-runs=0", "-print_coverage=1", tmp_path).stderr
    assert re.search(r"^COVERED_FUNC: .* append_value ", coverage, re.MULTILINE)
    fuzz.run("lttng_trace", tmp_path)


def test_the_reader_of_the_lttng_programs_replies_survives_fuzzing(tmp_path: Path) -> None:
    events = frame(TYPE, struct.pack("<IHB", 2, 1, 8) + b"LTTng\0Order\0\0\0")
    events += frame(EVENT, struct.pack("<QIII", 5, 0, 7, 8) + b"worker\0payload") * 2
    (tmp_path / "whole").write_bytes(events + frame(END, struct.pack("<QQI", 1, 2, 3)))
    (tmp_path / "failed").write_bytes(frame(FAILED, struct.pack("<I", 28) + b"has no room\0"))
    (tmp_path / "damaged").write_bytes(events + frame(DAMAGED, struct.pack("<IQ", 0, 44) + b"why\0"))
    fuzz.run("lttng_replies", tmp_path)


def test_gcstats_jitstats_events_and_timeline_survive_fuzzing(tmp_path: Path) -> None:
    app, other = Runtime(), Runtime(pid=9)
    app.module(1, 1, "/app/Shop.dll")
    app.compile(2, "Add", 3)
    app.collect(10, 1, 5)
    app.pause(20, 1)
    app.start(20.25, 2, generation=2, kind=1)
    app.collect(30, 3, 2, generation=1)
    app.stop(40, 2, tid=2)
    other.collect(11, 1, 5)
    other.loaded(12, "Untimed")
    trace = trace_of(app, other)
    trace.calls(50, "main")
    trace.loss(60, "ring-full", 3, duration_ms=5)
    trace.event("Nettraced", 8, "Mark", b"\x0a\0collection\2\x64\x7f\1")
    trace.save(tmp_path / "trace")

    for name in ("a", "ab"):  # the size of an input chooses the kind of timeline
        trace = levels.recorded()
        levels.holder(trace, 1, name, "/shop.service")
        levels.resident(trace, 1, 1, {7: 100, 9: 5}, levels.IN_UNIT)
        levels.resident(trace, 2000, 1, {0: 300}, levels.IN_UNIT | levels.OF_CGROUP)
        trace.event("Nettraced", 13, "Level", b"\x08\0resident\1\0\0\1\x7f\2\x09\5\3\1\0\7\1\0\4", 0)
        levels.own(trace, 3000, "threadpool-queue", 4, lasts_ms=100)
        trace.calls(4000, "main")
        trace.save(tmp_path / name)

    summed = EventTrace()
    summed.emit(1, "a:b", struct.pack("<d", 1.5), "main", declared=fields(("n", DOUBLE)))
    summed.runtime(2, THROW, summed_traces.exception("Late"), "main")
    summed.runtime(3, CONTEND, bytes(3), "main")
    summed.runtime(5, CONTENDED, summed_traces.waited(2e6))
    summed.save(tmp_path / "summed")
    (tmp_path / "perf").write_text("app 7 [000] 5.100000: a:b: m=-1 k: 0x10, n=16\n\t11 main (/bin/app)\n\n")
    fuzz.run("record_jobs", tmp_path)
