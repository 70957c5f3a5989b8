"""--event sums stored events by stack, as a count or by a field."""

import json
import struct
from pathlib import Path

import pytest

from convert import outputs, payloads
from convert.payloads import DOUBLE, I64, OBJECT, STRING, U32, U64, fields, wstr
from convert.runtime_traces import RuntimeTrace
from convert.summed_traces import CONTEND, CONTENDED, THROW, EventTrace, exception, waited
from convert.traces import MS, PID
from harness import pprof
from harness.jit_files import RUNTIME

SECOND = 1000 * MS
ORDER = fields(("item", STRING), ("size", U32), ("price", OBJECT + fields(("net", I64))))


def order(size, net=0):
    return wstr("tea") + struct.pack("<Iq", size, net)


def stacks(tracectl, *arguments):
    tracectl("convert", *arguments, "-o", "out.folded")
    return {";".join(stack).replace("app!", ""): n for stack, n in outputs.stacks(Path("out.folded")).items()}


def warnings_of(tracectl, *arguments):
    return " ".join(tracectl.json("report", *arguments)["warnings"])


def refusal(tracectl, *arguments):
    return tracectl("report", *arguments, expect=1).stderr


def store_of(*chunks):
    Path("store").mkdir()
    for chunk in chunks:
        chunk.save_chunk(Path("store"))
    return "store"


def values(kind, *packed):
    trace = EventTrace()
    for at_ms, payload in enumerate(packed):
        trace.emit(at_ms, "v", payload, "main", declared=fields(("n", kind)))
    return trace.save(Path("in.nettrace")), "--event=v", "--weight=n"


@pytest.fixture
def shop():
    trace = EventTrace()
    trace.calls(1, "main", "spin")
    trace.emit(1000, "order", order(5, 100), "main", "buy", declared=ORDER)
    trace.emit(2000, "order", order(7, 20), "main", "buy", declared=ORDER)
    trace.emit(2500, "order", order(30), "main", "sell", declared=ORDER, tid=7)
    trace.emit(3000, "order", order(1), declared=ORDER)
    trace.emit(3000, "refund", b"", "main")
    for at_ms, (kind, thrower) in enumerate(
        [("Late", "buy"), ("Late", "buy"), ("Late", "sell"), ("Odd", "buy")]
    ):
        trace.runtime(4000 + at_ms, THROW, exception(kind), "main", thrower)
    return trace.save(Path("shop.nettrace"))


@pytest.mark.parametrize("name", ["order", "Shop/order"])
def test_events_are_counted_by_stack(tracectl, shop, name):
    assert stacks(tracectl, shop, "--event", name) == {"main;buy": 2, "main;sell": 1, "[no stack]": 1}


def test_field_is_summed_in_place_of_the_count(tracectl, shop):
    weighted = (shop, "--event=order", "--weight=size")
    report = tracectl.json("report", *weighted)

    assert stacks(tracectl, *weighted) == {"main;buy": 12, "main;sell": 30, "[no stack]": 1}
    assert (report["samples"], report["total"], report["weight"]) == (4, 43, "size")
    assert (report["unit"], report["time"], report["warnings"]) == ("order.size", None, [])
    assert tracectl.json("report", shop, "--event=order", "--weight=price.net")["total"] == 120


@pytest.mark.parametrize(
    ("flag", "total"), [("--tid=7", 30), ("--focus=buy", 12), ("--since=+1.5s", 38), ("--until=+2s", 5)]
)
def test_selection_narrows_the_sum(tracectl, shop, flag, total):
    for verb in ("report", "timeline"):
        assert tracectl.json(verb, shop, "--event=order", "--weight=size", flag)["total"] == total


def test_timeline_has_each_event_in_its_step(tracectl, shop):
    buckets = tracectl.json("timeline", shop, "--event=order", "--step=1s")["buckets"]
    assert [bucket["value"] for bucket in buckets] == [0, 1, 2, 1, 0, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("name", ["exceptions", "Exception/Start"])
def test_exceptions_have_their_type_as_the_leaf(tracectl, shop, name):
    assert stacks(tracectl, shop, "--event", name) == {
        "main;buy;Late": 2,
        "main;sell;Late": 1,
        "main;buy;Odd": 1,
    }


def test_report_shows_who_threw_each_type(tracectl, shop):
    rows = tracectl.json("report", shop, "--event=exceptions")["sites"]["rows"]

    assert {(row["name"], row["in"]): row["value"] for row in rows} == {
        ("app!buy", "Late"): 2,
        ("app!sell", "Late"): 1,
        ("app!buy", "Odd"): 1,
    }
    assert "app!buy: Late" in tracectl("report", shop, "--event=exceptions").stdout


@pytest.mark.parametrize("flags", [("--event=exceptions",), ("--event=order", "--weight=size")])
@pytest.mark.parametrize("name", ["again.nettrace", "again.pb.gz", "again.speedscope.json"])
def test_output_is_read_back_with_the_same_flags(tracectl, shop, flags, name):
    tracectl("convert", shop, *flags, "-o", name)
    assert stacks(tracectl, name, *flags) == stacks(tracectl, shop, *flags)


def test_each_choice_can_be_given(tracectl, shop):
    choices = tracectl.json("report", shop)["choices"]

    assert choices["events"] == ["exceptions", "order", "refund"]
    assert [row["field"] for row in choices["weights"] if row["event"] == "order"] == ["size", "price.net"]
    for row in choices["weights"]:
        assert row["unit"] == "count"
        assert (
            tracectl.json("report", shop, "--event", row["event"], "--weight", row["field"])["samples"] == 4
        )


def test_what_is_unknown_is_refused_with_what_there_is(tracectl, shop):
    assert "one of exceptions, order, refund." in refusal(tracectl, shop, "--event=oder")
    assert "--dotnet contention" in refusal(tracectl, shop, "--event=contention")
    assert "not in this window" in refusal(tracectl, shop, "--event=order", "--since=+5s")
    assert "Leave out --time" in refusal(tracectl, shop, "--event=order", "--time=wall")
    assert "warning" not in refusal(tracectl, shop, "--event=order", "--weight=item")
    assert "nor any other" in refusal(tracectl, shop, "--event=refund", "--weight=size")
    for field in ("sise", "item", "price", "size.net", ""):
        assert "one of size, price.net." in refusal(tracectl, shop, "--event=order", "--weight", field)


def test_name_of_several_providers_needs_its_provider(tracectl):
    trace = EventTrace()
    trace.emit(1, "done", b"", "main")
    for at_ms in (2, 3):
        trace.emit(at_ms, "done", b"", "main", provider="Bank")
    path = trace.save(Path("in.nettrace"))

    assert "Shop/done or Bank/done" in refusal(tracectl, path, "--event=done")
    assert tracectl.json("report", path, "--event=Bank/done")["total"] == 2


@pytest.mark.parametrize("name", ["cpu", "growth", "exceptions", "bytes"])
def test_event_does_not_take_a_name_that_means_something_else(tracectl, name):
    trace = EventTrace()
    trace.calls(1, "main")
    trace.emit(2, name, b"", "emit")
    path = trace.save(Path("in.nettrace"))

    assert "emit" not in tracectl("report", path, "--event", name, expect=None).stdout
    assert tracectl.json("report", path)["choices"]["events"] == [f"Shop/{name}"]
    assert stacks(tracectl, path, "--event", f"Shop/{name}") == {"emit": 1}


def test_each_kind_of_number_is_a_weight_wherever_it_lies(tracectl):
    cases = payloads._CASES
    trace = EventTrace()
    declared = fields(*((name, case.kind) for name, case in cases.items()), ("last", U32))
    trace.emit(1, "all", b"".join(case.data for case in cases.values()) + b"\x09\0\0\0", declared=declared)
    path = trace.save(Path("in.nettrace"))
    expected = {"bool32": 1, "u8": 255, "u16": 65535, "u32": 2**32 - 1, "object.inner.x": 7, "last": 9}

    for field, total in expected.items():
        assert tracectl.json("report", path, "--event=all", "--weight", field)["total"] == total
    for field in ("i8", "i16", "i32", "i64", "varint", "decimal", "infinity"):
        assert "is negative" in warnings_of(tracectl, path, "--event=all", "--weight", field)


@pytest.mark.parametrize(
    ("kind", "good", "bad", "said"),
    [
        (I64, struct.pack("<q", 5), struct.pack("<q", -3), "is negative"),
        (U64, struct.pack("<Q", 5), b"\xff" * 8, "is 2^53 or more"),
        (U32, struct.pack("<I", 5), b"\1", "is missing, or no number,"),
        (DOUBLE, struct.pack("<d", 5), struct.pack("<d", float("nan")), "is missing, or no number,"),
    ],
)
def test_value_that_is_no_amount_counts_as_0_with_a_warning(tracectl, kind, good, bad, said):
    flags = values(kind, bad, good, good)

    assert tracectl.json("report", *flags)["total"] == 10
    assert f"n {said} in 1 of 3 events" in warnings_of(tracectl, *flags)
    assert warnings_of(tracectl, *flags, "--since=+1ms") == ""


def test_fractions_add_up(tracectl):
    flags = values(DOUBLE, *[struct.pack("<d", 0.25)] * 40)

    assert tracectl.json("report", *flags)["total"] == 10
    assert "has fractions" in warnings_of(tracectl, *flags)


@pytest.mark.parametrize("count", [2, 1100])
def test_sum_that_no_reader_could_hold_is_refused(tracectl, count):
    assert "more than 2^53" in refusal(tracectl, *values(U64, *[struct.pack("<Q", 2**52 + 1)] * count))


def test_sum_of_0_is_a_result_but_no_picture(tracectl):
    flags = values(U32, bytes(4))

    for verb in (("report",), ("report", "--flame"), ("report", "--tree"), ("timeline",)):
        assert "nan" not in tracectl(*verb, *flags).stdout
    assert "weigh nothing" in tracectl("convert", *flags, "-o", "out.svg", expect=1).stderr
    for name in ("out.pb.gz", "out.nettrace"):
        assert tracectl.json("convert", *flags, "-o", name)["total"] == 0


def test_layouts_of_one_name_are_summed_together(tracectl):
    first, second = EventTrace(0, 10), EventTrace(10, 20)
    first.emit(1, "order", order(5), "main", declared=ORDER)
    second.emit(10_001, "order", struct.pack("<Q", 6), "main", declared=fields(("size", U64)))
    assert stacks(tracectl, store_of(first, second), "--event=order", "--weight=size") == {"main": 11}


@pytest.mark.parametrize(("reason", "records"), [("flood", 9), ("stream-cut", 0), ("not-enabled", 0)])
def test_lost_events_are_warned_of(tracectl, reason, records):
    trace = EventTrace()
    trace.emit(1, "order", b"", "main")
    trace.lose_records(2, reason, records)
    assert f"({reason})" in warnings_of(tracectl, trace.save(Path("in.nettrace")), "--event=order")


@pytest.fixture
def fights():
    """Five chunks, so that they are decoded ahead. One wait lasts from 8 s to 23 s."""
    chunks = [EventTrace(start_s, start_s + 10) for start_s in range(0, 50, 10)]
    chunks[0].runtime(1000, CONTEND, bytes(3), "main", "brief", tid=2)
    chunks[0].runtime(1001, CONTEND, bytes(3), "main", "old", tid=3)
    chunks[0].runtime(1005, CONTENDED, waited(4.5 * MS), tid=2)
    chunks[0].runtime(1008, CONTENDED, bytes(3), tid=3)
    chunks[0].runtime(8000, CONTEND, bytes(3), "main", "long", tid=2)
    chunks[2].runtime(23_000, CONTENDED, waited(15 * SECOND), tid=2, thread="renamed")
    return store_of(*chunks)


@pytest.mark.parametrize(
    "flags", [("--event=contention",), ("--event=Contention/Stop", "--weight=DurationNs")]
)
def test_contention_has_the_stack_of_its_start_and_the_time_of_its_end(tracectl, fights, flags):
    expected = {"main;brief": 4.5 * MS, "main;old": 7 * MS, "main;long": 15 * SECOND}
    report = tracectl.json("report", fights, *flags)

    assert stacks(tracectl, fights, *flags) == expected
    assert (report["unit"], report["time"], report["warnings"]) == ("nanoseconds", None, [])
    tracectl("convert", fights, *flags, "-o", "out.pb.gz")
    assert pprof.read(Path("out.pb.gz")).value_types.endswith("/nanoseconds")


@pytest.mark.parametrize("name", ["Contention/Start", "Contention/Stop"])
def test_contention_is_counted_by_its_full_names(tracectl, fights, name):
    assert stacks(tracectl, fights, "--event", name) == {"main;brief": 1, "main;old": 1, "main;long": 1}


@pytest.mark.parametrize(("since", "until", "seconds"), [(5, 9, 1), (12, 15, 3), (21, 30, 2)])
def test_window_has_its_part_of_a_wait(tracectl, fights, since, until, seconds):
    found = stacks(tracectl, fights, "--event=contention", f"--since=+{since}s", f"--until=+{until}s")
    assert found == {"main;long": pytest.approx(seconds * SECOND, abs=1)}


@pytest.mark.parametrize("flags", [(), ("--focus=long",)])
def test_wait_fills_its_time_on_the_timeline(tracectl, fights, flags):
    buckets = tracectl.json("timeline", fights, "--event=contention", "--step=10s", *flags)["buckets"]
    assert [round(bucket["value"] / SECOND) for bucket in buckets] == [2, 10, 3, 0, 0]


def test_wait_never_gets_the_stack_of_another(tracectl):
    trace = EventTrace()
    trace.runtime(1, CONTEND, bytes(3), "lost_its_end")
    trace.runtime(2, CONTEND, bytes(3), "still_waits", tid=2)
    trace.runtime(5000, CONTENDED, waited(3 * MS))
    flags = (trace.save(Path("in.nettrace")), "--event=contention")

    assert stacks(tracectl, *flags) == {"[no stack]": 3 * MS}
    assert "1 wait began and had no end" in warnings_of(tracectl, *flags)
    assert warnings_of(tracectl, *flags, f"--tid={PID}") == ""


def test_runtimes_own_trace_is_named_by_its_rundown(tracectl):
    trace = RuntimeTrace()
    trace.sample(1, 0x1010)
    for at_ms in (2, 3):
        trace.event(at_ms, THROW, exception("Late"), stack=[0x1010, 0x2010])
    trace.event(4, THROW, exception(""))
    trace.event(5, CONTEND, bytes(3), stack=[0x1010], tid=2)
    trace.event(9, CONTENDED, waited(3 * MS), stack=[0x2010], tid=2)
    trace.event(10, ("Shop", 7))
    trace.rundown(20, {0x1000: "Main", 0x2000: "Work"})
    Path("in.nettrace").write_bytes(trace.finished())
    main, work = "Shop!App.Main(int32)", "Shop!App.Work(int32)"

    assert stacks(tracectl, "in.nettrace", "--event=exceptions") == {
        f"{main};{work};Late": 2,
        "[no stack];[unknown type]": 1,
    }
    assert stacks(tracectl, "in.nettrace", "--event=contention") == {main: 3 * MS}
    assert warnings_of(tracectl, "in.nettrace", "--event=exceptions") == ""
    choices = tracectl.json("report", "in.nettrace")["choices"]
    assert choices["events"] == ["exceptions", "contention", "EventID(7)", "Contention/Start"]
    assert {
        "event": "contention",
        "field": "DurationNs",
        "unit": "nanoseconds",
        "isDefault": True,
    } in choices["weights"]


def test_another_recorders_trace_of_a_machine_is_summed_too(tracectl):
    trace = EventTrace(is_foreign=True)
    trace.runtime(1, THROW, exception("Late"), "main")
    assert stacks(tracectl, trace.save(Path("in.nettrace")), "--event=exceptions") == {"main;Late": 1}


@pytest.mark.parametrize("details", ["ptr=(nil) bytes_req={} gfp=GFP_KERNEL", "bytes_req: {:#x}, buf: abc"])
def test_field_of_a_perf_tracepoint_is_summed(tracectl, details):
    records = [
        ("kmem:kmalloc", 16, "a"),
        ("kmem:kfree", 99, "a"),
        ("kmem:kmalloc", 32, "a"),
        ("kmem:kmalloc", 5, "b"),
    ]
    Path("perf.txt").write_text(
        "".join(
            f"app 7 [000] 5.{i}00000: {event}: {details.format(size)}\n\t1{i} {function} (/bin/app)\n\n"
            for i, (event, size, function) in enumerate(records)
        )
    )

    for name in ("kmem:kmalloc", "perf/kmem:kmalloc"):
        assert stacks(tracectl, "perf.txt", "--event", name) == {"a": 2, "b": 1}
        assert stacks(tracectl, "perf.txt", "--event", name, "--weight=bytes_req") == {"a": 48, "b": 5}
    assert "one of bytes_req." in refusal(tracectl, "perf.txt", "--event=kmem:kmalloc", "--weight=size")
    assert "kmem:kfree" in refusal(tracectl, "perf.txt", "--event=kmalloc", "--weight=bytes_req")


def throwing(name, **counts):
    trace = EventTrace()
    trace.calls(0, "main")
    for kind, count in counts.items():
        for _ in range(count):
            trace.runtime(1, THROW, exception(kind), "main")
    return trace.save(Path(name))


def changed(tracectl, *arguments):
    result = json.loads(tracectl("diff", *arguments, "--json").stdout)
    return [(row["name"], row["baseSamples"], row["samples"]) for row in result["functions"]]


def test_diff_tells_a_change_of_counts_from_chance(tracectl):
    base, now = throwing("base", Steady=100, Grown=20), throwing("now", Steady=110, Grown=200)
    assert changed(tracectl, now, "--base", base, "--event=exceptions") == [("Grown", 20, 200)]


def test_diff_shows_exceptions_that_began_or_ended(tracectl):
    calm, troubled = throwing("calm"), throwing("troubled", New=60)

    assert changed(tracectl, troubled, "--base", calm, "--event=exceptions") == [("New", 0, 60)]
    assert changed(tracectl, calm, "--base", troubled, "--event=exceptions") == [("New", 60, 0)]
    assert (
        "counts as 0"
        in tracectl("diff", troubled, "--base", calm, "--event=exceptions", "-o", "d.svg").stderr
    )
    assert "one of exceptions" in tracectl("diff", calm, "--base", troubled, "--event=x", expect=1).stderr


def test_diff_shows_a_single_long_wait(tracectl):
    for name, waits_ms in (("base", [1] * 50), ("now", [1] * 50 + [3000])):
        trace = EventTrace()
        for index, wait_ms in enumerate(waits_ms):
            trace.runtime(10 * index, CONTEND, bytes(3), "main")
            trace.runtime(10 * index + wait_ms, CONTENDED, waited(wait_ms * MS))
        trace.save(Path(name))
    assert changed(tracectl, "now", "--base=base", "--event=contention") == [("app!main", 50, 51)]


def chunk_of_choices(start_s, choices, has_events):
    chunk = EventTrace(start_s, start_s + 10, **({"events": choices} if choices else {}))
    chunk.calls(1, "main")
    if has_events:
        chunk.runtime(start_s * 1000 + 5000, THROW, exception("Oops"), "main")
        chunk.emit(start_s * 1000 + 5000, "done", b"", "main", provider="user_events")
        chunk.emit(start_s * 1000 + 5000, "order", b"", "main")
    return chunk


@pytest.mark.parametrize(
    ("event", "earlier", "lacks"),
    [
        ("exceptions", "none", True),
        ("exceptions", "", False),
        ("exceptions", f"user:x dotnet:{RUNTIME}/80", False),
        ("Exception/Start", f"dotnet:{RUNTIME}/81 dotnet:{RUNTIME}/8", True),
        ("exceptions", f"dotnet:{RUNTIME}:8001", False),
        ("exceptions", f"dotnet:{RUNTIME}:1", True),
        ("done", "user:other user:do*", False),
        ("done", "user:other", True),
        ("order", "user:Shop_L4K1", False),
        ("order", "dotnet:shop:1", False),
        ("order", "user:order dotnet:Shopping:1", True),
        ("order", "user:*_L4K1", False),
    ],
)
def test_time_in_which_the_event_was_not_recorded_is_told_of(tracectl, event, earlier, lacks):
    store = store_of(chunk_of_choices(0, earlier, False), chunk_of_choices(10, "user:*_L4K1", True))
    assert (
        f"holds no {event} for 10s of the window" in warnings_of(tracectl, store, "--event", event)
    ) == lacks


def test_timeline_and_diff_tell_of_that_time_too(tracectl):
    store = store_of(chunk_of_choices(0, "none", False), chunk_of_choices(10, f"dotnet:{RUNTIME}/80", True))
    first = min(Path(store).iterdir())
    Path("before").mkdir()
    assert "holds no exceptions for 10s" in tracectl("timeline", store, "--event=exceptions").stderr
    first.rename(Path("before", first.name))
    assert "not being recorded then" not in tracectl("report", store, "--event=exceptions").stderr
    refusal = tracectl("diff", "--base=before", store, "--event=exceptions", expect=1).stderr
    assert "holds no exceptions for 10s" in refusal


def test_time_in_which_the_event_was_not_recorded_is_a_gap_and_lowers_no_rate(tracectl):
    choices = f"dotnet:{RUNTIME}/80"
    store = store_of(
        chunk_of_choices(0, "none", False),
        chunk_of_choices(10, choices, True),
        chunk_of_choices(20, choices, False),
        chunk_of_choices(30, choices, True),
    )
    chart = tracectl.json("timeline", store, "--event=exceptions", "--step=10s")
    change = tracectl.json("diff", store, "--event=exceptions", "--since=+30s", "--base-since=+0s")

    assert [bucket["heldNs"] // MS for bucket in chart["buckets"]] == [0, 10_000, 10_000, 10_000]
    assert change["base"]["heldNs"] == 20_000 * MS
