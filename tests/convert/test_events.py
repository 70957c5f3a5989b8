"""tracectl events: payloads, names and selection."""

import json
import struct
import zipfile
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pytest

from convert import payloads as p
from convert.payloads import EventTrace, counted, fields, located, wstr
from convert.traces import PID, uleb
from harness import samples, traceevent
from harness.commands import Argument, Tracectl

RUNTIME = "Microsoft-Windows-DotNETRuntime"
SHORT = "the payload does not fit its fields"
# TraceEvent moves these out of MethodFlags.
TIER_BITS = 0x380
# TraceEvent turns these masks into the number of a bit.
BIT_NUMBERS = {"CompactMechanisms", "ExpandMechanisms"}
# Where our name is not TraceEvent's; docs/events.md says why.
OUR_NAMES = {
    f"{RUNTIME}/EventID(200)": f"{RUNTIME}/GC/IncreaseMemoryPressure",
    f"{RUNTIME}/EventID(201)": f"{RUNTIME}/GC/DecreaseMemoryPressure",
    "TestEventSource0/TestEvent3/24": "TestEventSource0/TestEvent3",
}


def listed(tracectl: Tracectl, source: EventTrace | Path, *flags: Argument) -> list[Any]:
    path = source.save(Path("trace")) if isinstance(source, EventTrace) else source
    lines = tracectl("events", "--json", path, *flags).stdout_bytes.splitlines()
    return [json.loads(line.decode(), parse_constant=pytest.fail) for line in lines]


def test_every_type_gives_the_value_that_was_written(tracectl: Tracectl) -> None:
    field_list, payload, values = p.every_type()
    trace = EventTrace()
    trace.now_ms = 1500.000001
    assert listed(tracectl, trace.declared("Order", field_list, payload, event_id=7)) == [
        {
            "time": "2026-01-01T00:00:01.500000001Z",
            "provider": "Shop",
            "name": "Order",
            "id": 7,
            "pid": PID,
            "tid": PID,
            "fields": values,
        }
    ]


def test_traceevent_reads_the_same_values_of_every_type(tracectl: Tracectl) -> None:
    field_list, payload, _ = p.every_type()
    path = EventTrace().declared("Order", field_list, payload).save(Path("trace.nettrace"))
    [theirs], [ours] = traceevent.events("declared", 1, path), listed(tracectl, path)

    # TraceEvent has no value for a Decimal, and takes each UTF-8 code unit for a character.
    expected = theirs["fields"] | {"decimal": ours["fields"]["decimal"]}
    for name in ("array8", "rel8", "data8"):
        expected[name] = expected[name].encode("latin-1").decode()
    assert ours["fields"] == expected


def test_a_payload_cut_anywhere_gives_its_whole_fields_and_says_so(tracectl: Tracectl) -> None:
    field_list, payload, values = p.every_type()
    cuts = [payload[:size] for size in range(len(payload))]
    *events, last = listed(tracectl, EventTrace().declared("Order", field_list, *cuts, payload))

    assert last["fields"] == values
    for cut, event in zip(cuts, events, strict=True):
        assert (event["problem"], event.get("payload", "")) == (SHORT, cut.hex())
        assert list(event["fields"].items())[:-1] == list(values.items())[: len(event["fields"])][:-1]
    assert events[6]["fields"] == {"bool32": True, "bool8": False, "i8": -128}
    assert list(events[-1]["fields"]) == list(values)[:-1]


def test_extreme_numbers_are_printed_exactly(tracectl: Tracectl) -> None:
    field_list = fields(("d", p.DECIMAL), ("v", p.VARINT), ("f", p.DOUBLE), ("t", p.TIME))
    payload = struct.pack("<I", 28 << 16) + b"\xff" * 12 + uleb(2**64 - 1) + struct.pack("<dQ", 1e308, 0)
    path = EventTrace().declared("Edge", field_list, payload).save(Path("trace"))
    assert tracectl("events", path).stdout == (
        f"2026-01-01T00:00:00.000000000Z {PID}/{PID} Shop/Edge d=7.9228162514264337593543950335 "
        f'v={-(2**63)} f=1e+308 t="1601-01-01T00:00:00.0000000Z"\n'
    )


@pytest.mark.parametrize(
    ("kind", "data", "problem"),
    [
        (b"\x63", b"\0", "a field's type is unknown or damaged"),
        (p.FIXED + p.U8, b"\0", "a field's type is unknown or damaged"),
        (p.OBJECT + b"\xff\xff", b"\0", "a field's type is unknown or damaged"),
        (p.ARRAY * 5000 + p.U8, b"\1\0" * 5000, "the fields are nested too deeply"),
        (p.fixed(p.fixed(p.fixed(p.OBJECT + fields(), 65535), 65535), 65535), b"", "the fields are too long"),
        (p.DATA_LOC + p.OBJECT + fields(), located(0, 1), "the fields are too long"),
        (p.DATA_LOC + p.UTF8, located(4, 2), SHORT),
        (p.REL_LOC + p.U8, located(65535, 0), SHORT),
        (p.VARUINT, b"\xff" * 11, SHORT),
    ],
    ids=range(9),
)
def test_a_bad_field_spoils_only_the_rest_of_its_event(
    tracectl: Tracectl, kind: bytes, data: bytes, problem: str
) -> None:
    trace = EventTrace().declared("Bad", fields(("first", p.U8), ("bad", kind)), b"\x09" + data)
    bad, good = listed(tracectl, trace.declared("Good", fields(("n", p.U8)), b"\1", event_id=2))
    assert bad["fields"]["first"] == 9
    assert bad["problem"].startswith(problem)
    assert len(json.dumps(bad)) < 200_000
    assert good["fields"] == {"n": 1}


def test_bytes_that_no_field_covers_are_shown_in_hex(tracectl: Tracectl) -> None:
    trace = EventTrace().declared("", fields(), b"\xca\xfe")
    unknown, longer = listed(tracectl, trace.declared("More", fields(("n", p.U8)), b"\1\xab", event_id=2))
    assert (unknown["name"], unknown["fields"], unknown["payload"]) == ("EventID(1)", {}, "cafe")
    assert (longer["fields"], longer["excess"]) == ({"n": 1}, "ab")
    assert [line.split(" ", 2)[2] for line in tracectl("events", "trace").stdout.splitlines()] == [
        "Shop/EventID(1) (payload cafe)",
        "Shop/More n=1 (excess ab)",
    ]


def test_fields_with_one_name_all_reach_json(tracectl: Tracectl) -> None:
    trace = EventTrace().declared("Twice", fields(("a", p.U8), ("a", p.U8), ("a#2", p.U8)), b"\1\2\3")
    assert listed(tracectl, trace)[0]["fields"] == {"a": 1, "a#2": 2, "a#2#3": 3}


def test_hostile_text_stays_text_in_json_and_in_a_terminal(tracectl: Tracectl) -> None:
    evil = '"\\;\n\x1b[2J\x7f\x9b'
    raw = evil.encode() + b"\0\xff"
    field_list = fields((evil + "\udcff", p.ARRAY + p.UTF8), ("wide", p.ARRAY + p.UTF16))
    payload = counted(len(raw), raw) + counted(3, p.utf16("\ud800\0x"))
    [event] = listed(tracectl, EventTrace().declared(evil, field_list, payload, provider=evil))

    assert (event["provider"], event["name"]) == (evil, evil)
    assert event["fields"] == {evil + "\ufffd": evil + "\0\ufffd", "wide": "\ufffd\0x"}
    assert tracectl("events", "trace").stdout.removesuffix("\n").isprintable()
    assert tracectl("events", "trace", "--json").stdout.removesuffix("\n").isprintable()
    assert tracectl("events", "trace", "--name", "x", expect=1).stderr.removesuffix("\n").isprintable()


def test_runtime_events_get_a_name_and_the_fields_of_their_version(tracectl: Tracectl) -> None:
    old = struct.pack("<IIH", 100, 1, 9)
    new = old + struct.pack("<QQ", 100, 0xABC) + wstr("Order") + struct.pack("<I", 3)
    trace = EventTrace().declared("", fields(), old, new, new[:-1], provider=RUNTIME, event_id=10)
    trace.declared("", fields(), struct.pack("<IIH3Q", 0, 1, 9, 16, 32, 8), provider=RUNTIME, event_id=22)
    first, second, cut, moved = listed(tracectl, trace)

    assert first["name"] == "GC/AllocationTick"
    assert first["fields"] == {"AllocationAmount": 100, "AllocationKind": 1, "ClrInstanceID": 9}
    more = {"AllocationAmount64": 100, "TypeID": 0xABC, "TypeName": "Order", "HeapIndex": 3}
    assert second["fields"] == first["fields"] | more
    assert [event.get("problem") for event in (first, second, cut)] == [None, None, SHORT]
    assert moved["fields"]["Values"] == [{"OldRangeBase": 16, "NewRangeBase": 32, "RangeLength": 8}]
    assert ' TypeID=0xabc TypeName="Order" ' in tracectl("events", "trace").stdout


def test_pointers_have_the_size_that_the_trace_gives(tracectl: Tracectl) -> None:
    trace = EventTrace()
    # After the stream's header, the block's, the date, the ticks and the frequency.
    struct.pack_into("<i", trace.data, 20 + 4 + 16 + 8 + 8, 4)
    trace.declared("", fields(), struct.pack("<IH", 0xABC, 9), provider=RUNTIME, event_id=61)
    assert listed(tracectl, trace)[0]["fields"] == {"WorkID": 0xABC, "ClrInstanceID": 9}


def test_universal_system_is_decoded_whatever_it_declares(tracectl: Tracectl) -> None:
    payload = uleb(7) + counted(3, b"app") + counted(0, b"")
    trace = EventTrace().declared(
        "ExistingProcess", fields(("Name", p.U8)), payload, provider="Universal.System", event_id=0
    )
    assert listed(tracectl, trace)[0]["fields"] == {"NamespaceId": 7, "Name": "app", "NamespaceName": ""}


@pytest.fixture
def shop() -> EventTrace:
    """Second N has the event with id N."""
    trace = EventTrace()
    rows = [("Order", 1, 7), ("Order", 2, 7), ("PayStart", 1, 8), ("Refund", 0, 8)]
    for second, (name, opcode, pid) in enumerate(rows, 1):
        trace.now_ms = second * 1000
        trace.declared(name, fields(), b"", event_id=second, opcode=opcode, pid=pid)
    return trace


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["--name", "Order/*"], ["Order/Start", "Order/Stop"]),
        (["--name", "Shop/Refund", "--name", "Pay*"], ["PayStart", "Refund"]),
        (["--since", "+2s", "--until", "+4s"], ["Order/Stop", "PayStart"]),
        (["--last", "6.5s"], ["Refund"]),
        (["--pid", "8", "--name", "*Start"], ["PayStart"]),
        (["--tid", "7"], ["Order/Start", "Order/Stop"]),
    ],
)
def test_selection_and_names_narrow_each_other(
    tracectl: Tracectl, shop: EventTrace, flags: list[str], names: list[str]
) -> None:
    assert [event["name"] for event in listed(tracectl, shop, *flags)] == names


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (
            ["--pid", "8", "--name", "Order*"],
            'no events are named "Order*"; the selection has PayStart, Refund.',
        ),
        (["--pid", "9"], "no events of the selected processes"),
        (["--since", "+5s"], "no events since"),
    ],
)
def test_an_empty_selection_says_what_there_is(
    tracectl: Tracectl, shop: EventTrace, flags: list[str], words: str
) -> None:
    result = tracectl("events", "-", *flags, stdin=shop.finished(), expect=1)
    assert words in result.stderr
    assert "sample" not in result.stderr
    assert result.stdout == ""


def test_the_events_before_damage_are_printed_and_the_run_fails(tracectl: Tracectl, shop: EventTrace) -> None:
    damaged = bytes(shop.data) + struct.pack("<I", 3 | 2 << 24) + b"\xff" * 3 + bytes(4)
    result = tracectl("events", "-", stdin=damaged, expect=1)
    assert result.stdout.splitlines()[0].endswith(" 7/7 Shop/Order/Start")
    assert "damaged" in result.stderr


def unpacked(name: str) -> Path:
    member = samples.EXPECTED[name].get("member")
    if not member:
        return samples.FOLDER / name
    with zipfile.ZipFile(samples.FOLDER / name) as archive:
        return Path(archive.extract(member))


@pytest.mark.samples
@pytest.mark.parametrize("name", samples.having("events_by_id"))
def test_runtime_sample_has_the_events_that_traceevent_finds(tracectl: Tracectl, name: str) -> None:
    expected, path = samples.EXPECTED[name], unpacked(name)
    events = listed(tracectl, path)

    assert len(events) == expected["event_count"]
    assert Counter(f"{event['provider']}/{event['id']}" for event in events) == expected["events_by_id"]
    assert Counter(f"{event['provider']}/{event['name']}" for event in events) == {
        OUR_NAMES.get(key, key): count for key, count in expected["events_by_name"].items()
    }
    assert [event for event in events if event.keys() & {"problem", "payload", "excess"}][:1] == []


@pytest.mark.samples
@pytest.mark.parametrize("name", samples.having("events_by_name", "perf-script"))
def test_perf_sample_has_its_events(tracectl: Tracectl, name: str) -> None:
    events = listed(tracectl, samples.FOLDER / name)
    assert Counter(event["name"] for event in events) == samples.EXPECTED[name]["events_by_name"]


@pytest.mark.samples
@pytest.mark.parametrize(
    ("layouts", "name"),
    [
        ("declared", "eventpipe-dotnetcore5.0-win-x64-arraytypes.nettrace.zip"),
        ("declared", "eventpipe-dotnetcore2.1-linux-x64-tracelogging.netperf.zip"),
        ("runtime", "eventpipe-dotnetcore3.0-win-x64-objver4.nettrace.zip"),
        ("runtime", "eventpipe-dotnetcore6.0-win-x64-executioncheckpoints.nettrace.zip"),
        ("runtime", "only_managed_samples.nettrace.zip"),
    ],
)
def test_sample_has_the_values_that_traceevent_decodes(tracectl: Tracectl, layouts: Any, name: str) -> None:
    path, ours = unpacked(name), defaultdict(list)
    for event in reversed(listed(tracectl, path)):
        ours[event["provider"], event["id"], event["tid"]].append(event["fields"])

    theirs = [event for event in traceevent.events(layouts, 20, path) if event["fields"]]
    assert theirs
    for event in theirs:
        found, expected = ours[event["provider"], event["id"], event["tid"]].pop(), event["fields"]
        if layouts == "runtime":
            # TraceEvent leaves out some fields, derives others, and reads 32 bits as signed.
            shared = (found.keys() & expected.keys()) - BIT_NUMBERS
            assert shared, event
            found, expected = ({key: alike(key, side[key]) for key in shared} for side in (found, expected))
        assert found == expected.get("", expected), event


def alike(key: str, value: Any) -> Any:
    if key == "MethodFlags":
        return value & ~TIER_BITS
    return value % 2**32 if isinstance(value, int) and value < 0 else value
