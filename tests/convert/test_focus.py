"""--focus and --ignore choose stacks by their frames, in every verb."""

import json
from collections import Counter
from pathlib import Path

import pytest

from convert import incidents, outputs
from convert.call_graphs import random_profile
from convert.traces import APP_BASE, MS, app_trace, uleb


@pytest.mark.parametrize("suffix", [".speedscope.json", ".chromium.json", ".folded", ".nettrace"])
def test_every_format_has_the_chosen_stacks_and_no_others(tracectl, suffix):
    trace, stacks = random_profile(seed=2)
    expected = Counter()
    for stack, ns in stacks.items():
        names = tuple(f"app!{name}" for name, _ in stack)
        if "app!f1" in names and "app!f2" not in names:
            expected[names] += ns

    output = Path("out" + suffix)
    result = tracectl.json("convert", trace.save(Path("in")), "-o", output, "--focus=f1", "--ignore=f2")
    if suffix == ".nettrace":
        tracectl("convert", output, "-o", output := Path("again.folded"))
    assert outputs.stacks(output) == expected != {}
    assert result["totalNs"] == result["processes"][0]["totalNs"] == expected.total()
    assert result["beforeFocus"]["value"] == stacks.total()


def test_samples_keep_their_times(tracectl):
    trace = app_trace()
    for at_ms, leaf, count in ((10, "wanted", 1), (20, "other", 1), (35, "wanted", 3), (9000, "wanted", 3)):
        trace.calls(at_ms, "main", leaf, count=count)
    path = trace.save(Path("in"))
    tracectl("convert", path, "-o", "all.chromium.json")
    tracectl("convert", path, "-o", "some.chromium.json", "--focus=wanted")

    [everything] = outputs.chromium_slices(Path("all.chromium.json")).values()
    [focused] = outputs.chromium_slices(Path("some.chromium.json")).values()
    assert focused == [piece for piece in everything if "app!wanted" in piece[2]]
    assert len(focused) == 3


def test_names_that_come_after_their_samples_count(tracectl):
    trace = app_trace(format="2")
    trace.mapping(1, 0x1000, 0x2000, "/bin/app")
    trace.sample(1, 0x1001)
    trace.sample(2, 0x1101, count=2)
    trace.sample(3, 0x1201, count=4)
    trace.now_ms = 9000
    trace.symbol(1, 0x1000, 0x1100, "late")
    trace.location(1, 0x1101, ("app", "late", "a.c", 1), ("app", "outer", "a.c", 2))

    for flag, samples in (("--focus=late", 3), ("--ignore=late", 4), ("--focus=app!?", 4)):
        assert tracectl.json("report", "-", flag, stdin=trace.finished())["samples"] == samples


@pytest.mark.parametrize("chunks", [2, 6], ids=["in turn", "decoded ahead"])
def test_inlined_frame_that_only_the_last_chunk_tells_counts_in_all(tracectl, tmp_path, chunks):
    (store := tmp_path / "store").mkdir()
    for index in range(chunks):
        trace = app_trace(10 * index, 10 * index + 10, format="2", backend="bpf")
        trace.metadata(1, '{"type":"ELF","build_id":"aa"}')
        trace.mapping(1, 0x1000, 0x2000, "/bin/app", metadata=1)
        trace.symbol(1, 0x1000, 0x1100, "work")
        trace.sample(10_000 * index + 1, 0x1001)
        trace.sample(10_000 * index + 5, 0x1002, count=3)
        if index == chunks - 1:
            trace.location(1, 0x1001, ("app", "inner", "a.c", 1), ("app", "work", "a.c", 2))
        trace.save_chunk(store)

    assert tracectl.json("report", store, "--focus=inner")["samples"] == chunks
    assert tracectl.json("timeline", store, "--ignore=inner")["samples"] == 3 * chunks


def test_waits_of_unequal_lengths_add_up_exactly_within_the_window(tracectl):
    trace = app_trace(format="2", backend="bpf")
    trace.calls(0, "wait")
    for at_ms, ns in ((1000, 10 * MS), (2000, 7), (3000, 1_000_004), (4000, 13)):
        trace.now_ms = at_ms
        trace.event("Universal.Events", 2, "cswitch", uleb(ns), stack=[trace._address(100, "wait")])
    asked = ("report", trace.save(Path("in")), "--time=blocked", "--since=+995ms")

    everything, focused = tracectl.json(*asked), tracectl.json(*asked, "--focus=wait")
    assert focused.pop("beforeFocus") == {"samples": 4, "value": 5 * MS + 1 + 1_000_024}
    assert focused == everything


def test_frame_is_matched_before_it_is_folded(tracectl, store):
    report = tracectl.json("report", store, "--focus=second2?", "--fold=second*")
    assert [(row["name"], row["exclusiveSamples"]) for row in report["functions"]] == [("app!main", 10)]


def test_report_says_what_part_is_left(tracectl, store):
    assert "These stacks have 33.3% of the 30ms" in tracectl("report", store, "--focus=second1?").stdout


def test_timeline_reads_the_stacks_where_it_would_read_summaries(tracectl, tmp_path):
    store = incidents.save_store(tmp_path / "incident")
    row = tracectl.json("report", store)["functions"][1]
    timeline = tracectl.json("timeline", store, "--buckets=5", "--focus", row["name"])

    assert timeline["stepNs"] % (10 * 10**9) == 0
    assert sum(bucket["cpuNs"] for bucket in timeline["buckets"]) == row["inclusiveNs"]


@pytest.fixture
def deploy():
    """After 100 s, `new` takes the place of `old`, and `rare` has its only sample."""
    trace = app_trace(0, 120)
    for second in range(120):
        trace.calls(second * 1000, "main", "old" if second < 100 else "new", count=50)
        if second == 110:
            trace.calls(second * 1000 + 500, "main", "rare")
    return trace.save(Path("deploy")), "--since=+100s"


@pytest.mark.parametrize(("function", "change_ms"), [("new", 50), ("old", -50), ("rare", None)])
def test_diff_shows_a_function_that_one_side_lacks(tracectl, deploy, function, change_ms):
    result = tracectl.json("diff", *deploy, "--focus", function)

    assert result["base"]["heldNs"] == 60 * 10**9
    assert [(row["name"], row["changeNsPerSec"]) for row in result["functions"]] == (
        [(f"app!{function}", pytest.approx(change_ms * MS))] if change_ms else []
    )


@pytest.mark.parametrize("function", ["new", "old"])
@pytest.mark.parametrize("output", ["out.folded", "out.svg"])
def test_diff_of_stacks_may_have_an_empty_side(tracectl, deploy, function, output):
    tracectl("diff", *deploy, "--focus", function, "-o", output)
    text = Path(output).read_text()
    assert {name for name in ("new", "old", "rare") if f"app!{name}" in text} == {function}


def test_diff_of_what_neither_side_has_is_an_error(tracectl, deploy):
    message = tracectl("diff", *deploy, "--focus=oldd", expect=1).stderr
    assert "neither side" in message
    assert "app!old" in message


def test_events_are_chosen_by_their_own_stacks(tracectl):
    trace = app_trace()
    trace.mapping(1, APP_BASE, 2 * APP_BASE, "/bin/app")
    for payload, stack in ((b"\1", [APP_BASE + 1]), (b"\2\2", [APP_BASE + 20]), (b"\3", [])):
        trace.event("Shop", 1, "Order", payload, stack=stack)
    trace.symbol(1, APP_BASE + 16, APP_BASE + 32, "order")

    def payloads(flag):
        listing = tracectl("events", trace.save(Path("in")), "--name=Order", "--json", flag).stdout
        return [json.loads(line)["payload"] for line in listing.splitlines()]

    assert payloads("--focus=order") == ["0202"]
    assert payloads("--ignore=order") == ["01", "03"]


def test_nothing_left_is_an_error_and_an_idle_glob_a_warning(tracectl, store):
    assert "nothing is left" in tracectl("report", store, "--ignore=main", expect=1).stderr
    assert (
        "no samples of the selected" in tracectl("report", store, "--focus=main", "--pid=7", expect=1).stderr
    )
    [warning] = tracectl.json("report", store, "--ignore=mainn")["warnings"]
    assert '--ignore "mainn" matches no frame' in warning


@pytest.mark.parametrize("verb", ["gcstats", "jitstats"])
def test_verb_that_has_no_stacks_refuses(tracectl, store, verb):
    assert "--focus: a collection or a compilation" in tracectl(verb, store, "--focus=x", expect=2).stderr
