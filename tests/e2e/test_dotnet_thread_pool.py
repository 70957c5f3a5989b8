"""--dotnet threadpool shows a real .NET program that starves its pool, and leaves its own counters alone."""

import json

import pytest

from harness.commands import now, wait_until
from harness.daemon import Daemon
from harness.dotnet import Pressure, trace_to
from harness.jit_files import RUNTIME

# Each work item blocks, so it either holds a thread or waits in the queue.
ITEMS = 200
QUEUE, THREADS = "threadpool-queue", "threadpool-threads"
PATIENCE_S = 30


def timeline(tracectl, *arguments):
    result = tracectl("timeline", "--json", "--step=1s", *arguments, expect=None)
    return json.loads(result.stdout) if result.returncode == 0 else {}


def peaks(chart):
    """Of the queue and of the threads, in each step that has both."""
    lines = {line["name"]: line["peaks"] for line in chart.get("levels", [])}
    return [
        pair for pair in zip(lines.get(QUEUE, []), lines.get(THREADS, []), strict=False) if None not in pair
    ]


def starved_counts(chart):
    return [threads for queue, threads in peaks(chart) if abs(queue + threads - ITEMS) <= 4]


def starvations(chart):
    return sum(mark["count"] for mark in chart["marks"] if mark["kind"] == "starvation")


def blocked(daemon, app):
    return timeline(daemon.tracectl, "--time=blocked", "--last=2min", f"--pid={app.pid}")


@pytest.fixture(scope="module")
def trace(new_folder):
    return new_folder() / "watched.nettrace"


@pytest.fixture(scope="module")
def recorded(new_folder, trace):
    """Two programs starve. The second has its own counters on, every two seconds, and writes the trace."""
    tracing = trace_to(trace, f"System.Runtime:0:1,{RUNTIME}:0x10000:4")
    with (
        Pressure(new_folder()) as app,
        Pressure(new_folder(), *tracing) as watched,
        Daemon(new_folder(), ChunkSec=60) as daemon,
    ):
        watched.ask(2, "watch")
        daemon.tracectl(
            "start", f"--pid={app.pid}", f"--pid={watched.pid}", "--off-cpu", "--dotnet=threadpool"
        )
        for each in (app, watched):
            each.ask(ITEMS, "starve")
        wait_until(lambda: len(set(starved_counts(blocked(daemon, app)))) > 1, "the pool to grow", PATIENCE_S)
        threads = app.account()["threads"]
        daemon.tracectl("stop")
        yield daemon, app, watched, threads


def test_the_queue_and_the_threads_stand_beside_blocked_time(recorded):
    daemon, app, _, threads = recorded
    chart = blocked(daemon, app)
    counts = starved_counts(chart)

    assert chart["totalNs"] > 0
    assert counts == sorted(counts)
    assert counts[0] < counts[-1] <= threads + 4 < ITEMS / 2


def test_the_text_has_them_too(recorded):
    text = recorded[0].tracectl("timeline", "--time=blocked", "--last=2min").stdout
    assert "thread pool queue" in text
    assert "thread pool threads" in text
    assert "starvation" in text


def test_starvation_is_marked_alike_from_chunks_and_from_summaries(recorded):
    fine, coarse = (recorded[0].tracectl.json("timeline", "--step", step) for step in ("1s", "10s"))
    assert starvations(fine) == starvations(coarse) > 0


def test_a_nettrace_export_keeps_them(recorded, tracectl, tmp_path):
    daemon, app, *_ = recorded
    export = tmp_path / "app.nettrace"
    daemon.tracectl("export", "--last=2min", "--time=wall", f"--pid={app.pid}", "-o", export)

    assert set(peaks(timeline(tracectl, export, "--time=blocked"))) == set(peaks(blocked(daemon, app)))


def test_no_other_counter_is_stored(recorded):
    listed = recorded[0].tracectl("events", "--last=1h").stdout
    assert "EventCounters" not in listed
    assert RUNTIME not in listed


def test_a_programs_own_counters_keep_their_interval_and_go_on(recorded):
    daemon, _, watched, _ = recorded
    count = len(watched.account()["intervals"])
    wait_until(lambda: len(watched.account()["intervals"]) > count, "its next counters", PATIENCE_S)

    assert set(watched.account()["intervals"]) == {"Interval=2000"}
    assert starved_counts(blocked(daemon, watched))


@pytest.mark.matrix
def test_a_second_recording_turns_the_counters_on_again(recorded, new_daemon):
    app, daemon = recorded[1], new_daemon(ChunkSec=60)
    daemon.tracectl("start", f"--pid={app.pid}", "--off-cpu", "--dotnet=threadpool")
    wait_until(lambda: starved_counts(blocked(daemon, app)), "the counters", PATIENCE_S)


def test_a_runtimes_own_trace_gives_them_too(recorded, tracectl, trace):
    recorded[2].finish()
    chart = timeline(tracectl, trace, "--time=blocked")

    assert starved_counts(chart)
    assert starvations(chart) > 0


def test_an_idle_apps_memory_keeps_its_name_through_a_change_of_settings(new_daemon, tmp_path):
    def programs(*window):
        return [row["name"] for row in timeline(daemon.tracectl, "--memory", *window).get("series", [])]

    daemon = new_daemon(ChunkSec=60)
    with Pressure(tmp_path) as app:
        daemon.record(app.pid)
        wait_until(lambda: app.ask(200, "allocate") or "Pressure" in programs(), "its name", PATIENCE_S)
        since = now()
        daemon.tracectl("start", "--frequency=49")
        daemon.tracectl("stop")

    assert programs(f"--since={since}") == ["Pressure"]
