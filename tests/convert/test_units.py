"""Bytes and counts keep their unit in every verb and format, and kinds are never added."""

import gzip
import re
from pathlib import Path

import pytest

from convert import leaking, outputs
from convert.leaking import KILLED_S, MIB
from convert.traces import START_S, app_trace

LEAKED = sum(map(leaking.leaked_in, range(KILLED_S)))
TOTALS = {
    "growth": LEAKED + 600 * MIB // 8,
    "allocated": LEAKED + KILLED_S * leaking.CHURNED_BYTES,
    "live": LEAKED,
}
HALVES = ("--since", "+300s", "--until", "+480s", "--base-since", "+0s", "--base-until", "+300s")
SPAN = re.compile(r"\d(ms|s|min)\b")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return leaking.save_store(tmp_path_factory.mktemp("leaking") / "store")


def members_named_for_time(value, key=""):
    if isinstance(value, dict):
        return [found for name, one in value.items() for found in members_named_for_time(one, name)]
    if isinstance(value, list):
        return [found for one in value for found in members_named_for_time(one, key)]
    return [(key, value)] if re.search("Ns|^ns|[cC]pus$", key) and key not in ("heldNs", "stepNs") else []


@pytest.mark.parametrize("kind", TOTALS)
def test_json_has_exact_bytes_and_says_of_what(tracectl, store, kind):
    report = tracectl.json("report", store, "--memory", kind)
    by_name = {row["name"]: row["exclusive"] for row in report["functions"]}

    assert (report["total"], report["unit"], report["measure"]) == (TOTALS[kind], "bytes", kind)
    assert by_name["app!remember"] == LEAKED
    assert sum(row["total"] for row in report["processes"]) == TOTALS[kind]


@pytest.mark.parametrize(
    "command",
    [
        ("report",),
        ("report", "--flame"),
        ("report", "--tree"),
        ("report", "--lines"),
        ("report", "--callers", "remember", "--callees", "serve"),
        ("diff", *HALVES),
        ("diff", "--flame", *HALVES),
        ("timeline",),
        ("convert", "-o", "out.svg"),
    ],
    ids=" ".join,
)
def test_bytes_are_never_given_as_time(tracectl, store, command):
    members = members_named_for_time(tracectl.json(*command, "--memory", "growth", store))
    result = tracectl(*command, "--memory", "growth", store)
    text = re.sub(r"Each bar is .*", "", result.stdout + result.stderr)

    assert members
    assert [member for member in members if member[1]] == []
    assert "MiB of memory growth" in text
    assert not SPAN.search(text.partition("To see what changed")[0])
    assert "CPU" not in text


def test_people_read_binary_units(tracectl, store):
    assert re.search(r"78\.6% +275\.0 MiB .*app!remember", tracectl("report", store, "--memory").stdout)
    changes = tracectl("diff", store, "--memory", "growth", *HALVES).stdout
    assert re.search(r"\+768\.0 KiB +256\.0 KiB +1\.0 MiB  app!remember", changes)
    assert "In bytes a second" in changes


def test_growth_is_put_down_to_the_programs_function(tracectl):
    trace = leaking.new_trace(0, 10)
    trace.memory("growth", 3 * MIB, "main", "remember", "memset")
    trace.memory("growth", MIB, "main", "remember", "malloc", "_int_malloc")
    text = tracectl("report", trace.save(Path("in.nettrace")), "--memory", "growth").stdout

    assert re.search(r"WHERE IN THE PROGRAM\n +100\.0% +4\.0 MiB  app!remember\n", text)


def test_an_input_may_follow_the_bare_flag(tracectl, store):
    assert tracectl.json("report", "--memory", store)["measure"] == "growth"
    assert tracectl.json("report", "--memory", "live", store)["measure"] == "live"
    assert tracectl.json("timeline", "--memory", store)["level"] == "resident"
    assert "growth" in tracectl("report", "--memory", "grwth", store, expect=2).stderr


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (("--memory", "live", "--time", "wall"), "never added"),
        (("--memory", "live", "--time", "cpu"), "never added"),
        (("--memory", "live", "--event", "order"), "never added"),
        (("--memory", "live", "--weight", "items"), "Add --event"),
        (("--weight", "items"), "Add --event"),
        (("--memory", "resident"), "has no stacks"),
    ],
)
def test_flags_for_two_kinds_are_refused(tracectl, store, flags, reason):
    assert reason in tracectl("report", store, *flags, expect=2).stderr


@pytest.mark.parametrize("suffix", [".speedscope.json", ".pb.gz", ".nettrace"])
@pytest.mark.parametrize("kind", TOTALS)
def test_an_export_is_read_back_as_its_kind_and_no_other(tracectl, store, kind, suffix):
    other = "live" if kind == "growth" else "growth"
    tracectl("convert", store, "--memory", kind, "-o", "out" + suffix)
    report = tracectl.json("report", "out" + suffix, "--memory", kind)

    assert (report["total"], report["measure"]) == (TOTALS[kind], kind)
    assert "--memory" in tracectl("report", "out" + suffix, "--memory", other, expect=1).stderr


def test_a_trace_of_memory_alone_says_how_to_read_it(tracectl, store):
    tracectl("convert", store, "--memory", "live", "-o", "live.nettrace")
    assert "tracectl report --memory live" in tracectl("report", "live.nettrace", expect=1).stderr


def test_kinds_of_memory_are_neither_added_nor_compared(tracectl, store):
    for kind in "growth", "allocated":
        tracectl("convert", store, "--memory", kind, "-o", f"{kind}.pb.gz")

    assert "can't be added" in tracectl("report", "growth.pb.gz", "allocated.pb.gz", expect=1).stderr
    refusal = tracectl("diff", "growth.pb.gz", "--base", "allocated.pb.gz", expect=1).stderr
    assert re.search("allocated memory.* can't be compared with memory growth", refusal)


def test_a_count_is_not_added_to_a_sum_of_the_same_event(tracectl, store):
    tracectl("convert", store, "--event", "order", "-o", "count.pb.gz")
    tracectl("convert", store, "--event", "order", "--weight", "items", "-o", "sum.pb.gz")

    assert outputs.stacks(Path("sum.pb.gz")).total() == 25 * leaking.ORDER_ITEMS
    assert "can't be added" in tracectl("report", "count.pb.gz", "sum.pb.gz", expect=1).stderr
    assert "can't be compared" in tracectl("diff", "count.pb.gz", "--base", "sum.pb.gz", expect=1).stderr


def test_a_diff_for_pprof_has_the_kind_and_the_unit(tracectl, store):
    tracectl("diff", store, "--memory", "live", *HALVES, "-o", "change.pb.gz")
    content = gzip.decompress(Path("change.pb.gz").read_bytes())
    assert [word in content for word in (b"live", b"bytes", b"count", b"nanoseconds")] == [
        True,
        True,
        False,
        False,
    ]


def test_rare_events_have_rates_below_one(tracectl, store):
    diff = (
        "diff",
        store,
        "--event",
        "order",
        "--weight",
        "items",
        "--since",
        "+480s",
        "--until",
        "+600s",
        "--base-since",
        "+0s",
    )
    (row,) = (row for row in tracectl.json(*diff)["functions"] if row["name"] == "app!order")

    assert (row["base"], row["now"]) == pytest.approx((7 / 20, 7 / 120))
    assert re.search(r"-0\.3 +0\.3 +0\.058  app!order", tracectl(*diff).stdout)


def changed(tracectl, base, now, *flags):
    """Each side lists the weights of the samples of `leak`. Gives the functions that changed."""
    for name, weights in ("base", base), ("now", now):
        trace = app_trace(format="2")
        trace.value_type(1, "growth", "bytes")
        for weight in weights:
            trace.value(1, 1, weight, "main", "leak")
        for _ in range(200):
            trace.value(2, 1, MIB // 4, "main", "steady")
        trace.save(Path(name))
    diff = ("diff", "now", "--base", "base", "--memory", "growth", *flags)
    flame = tracectl.json(*diff, "--flame")["flame"]
    noise = dict(zip((flame["names"][name] for name in flame["name"]), flame["withinNoise"], strict=True))
    functions = [row["name"] for row in tracectl.json(*diff)["functions"] if row["name"] != "app!main"]
    assert noise["app!leak"] == ("app!leak" not in functions)
    return functions


@pytest.mark.parametrize("flags", [(), ("--focus", "leak")], ids=["all", "focused"])
def test_a_few_heavy_samples_among_light_ones_are_noise(tracectl, flags):
    light = [MIB // 4] * 200
    assert changed(tracectl, light, [*light, *[16 * MIB] * 4], *flags) == []
    assert changed(tracectl, light, [*light, *[MIB // 4] * 256], *flags) == ["app!leak"]


def test_another_period_is_no_change(tracectl):
    assert changed(tracectl, [MIB // 4] * 400, [4 * MIB] * 25) == []


def test_one_huge_allocation_is_no_noise(tracectl):
    assert changed(tracectl, [], [1024 * MIB]) == ["app!leak"]


@pytest.mark.parametrize(
    ("kind", "remedy"),
    [("growth", "RecordMemory=yes"), ("allocated", "start --allocations"), ("live", "start --allocations")],
)
def test_an_empty_result_says_how_to_get_its_kind(tracectl, kind, remedy):
    trace = app_trace(format="2")
    trace.calls(1, "main")
    assert remedy in tracectl("report", trace.save(Path("cpu")), "--memory", kind, expect=1).stderr
    assert (
        "Leave out --memory" in tracectl("report", "-", "--memory", kind, stdin=b"main 3\n", expect=1).stderr
    )


def test_a_window_that_partly_lacks_growth_says_so(tracectl, tmp_path):
    first, second = app_trace(0, 10, format="2"), leaking.new_trace(10, 20)
    first.calls(1, "main")
    second.memory("growth", MIB, "main")
    for trace in first, second:
        trace.save_chunk(tmp_path)

    (warning,) = tracectl.json("report", tmp_path, "--memory")["warnings"]
    assert re.search("no memory growth for 10s of the window.*RecordMemory", warning)
    assert tracectl.json("report", tmp_path, "--memory", f"--since=@{START_S + 10}")["warnings"] == []


def test_report_offers_the_kinds_that_were_recorded(tracectl, store):
    trace = app_trace(format="2")
    trace.calls(1, "main")

    assert tracectl.json("report", trace.save(Path("cpu")))["choices"]["memories"] == []
    assert tracectl.json("report", store)["choices"]["memories"] == [*TOTALS, "resident"]


def test_an_oom_mark_selects_its_program(tracectl, store):
    assert tracectl.json("timeline", store)["marks"][0]["select"] == {
        "flag": "only",
        "value": "program=app",
    }
