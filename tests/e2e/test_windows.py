"""An export holds the window that was asked for, and does not disturb the recording."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone

import pytest

from harness.commands import now
from harness.daemon import Daemon, chunk_span
from harness.ticks import Ticks
from harness.workloads import Workload


@dataclass(frozen=True)
class Phases:
    daemon: Daemon
    start: str
    turn: str
    end: str
    a_ns: int
    b_ns: int

    def window(self, since, until):
        return self.daemon.tracectl.folded("export", "--since", since, "--until", until)


@pytest.fixture(scope="module")
def phases(backend, compiled, new_folder):
    with Daemon(new_folder(), Backend=backend) as daemon, Workload(compiled("phases")) as workload:
        daemon.record(workload.pid)
        start = now()
        a_ns = workload.work(2200)
        turn = now()
        b_ns = workload.work(2200)
        assert len(daemon.closed_chunks()) >= 2
        yield Phases(daemon, start, turn, now(), a_ns, b_ns)


def between(since, until, fraction):
    first, last = float(since[1:]), float(until[1:])
    return f"@{first + fraction * (last - first):.6f}"


def phases_in(profile):
    return {frame for frame in profile.frames if frame.startswith("phases!phase_")}


def test_window_inside_a_phase_holds_only_that_phase(phases):
    in_a = phases.window(between(phases.start, phases.turn, 0.2), between(phases.start, phases.turn, 0.8))
    in_b = phases.window(between(phases.turn, phases.end, 0.2), between(phases.turn, phases.end, 0.8))
    assert phases_in(in_a) == {"phases!phase_a"}
    assert phases_in(in_b) == {"phases!phase_b"}


def test_window_that_ends_with_a_phase_holds_all_of_it_and_nothing_of_the_next(phases):
    a, b = phases.window(phases.start, phases.turn), phases.window(phases.turn, phases.end)
    assert (phases_in(a), phases_in(b)) == ({"phases!phase_a"}, {"phases!phase_b"})
    assert (a.total_ns, b.total_ns) == pytest.approx((phases.a_ns, phases.b_ns), rel=0.05)


@pytest.mark.parametrize("fraction", [0.13, 0.5, 0.77])
def test_adjacent_windows_add_up_exactly_to_their_union(phases, fraction):
    cut = between(phases.start, phases.end, fraction)
    parts = phases.window(phases.start, cut) + phases.window(cut, phases.end)
    assert parts == phases.window(phases.start, phases.end)


def test_windows_that_meet_where_a_chunk_ends_add_up_exactly(phases):
    cut = chunk_span(phases.daemon.closed_chunks()[0])[1].isoformat()
    parts = phases.window(phases.start, cut) + phases.window(cut, phases.end)
    assert parts == phases.window(phases.start, phases.end)


def test_local_time_names_the_same_moment_as_unix_time(phases):
    # The client's zone counts, although the daemon runs in another.
    in_tokyo = datetime.fromtimestamp(float(phases.turn[1:]), timezone(timedelta(hours=9)))
    arguments = ("export", "--since", in_tokyo.strftime("%F %T.%f"), "--until", phases.end)
    by_local_time = phases.daemon.tracectl.folded(*arguments, env={"TZ": "JST-9"})
    assert by_local_time == phases.window(phases.turn, phases.end)


def test_window_that_is_only_partly_held_gets_a_warning(phases):
    def messages(since):
        window = ("--since", since, "--until", phases.turn)
        return phases.daemon.tracectl("export", *window, "-o", "-").stderr

    assert "partly held" in messages("-1h")
    assert "partly held" not in messages(between(phases.start, phases.turn, 0.5))


def test_export_includes_the_samples_of_a_moment_ago(new_daemon, backend, launch):
    daemon, workload = new_daemon(Backend=backend, ChunkSec=3600), launch("phases")
    daemon.record(workload.pid)

    for phase in ("phases!phase_a", "phases!phase_b"):
        ticked_ns = workload.work(300)
        assert daemon.tracectl.folded("export").inclusive_ns(phase) == pytest.approx(ticked_ns, rel=0.15)


def test_recording_goes_on_through_exports(daemon, launch):
    workload = launch("shares")
    daemon.record(workload.pid)
    first_ns = workload.work(50)

    totals_ns = []
    with Ticks(workload.pid) as ticks:
        workload.begin(1500)
        while not workload.is_idle(timeout_s=0.1):
            totals_ns.append(daemon.tracectl.folded("export", "--last", "1h").total_ns)
        workload.wait()

    assert totals_ns == sorted(totals_ns)
    assert daemon.status()["lost"] == 0
    final_ns = daemon.tracectl.folded("export", "--last", "1h").total_ns
    assert final_ns == pytest.approx(first_ns + ticks.ns_by_pid[workload.pid], rel=0.05)


def test_window_by_time_of_day_may_end_in_a_few_minutes(daemon, launch):
    workload = launch("shares")
    daemon.record(workload.pid)
    workload.work(100)

    # A zone in which it is about noon, far from the change of date.
    hours_ahead = 12 - datetime.now(UTC).hour
    local = datetime.now(UTC) + timedelta(hours=hours_ahead)
    since, until = (f"{local + timedelta(minutes=minutes):%H:%M}" for minutes in (-2, 3))
    window = ("--until", until, "--since", since)
    assert daemon.tracectl.json("report", *window, env={"TZ": f"XYZ{-hours_ahead}"})["samples"] > 0
