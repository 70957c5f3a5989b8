"""Every nanosecond is accounted for. The daemon runs on an injected clock, so each figure here is exact."""

import os
from itertools import pairwise

import pytest

from harness import needs
from harness.daemon import chunk_span
from harness.script import SECOND_NS, Script, window
from harness.waiter import BLOCKED, RUNNABLE

MS = 10**6
HOUR_NS = 3600 * SECOND_NS
EVER = window(0, 2_000_000_000 * SECOND_NS)


@pytest.fixture
def new_script(new_folder, cleanup):
    needs.root("the daemon")
    return lambda **settings: cleanup.enter_context(Script(new_folder(), **settings))


@pytest.fixture
def script(new_script):
    return new_script()


@pytest.fixture
def pid(launch):
    return launch("shares").pid


@pytest.fixture
def other_pid(launch):
    return launch("phases").pid


def report(script, *flags):
    return script.daemon.tracectl.json("report", *flags)


def totals(script, *flags):
    found = report(script, *flags)
    return found["samples"], found["totalNs"]


def ticked(script, since_ns=0, until_ns=2**63):
    kept = [tick for tick in script.ticks() if since_ns <= tick.wall_ns < until_ns and not tick.is_lost]
    return len(kept), sum(tick.period_ns for tick in kept)


def waited(script, *flags):
    """Nanoseconds blocked, and runnable."""
    profile = script.daemon.tracectl.folded("export", "--time=blocked", *flags)
    runnable_ns = profile.inclusive_ns(RUNNABLE, BLOCKED)
    return profile.total_ns - runnable_ns, runnable_ns


def compute_for(script, pid, duration_ns):
    """Returns the window."""
    since_ns = script.let(pid, "compute")
    script.run(duration_ns)
    return since_ns, script.let(pid, "block")


def chunk_edges_ns(script):
    edges = {edge for chunk in script.daemon.closed_chunks() for edge in chunk_span(chunk)}
    return sorted(round(edge.timestamp() * 1000) * MS for edge in edges)


def test_shipped_settings_store_each_tick_of_two_and_a_half_minutes(new_script, pid):
    script = new_script(ChunkSec=60)
    script.daemon.tracectl("start", "--pid", pid)
    period_ns, count = round(SECOND_NS / 99), 150 * 99
    compute_for(script, pid, count * period_ns)

    assert totals(script, *EVER) == (count, count * period_ns)
    status = script.daemon.tracectl.json("stop")
    assert (status["samples"], status["lost"], status["slowdown"]) == (count, 0, 1)
    assert len(script.daemon.closed_chunks()) == 3


def test_each_chunk_holds_the_ticks_of_its_span_and_no_other(script, tracectl, pid, other_pid):
    script.daemon.record(pid, other_pid, frequency_hz=1000)
    script.let(other_pid, "compute")
    compute_for(script, pid, 3 * SECOND_NS)
    script.run(1500 * MS)
    script.let(other_pid, "block")
    script.daemon.tracectl("stop")

    found = [tracectl.json("report", chunk) for chunk in script.daemon.closed_chunks()]
    assert len(found) == 5
    assert [(each["samples"], each["totalNs"]) for each in found] == [
        ticked(script, *span) for span in pairwise(chunk_edges_ns(script))
    ]
    by_pid = {process["pid"]: process["totalNs"] for process in report(script, *EVER)["processes"]}
    assert by_pid == {pid: 3 * SECOND_NS, other_pid: 4500 * MS}


def test_window_takes_the_tick_at_its_start_and_not_the_one_at_its_end(script, pid):
    script.daemon.record(pid, frequency_hz=1000)
    compute_for(script, pid, 4 * SECOND_NS)
    script.daemon.tracectl("stop")
    _, cut_ns, *_ = chunk_edges_ns(script)

    for since_ns in (cut_ns - 500 * MS, cut_ns):
        until_ns = since_ns + 2 * SECOND_NS
        for early_ns, late_ns, count in [(0, 0, 2000), (1, 0, 1999), (0, 1, 2001), (-1, -1, 2000)]:
            assert totals(script, *window(since_ns + early_ns, until_ns + late_ns)) == (count, count * MS)


def test_change_of_rate_neither_drops_nor_doubles_a_tick(script, pid):
    script.daemon.record(pid, frequency_hz=1000)
    script.let(pid, "compute")
    for frequency_hz in (4000, 100, 2500):
        script.run(1234 * MS + 567)
        script.daemon.tracectl("start", "--frequency", frequency_hz)
    script.run(1234 * MS)

    assert {tick.period_ns for tick in script.ticks()} == {MS, MS // 4, 10 * MS, MS * 2 // 5}
    assert totals(script, *EVER) == ticked(script)


def test_boost_weighs_its_own_ticks_less_and_ends_on_time(script, pid, other_pid):
    script.daemon.record(pid, other_pid, frequency_hz=100)
    script.let(pid, "compute")
    script.let(other_pid, "compute")
    script.run(SECOND_NS)
    script.daemon.tracectl("start", "--pid", pid, "--frequency", 1000, "--duration", "3s")
    since_ns = script.run(0)
    until_ns = since_ns + 3 * SECOND_NS
    script.run(3100 * MS)
    afterwards = window(script.run(0), script.run(2 * SECOND_NS))

    assert totals(script, *window(since_ns, until_ns), "--pid", pid) == (3000, 3 * SECOND_NS)
    assert totals(script, *window(since_ns, until_ns), "--pid", other_pid) == (300, 3 * SECOND_NS)
    assert totals(script, *afterwards, "--pid", pid) == (200, 2 * SECOND_NS)
    assert totals(script, *EVER) == ticked(script)


def test_time_stays_true_while_max_cpu_lowers_the_rate_and_raises_it_again(script, pid):
    script.daemon.record(pid, frequency_hz=1000)
    # Three times the shipped 1% of the host.
    script.set_cost_of_tick(30_000 * os.cpu_count())
    start_ns = script.let(pid, "compute")
    script.run(40 * SECOND_NS)
    slowdown = script.daemon.status()["slowdown"]
    slow = script.run(0), script.run(slowdown * SECOND_NS)
    script.set_cost_of_tick(0)
    end_ns = script.run(15 * SECOND_NS)

    assert slowdown > 3
    assert totals(script, *window(*slow)) == (1000, slowdown * SECOND_NS)
    assert totals(script, *window(end_ns - SECOND_NS, end_ns)) == (1000, SECOND_NS)
    for span in pairwise(range(start_ns, end_ns + 10 * SECOND_NS, 10 * SECOND_NS)):
        assert totals(script, *window(*span)) == ticked(script, *span)
    assert script.daemon.status()["lost"] == 0


def test_ticks_that_a_stopped_daemon_misses_are_counted_in_their_window(script, tracectl, pid):
    script.daemon.record(pid, frequency_hz=1000)
    script.set_ring_size(1500)
    before = compute_for(script, pid, 3 * SECOND_NS)
    script.run(2 * SECOND_NS)
    since_ns = script.let(pid, "compute")
    script.run_without_daemon(5 * SECOND_NS)
    script.let(pid, "block")
    until_ns = script.run(2 * SECOND_NS)
    after = compute_for(script, pid, 3 * SECOND_NS)
    status = script.daemon.tracectl.json("stop")

    def counts(found):
        return found["samples"], found["lost"]

    assert counts(status) == counts(tracectl.json("report", script.daemon.store)) == (7500, 3500)
    assert [counts(report(script, *window(*span))) for span in (before, (since_ns, until_ns), after)] == [
        (3000, 0),
        (1500, 3500),
        (3000, 0),
    ]


@pytest.mark.parametrize("step_ns", [HOUR_NS, -HOUR_NS, HOUR_NS + 123_456_789])
def test_ticks_on_each_side_of_a_clock_step_have_that_sides_time(script, pid, step_ns):
    script.daemon.record(pid, frequency_hz=1000)
    before = script.let(pid, "compute"), script.run(2345 * MS)
    after = script.step_wall_clock(step_ns), script.run(3456 * MS)
    script.let(pid, "block")
    script.daemon.tracectl("stop")

    assert totals(script, *window(*before)) == (2345, 2345 * MS)
    assert totals(script, *window(*after)) == (3456, 3456 * MS)
    assert totals(script, *EVER) == (5801, 5801 * MS)


def test_waits_are_split_among_chunks_and_windows_to_the_nanosecond(script, tracectl, pid):
    script.daemon.tracectl("start", "--off-cpu", "--frequency", 1000, "--pid", pid)
    start_ns = script.let(pid, "compute")
    script.run(500 * MS)
    blocked_ns, runnable_ns = 3 * SECOND_NS + 17, 1200 * MS + 5
    asleep_ns = script.let(pid, "block")
    script.run(blocked_ns)
    script.let(pid, "wake")
    script.run(runnable_ns)
    script.let(pid, "compute")
    script.run(500 * MS)
    script.daemon.tracectl("stop")

    assert waited(script, *EVER) == (blocked_ns, runnable_ns)
    assert waited(script, *window(start_ns, asleep_ns + 1_234_567_891)) == (1_234_567_891, 0)
    assert waited(script, *window(asleep_ns + blocked_ns - 3, asleep_ns + blocked_ns + 4)) == (3, 4)
    awake_ns = asleep_ns + blocked_ns + runnable_ns
    assert len(script.daemon.closed_chunks()) >= 5
    chunks = zip(script.daemon.closed_chunks(), pairwise(chunk_edges_ns(script)), strict=True)
    for chunk, (since_ns, until_ns) in chunks:
        if (inside_ns := min(until_ns, awake_ns) - max(since_ns, asleep_ns)) > 0:
            assert tracectl.folded("convert", chunk, "--time=blocked").total_ns == inside_ns


def test_open_wait_counts_once_through_exports_and_changes_of_rate(script, pid):
    script.let(pid, "block")
    script.run(SECOND_NS)
    script.daemon.tracectl("start", "--off-cpu", "--pid", pid)
    start_ns = script.run(0)

    for frequency_hz in (100, 200, 300):
        now_ns = script.run(1700 * MS + 1)
        assert waited(script, *EVER) == (now_ns - start_ns, 0)
        script.daemon.tracectl("start", "--frequency", frequency_hz)
    script.run(300 * MS)
    end_ns = script.let(pid, "compute")
    script.run(SECOND_NS)
    assert waited(script, *EVER) == (end_ns - start_ns, 0)


@pytest.mark.parametrize("step_ns", [HOUR_NS, -HOUR_NS])
def test_wait_across_a_clock_step_has_its_part_on_each_side(new_script, pid, step_ns):
    script = new_script(ChunkSec=60)
    script.daemon.tracectl("start", "--off-cpu", "--pid", pid)
    before = script.let(pid, "block"), script.run(2345 * MS)
    after = script.step_wall_clock(step_ns), script.run(3456 * MS)
    script.let(pid, "compute")
    script.run(SECOND_NS)
    script.daemon.tracectl("stop")

    assert waited(script, *EVER) == (5801 * MS, 0)
    assert waited(script, *window(*before)) == (2345 * MS, 0)
    assert waited(script, *window(*after)) == (3456 * MS, 0)


def test_each_window_over_a_crash_says_that_open_waits_were_lost(
    new_script, tracectl, pid, other_pid, tmp_path
):
    script = new_script(ChunkSec=60)
    script.daemon.tracectl("start", "--off-cpu", "--pid", pid, "--pid", other_pid)
    script.let(other_pid, "compute")
    before = script.let(pid, "block"), script.run(2 * SECOND_NS)
    script.daemon.tracectl("start", "--frequency", 100)
    since_ns = script.run(SECOND_NS)
    early = window(since_ns, script.run(SECOND_NS))
    script.run(5 * SECOND_NS)
    script.crash_and_restart()
    tracectl("convert", script.daemon.store, "--time=wall", *early, "-o", tmp_path / "early.nettrace")

    def warns(*flags):
        return "lost the waits that had not ended" in tracectl("report", *flags, expect=None).stderr

    assert warns(script.daemon.store, "--time=wall", *early)
    assert warns(script.daemon.store, "--time=blocked", *early)
    assert warns(tmp_path / "early.nettrace", "--time=wall")
    assert not warns(script.daemon.store, *early)
    assert not warns(script.daemon.store, "--time=wall", *window(*before))
