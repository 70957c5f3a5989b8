"""The traces that the .NET runtime writes, made here event by event."""

import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from convert.runtime_traces import PID, SAMPLE_PROFILER, RuntimeTrace, reusing_trace, shop_trace
from convert.traces import MS, zstd
from harness.commands import Tracectl
from harness.jit_files import RUNTIME


def frame(name: str, module: str = "Shop") -> str:
    return f"{module}!App.{name}(int32)"


def milliseconds(tracectl: Tracectl, trace: bytes, *flags: str) -> dict[tuple[str, ...], float]:
    """By stack, without the process."""
    stacks = tracectl.folded("convert", "-", *flags, stdin=trace).stacks
    return {stack[1:]: weight / MS for stack, weight in stacks.items() if weight}


def messages(tracectl: Tracectl, trace: bytes, expect: int = 0) -> str:
    return tracectl("report", "-", stdin=trace, expect=expect).stderr


def test_a_sample_weighs_the_time_until_its_threads_next(tracectl: Tracectl) -> None:
    trace = RuntimeTrace()
    trace.sample(1, 0x1000)
    trace.sample(2, 0x2000, tid=2, managed=False)
    trace.sample(4, 0x1000, managed=False)
    trace.sample(9, 0x3000)
    trace.sample(13, 0x3000, tid=2)
    trace.rundown(20, {0x1000: "One", 0x2000: "Two", 0x3000: "Last"})

    assert milliseconds(tracectl, trace.finished()) == {
        (frame("One"), "CPU_TIME"): 3,
        (frame("One"), "UNMANAGED_CODE_TIME"): 5,
        (frame("Two"), "UNMANAGED_CODE_TIME"): 11,
    }
    assert milliseconds(tracectl, trace.finished(), "--tid", "2").keys() == {
        (frame("Two"), "UNMANAGED_CODE_TIME")
    }
    report = tracectl.json("report", "-", "--pid", PID, stdin=trace.finished())
    assert (report["samples"], report["totalNs"]) == (5, 19 * MS)


def test_a_whole_trace_warns_only_that_it_is_not_cpu_time(tracectl: Tracectl) -> None:
    [warning] = tracectl.json("report", "-", stdin=shop_trace().finished())["warnings"]
    assert "not CPU time" in warning


def test_a_method_ends_before_its_last_address(tracectl: Tracectl) -> None:
    trace = RuntimeTrace()
    trace.sample(1, 0xFFF, 0x1000, 0x10FF, 0x1100, 2**64 - 1)
    trace.sample(2)
    trace.rundown(3, {0x1000: "Main"})
    assert list(milliseconds(tracectl, trace.finished())) == [
        ("?!?", frame("Main"), frame("Main"), "?!?", "?!?", "CPU_TIME")
    ]


REUSED = {
    (frame("Old"), "CPU_TIME"): 10,
    ("?!?", "CPU_TIME"): 20,
    (frame("Middle"), "CPU_TIME"): 40,
    (frame("New"), "CPU_TIME"): 80,
    (frame("Newest"), "CPU_TIME"): 160,
}


def test_a_reused_range_names_the_method_of_the_samples_time(tracectl: Tracectl) -> None:
    assert milliseconds(tracectl, reusing_trace().finished()) == REUSED


def test_an_export_keeps_reused_ranges_apart(tracectl: Tracectl, tmp_path: Path) -> None:
    tracectl("convert", "-", "-o", tmp_path / "export.nettrace", stdin=reusing_trace().finished())
    assert milliseconds(tracectl, (tmp_path / "export.nettrace").read_bytes()) == REUSED


def test_an_unloaded_method_names_no_later_sample(tracectl: Tracectl) -> None:
    trace = RuntimeTrace()
    trace.load(1, 0x1000, "Gone", module=7)
    for at_ms in (2, 4, 9):
        trace.sample(at_ms, 0x1000)
    trace.unload(3, 0x1000, "Gone", module=7)
    assert milliseconds(tracectl, trace.finished()) == {
        (frame("Gone", "ManagedModule"), "CPU_TIME"): 2,
        ("?!?", "CPU_TIME"): 5,
    }


def test_a_dynamic_methods_name_holds_no_address(tracectl: Tracectl) -> None:
    trace = RuntimeTrace()
    trace.load(1, 0x1000, "Run", arguments="pMT: 0x7f12ab34cd00,int32")
    for at_ms in (2, 4):
        trace.sample(at_ms, 0x1000)
    assert milliseconds(tracectl, trace.finished()) == {("ManagedModule!App.Run(?,int32)", "CPU_TIME"): 2}


def test_a_reused_module_id_names_the_module_of_the_methods_time(tracectl: Tracectl) -> None:
    trace = RuntimeTrace()
    for at_ms, path in ((10, "/First.dll"), (20, "/Second.dll")):
        trace.module(at_ms, path)
        trace.load(at_ms + 1, 0x1000, "Run")
        trace.sample(at_ms + 2, 0x1000)
    trace.sample(25)
    assert milliseconds(tracectl, trace.finished()) == {
        (frame("Run", "First"), "CPU_TIME"): 10,
        (frame("Run", "Second"), "CPU_TIME"): 3,
    }


@pytest.mark.parametrize("path", ["/a.b/My.Shop.dll", r"C:\a b\My.Shop.exe", "/a/My.Shop.ni.dll"])
def test_a_module_is_named_for_its_file(tracectl: Tracectl, path: str) -> None:
    trace = RuntimeTrace()
    trace.sample(1, 0x1000)
    trace.rundown(2, {0x1000: "Größe😀"}, path)
    names = {row["name"] for row in tracectl.json("report", "-", stdin=trace.finished())["functions"]}
    assert frame("Größe😀", "My.Shop") in names


@pytest.mark.parametrize(
    ("command_line", "name"),
    [
        ("/app/Shop /app/Shop.dll --key /hunter2", "Shop"),
        ("/usr/bin/dotnet /app/My.Shop.dll hunter2.dll", "My.Shop"),
        ("dotnet exec Shop.dll hunter2", "Shop"),
        ("dotnet hunter2", "dotnet"),
        (r'"C:\Program Files\dotnet\dotnet.exe" "C:\a b\Web Shop.dll" hunter2', "Web Shop"),
        ("", "?"),
    ],
)
def test_the_process_is_named_for_its_program_alone(tracectl: Tracectl, command_line: str, name: str) -> None:
    trace = RuntimeTrace()
    trace.sample(1, 0x1000)
    trace.sample(2, 0x1000)
    trace.process_info(3, command_line)
    assert tracectl.folded("convert", "-", stdin=trace.finished()).processes == {name}


def test_a_process_is_selected_by_a_name_that_comes_last(tracectl: Tracectl) -> None:
    trace = shop_trace().finished()
    assert tracectl.json("report", "-", "--comm", "Sh*", stdin=trace)["samples"] == 10
    assert "Shop" in tracectl("report", "-", "--comm", "other", stdin=trace, expect=1).stderr


@pytest.mark.parametrize("seed", range(3))
def test_capture_threads_are_merged_in_time_order(tracectl: Tracectl, seed: int) -> None:
    chance = random.Random(seed)
    trace = RuntimeTrace()
    for start_ms in range(0, 90, 30):
        writers = {at_ms: chance.randrange(10, 14) for at_ms in range(start_ms, start_ms + 30)}
        for at_ms in sorted(writers, key=writers.__getitem__):
            trace.sample(at_ms, 0x1000 * (at_ms + 1), writer=writers[at_ms])
        trace.sequence_point(start_ms + 29)
    trace.rundown(90, {0x1000 * (at_ms + 1): f"At{at_ms}" for at_ms in range(90)})

    document = json.loads(
        tracectl("convert", "-", "--by", "thread", "-o", "-", stdin=trace.finished()).stdout
    )
    order = [document["shared"]["frames"][stack[-2]]["name"] for stack in document["profiles"][0]["samples"]]
    assert order[:89] == [frame(f"At{at_ms}") for at_ms in range(89)]


@pytest.mark.parametrize("promise", ["sorted row", "sequence point"])
def test_an_event_that_breaks_a_promise_of_order_is_counted_with_a_warning(
    tracectl: Tracectl, promise: str
) -> None:
    trace = RuntimeTrace()
    trace.sample(1, 0x1000)
    trace.sample(5, 0x1000)
    if promise == "sequence point":
        trace.sequence_point(5)
    trace.event(6, (RUNTIME, 1), is_sorted=promise == "sorted row")
    trace.sample(3, 0x1000, writer=50)

    report = tracectl.json("report", "-", stdin=trace.finished())
    assert (report["samples"], report["totalNs"]) == (3, 4 * MS)
    assert any("out of order; 1 of them" in warning for warning in report["warnings"])


def test_dropped_events_are_counted_in_a_warning(tracectl: Tracectl) -> None:
    trace = RuntimeTrace()
    trace.sample(1, 0x1000)
    trace.drop_samples(37)
    trace.sample(2, 0x1000)
    assert "lacks 37 events" in messages(tracectl, trace.finished())


def test_the_sample_before_dropped_ones_does_not_get_their_time(tracectl: Tracectl) -> None:
    trace = RuntimeTrace()
    trace.load(0, 0x1000, "Before")
    trace.load(0, 0x2000, "After")
    for at_ms in (1, 2, 3):
        trace.sample(at_ms, 0x1000)
    trace.drop_samples(996)
    for at_ms in (1000, 1001, 1002, 1003):
        trace.sample(at_ms, 0x2000)
    assert list(milliseconds(tracectl, trace.finished()).values()) == [3, 3]


def test_a_trace_without_samples_says_what_it_holds_and_how_to_get_them(tracectl: Tracectl) -> None:
    trace = RuntimeTrace()
    trace.load(1, 0x1000, "Main")
    trace.event(2, ("My-Source", 5))
    said = messages(tracectl, trace.finished(), expect=1)
    assert f"2 other events of {RUNTIME}, My-Source" in said
    assert f"dotnet-trace collect --providers {SAMPLE_PROFILER}" in said


def test_a_cut_rundown_gives_the_names_so_far_and_says_so(tracectl: Tracectl) -> None:
    whole = shop_trace().finished()
    cut = whole[: whole.index("Work".encode("utf-16le"))]
    assert milliseconds(tracectl, cut) == {(frame("Main", "ManagedModule"), "?!?", "CPU_TIME"): 9}
    said = messages(tracectl, cut)
    assert "cut short" in said
    assert re.search("only part of its rundown.* 10 of its sampled addresses", said)


@pytest.mark.parametrize("kind", [(SAMPLE_PROFILER, 0), (RUNTIME, 143), (RUNTIME, 152)])
def test_an_incomplete_payload_is_damage_at_its_offset(tracectl: Tracectl, kind: tuple[str, int]) -> None:
    trace = shop_trace()
    trace.event(30, kind, b"\xab\xcd")
    offset = trace.data.rindex(b"\xab\xcd")
    assert f"damaged at byte {offset}:" in messages(tracectl, trace.finished(), expect=1)


def test_traces_are_read_packed_joined_and_side_by_side(tracectl: Tracectl, tmp_path: Path) -> None:
    shop, reusing = shop_trace().finished(), reusing_trace().finished()
    expected = Counter({(frame("Main"), frame("Work"), "CPU_TIME"): 9, **REUSED})
    assert milliseconds(tracectl, zstd(shop + reusing)) == expected
    (tmp_path / "other").write_bytes(reusing)
    assert milliseconds(tracectl, shop, "other") == expected
    assert f"damaged at byte {len(shop)}:" in messages(tracectl, shop + b"\xff\xfe\0junk", expect=1)


@pytest.mark.parametrize(("held_mib", "late"), [(1, False), (65, True)])
def test_events_wait_for_their_order_up_to_a_limit(tracectl: Tracectl, held_mib: int, late: bool) -> None:
    trace = RuntimeTrace()
    trace.sample(5, 0x1000)
    for _ in range(held_mib):
        trace.event(6, (RUNTIME, 152), bytes(1 << 20))
    trace.sample(3, 0x1000, writer=50)

    report = tracectl.json("report", "-", stdin=trace.finished())
    assert (report["samples"], report["totalNs"]) == (2, 0 if late else 2 * MS)
    assert any("out of order" in warning for warning in report["warnings"]) == late


def test_every_event_is_listed_in_time_order(tracectl: Tracectl) -> None:
    trace = RuntimeTrace()
    for at_ms, tid in ((2, 1), (4, 1), (4, 1), (1, 2), (3, 2)):
        trace.event(at_ms, ("My-Source", trace.sequences.total()), tid=tid)
    trace.sample(5, 0x1000, tid=7)

    lines = tracectl("--json", "events", "-", stdin=trace.finished()).stdout.splitlines()
    listed = [(event["id"], event["pid"], event["tid"]) for event in map(json.loads, lines)]
    assert listed == [(3, PID, 2), (0, PID, 1), (4, PID, 2), (1, PID, 1), (2, PID, 1), (0, PID, 7)]


def test_an_object_of_an_unknown_type_is_refused_by_name(tracectl: Tracectl) -> None:
    content = shop_trace().finished().replace(b"StackBlock", b"LaterBlock")
    offset = content.index(b"LaterBlock") - 15  # three tags, two versions and the name's size
    message = tracectl("report", "-", stdin=content, expect=1).stderr
    assert f'unknown type "LaterBlock" at byte {offset},' in message
