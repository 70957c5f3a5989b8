"""diff ranks functions by their change, and leaves out what sampling alone explains."""

import gzip
import random
from collections import Counter

import pytest

from convert import incidents
from convert.traces import FUNCTION_BYTES, MS, app_trace, uleb
from harness import needs
from harness.commands import run

SPIKE = ("--since", f"+{incidents.SPIKE_S[0]}s", "--until", f"+{incidents.SPIKE_S[1]}s")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return incidents.save_store(tmp_path_factory.mktemp("incident") / "store")


def save(path, counts, seconds=10, period_ns=MS):
    trace = app_trace(end_s=seconds, period_ns=period_ns)
    for name, count in counts.items():
        trace.calls(0, "main", name, count=count)
    return trace.save(path)


def changes(found):
    return [(function["name"], function["changeNsPerSec"]) for function in found["functions"]]


def test_spike_against_the_minute_before_is_the_only_change(store, tracectl):
    found = tracectl.json("diff", store, *SPIKE)

    assert changes(found) == [("app!sort_prices", 1200 * MS)]
    assert (found["base"]["heldNs"], found["base"]["until"]) == (60 * 10**9, found["current"]["since"])
    assert "+1200.0       0.0    1200.0  app!sort_prices" in tracectl("diff", store, *SPIKE).stdout


def test_inclusive_names_the_callers_too(store, tracectl):
    names = {name for name, _ in changes(tracectl.json("diff", store, *SPIKE, "--inclusive"))}
    assert names == {"app!main", "app!serve", "app!rebuild_cache", "app!sort_prices"}


def test_rate_is_of_the_time_that_is_held(store, tracectl):
    with_gap = ("--base-since", "+540s", "--base-until", "+720s")
    found = tracectl.json("diff", store, "--since", "+720s", *with_gap)
    assert (found["base"]["heldNs"], found["functions"]) == (120 * 10**9, [])


def test_largest_change_comes_first_whatever_its_sign_or_the_sampling_rate(tracectl, tmp_path):
    base = save(tmp_path / "base", {"same": 2000, "gone": 6000, "grown": 1000}, seconds=20)
    now = save(tmp_path / "now", {"same": 100, "grown": 250, "new": 100}, period_ns=10 * MS)

    found = tracectl.json("diff", now, "--base", base)
    assert changes(found) == [("app!gone", -300 * MS), ("app!grown", 200 * MS), ("app!new", 100 * MS)]
    assert (found["knowsNoise"], found["withinNoise"]) == (True, 1)
    assert (found["base"]["time"], found["current"]["unit"]) == ("cpu", "nanoseconds")


@pytest.mark.parametrize("seed", range(10))
def test_two_samplings_of_one_load_differ_in_nothing(tracectl, tmp_path, seed):
    chance, names = random.Random(seed), [f"f{rank}" for rank in range(1, 500)]
    weights = [1 / rank for rank in range(1, 500)]
    base = save(tmp_path / "base", Counter(chance.choices(names, weights, k=30000)), seconds=300)
    now = save(tmp_path / "now", Counter(chance.choices(names, weights, k=500)), seconds=5)

    assert tracectl("diff", now, "--base", base).stdout.endswith(
        "No function changed by more than sampling noise.\n"
    )


def test_deploy_that_moved_every_address_and_version_shows_only_what_changed(tracectl, tmp_path):
    def deployed(name, start, library, suffix, slow_count):
        trace = app_trace()
        trace.mapping(1, start, start + 0x10000, f"/lib/{library}")
        for index, (function, count) in enumerate([(f"steady{suffix}", 3000), ("slow", slow_count)]):
            address = start + (index + slow_count % 7) * FUNCTION_BYTES
            trace.symbol(1, address, address + FUNCTION_BYTES, function)
            trace.sample(0, address, count=count)
        return trace.save(tmp_path / name)

    before = deployed("before", 0x7F0000000000, "libshop.so.1.2", ".llvm.111", 1000)
    after = deployed("after", 0x7E1234560000, "libshop.so.1.3", ".llvm.222", 2000)
    assert changes(tracectl.json("diff", after, "--base", before)) == [("libshop.so.1.3!slow", 100 * MS)]


@pytest.fixture
def pair(tmp_path):
    base = save(tmp_path / "base", {"same": 200, "gone": 600}, seconds=20)
    return save(tmp_path / "now", {"same": 100, "new": 50}), "--base", base


def test_folded_diff_has_both_sides_on_one_scale(tracectl, pair):
    assert sorted(tracectl("diff", *pair, "--format", "folded").stdout.splitlines()) == [
        f"app;app!main;app!gone {300 * MS} 0",
        f"app;app!main;app!new 0 {50 * MS}",
        f"app;app!main;app!same {100 * MS} {100 * MS}",
    ]


def test_go_reads_the_pprof_diff_as_its_own(tracectl, pair, tmp_path):
    tracectl("diff", *pair, "-o", tmp_path / "diff.pb.gz")
    top = run(needs.program("go"), "tool", "pprof", "-top", "-symbolize=none", tmp_path / "diff.pb.gz").stdout
    flat = {words[-1]: words[0] for words in map(str.split, top.splitlines()) if "!" in words[-1]}

    assert (flat["app!gone"], flat["app!new"], flat.get("app!same", "0")) == ("-300ms", "50ms", "0")
    assert "of 400ms total" in top


def test_window_with_nothing_before_it_says_how_to_choose_a_base(store, tracectl):
    assert "--base-since" in tracectl("diff", store, "--until", "+10s", expect=1).stderr


def test_format_that_cannot_hold_a_diff_is_refused(tracectl, pair):
    assert "svg, html, pprof or folded" in tracectl("diff", *pair, "--format", "speedscope", expect=2).stderr


def test_format_flag_does_not_put_a_diff_under_the_name_of_a_picture(tracectl, pair, tmp_path):
    tracectl("diff", *pair, "--format", "folded", "-o", "change.svg", expect=2)
    assert not (tmp_path / "change.svg").exists()


@pytest.mark.parametrize("flag", ["-n", "--limit"])
def test_limit_cuts_the_changes_and_not_the_sides(tracectl, tmp_path, flag):
    base = save(tmp_path / "base", {"parse": 9000, "price": 4000, "render": 3990, "tax": 100, "log": 100})
    now = save(tmp_path / "now", {"parse": 9000, "price": 3990, "render": 4000, "tax": 1100, "log": 600})

    found = tracectl.json("diff", now, "--base", base, flag, 2)
    assert changes(found) == [("app!tax", 100 * MS), ("app!log", 50 * MS)]
    found = tracectl.json("diff", now, "--base", base, flag, 1)
    assert (changes(found), found["changed"]) == ([("app!tax", 100 * MS)], 2)


def save_late_process(store, busy_seconds):
    """Five minutes of a steady process, and of pid 200, which is as busy in those seconds."""
    store.mkdir()
    for start_s in range(0, 300, 60):
        trace = app_trace(start_s, start_s + 60)
        for second in range(start_s, start_s + 60):
            trace.calls(second * 1000, "main", count=500)
            if second in busy_seconds:
                trace.process("late", 200)
                trace.calls(second * 1000, "main", "work", pid=200, count=500)
        trace.save_chunk(store)
    return store


@pytest.mark.parametrize("selection", [("--pid", 200), ("--comm", "late")])
def test_default_base_leaves_out_the_time_before_the_process_was_there(tracectl, tmp_path, selection):
    store = save_late_process(tmp_path / "store", range(275, 300))
    result = tracectl("--json", "diff", store, "--since", "+290s", *selection)

    assert (result.json()["functions"], result.json()["base"]["heldNs"]) == ([], 15 * 10**9)
    assert "the base starts at 2026-01-01 00:04:35 UTC" in result.stderr
    stacks = tracectl("diff", store, "--since", "+290s", *selection, "--format", "folded").stdout
    assert stacks == f"late;app!main;app!work {5000 * MS} {5000 * MS}\n"


def test_default_base_keeps_the_time_in_which_the_process_was_idle(tracectl, tmp_path):
    store = save_late_process(tmp_path / "store", {10, *range(275, 300)})
    found = tracectl.json("diff", store, "--since", "+290s", "--pid", 200)
    assert changes(found) == [("app!work", (500 - 500 * 15 // 60) * MS)]


def test_warning_tells_which_side_it_is_of(store, tracectl):
    of_base = tracectl("diff", store, "--since", "+30s", "--until", "+40s").stderr
    of_selection = tracectl("diff", store, "--since", "+890s", "--until", "+910s").stderr

    assert of_base.count("partly held") == of_base.count("the base: the window is only partly held") == 1
    assert "partly held" in of_selection
    assert "the base" not in of_selection


def test_one_long_wait_is_a_change_and_no_noise(tracectl, tmp_path):
    for name, wait_ms in (("base", 2000), ("now", 7000)):
        trace = app_trace(format="2")
        trace.calls(0, "spin", count=wait_ms)
        trace.mapping(1, 0x1000, 0x2000, "/bin/app")
        trace.symbol(1, 0x1000, 0x1100, "take_lock")
        trace.now_ms = 9000
        trace.event("Universal.Events", 2, "cswitch", uleb(wait_ms * MS), stack=[0x1001])
        trace.save(tmp_path / name)

    found = tracectl.json("diff", tmp_path / "now", "--base", tmp_path / "base", "--time", "blocked")
    assert changes(found) == [("BLOCKED_TIME", 500 * MS), ("app!take_lock", 500 * MS)]
    assert not found["knowsNoise"]


def test_cpu_time_is_not_compared_with_thread_time(tracectl, tmp_path):
    base = app_trace()
    base.event("Nettraced", 4, "ThreadTime", b"\1")
    base.calls(0, "main", count=100)
    now = save(tmp_path / "now", {"main": 100})
    assert "thread time" in tracectl("diff", now, "--base", base.save(tmp_path / "base"), expect=1).stderr


@pytest.mark.parametrize(
    ("before", "after", "change"), [("3000000", "9000000", 6000000), ("0.5", "1.5", 10**6)]
)
def test_numbers_that_count_no_samples_hide_no_change(tracectl, tmp_path, before, after, change):
    for name, number in (("before", before), ("after", after)):
        (tmp_path / name).write_text(f"app;app!main;app!price {number}\napp;app!main;app!tax {before}\n")
    assert changes(tracectl.json("diff", "after", "--base", "before")) == [("app!price", change)]


def test_a_semicolon_in_a_name_is_kept_in_pprof_and_splits_no_folded_frame(tracectl, tmp_path):
    pair = save(tmp_path / "now", {"a;b": 100}), "--base", save(tmp_path / "base", {"a;b": 50})
    tracectl("diff", *pair, "-o", tmp_path / "diff.pb.gz")

    assert b"app!a;b" in gzip.decompress((tmp_path / "diff.pb.gz").read_bytes())
    assert (
        tracectl("diff", *pair, "--format", "folded").stdout == f"app;app!main;app!a:b {50 * MS} {100 * MS}\n"
    )
