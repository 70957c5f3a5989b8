"""start --allocations gives a real .NET program's bytes by type, as the program itself counts them."""

import pytest

from harness.commands import wait_until
from harness.daemon import Daemon
from harness.dotnet import Pressure, bytes_by_type

PROGRAM = "Pressure!Pressure.Program"
MAKERS = {"Pressure.Order": "PlaceOrders", "System.Byte[]": "FillBuffers", "System.Int64[]": "MakeTable"}


def boost(daemon, app, *flags):
    daemon.tracectl("start", "--allocations", f"--pid={app.pid}", "--duration=5min", *flags)
    wait_until(lambda: app.account()["isSampled"], "the daemon's session", 30)


def folded(daemon, *flags):
    return daemon.tracectl(
        "export", "--last=1h", "--memory=allocated", "--format=folded", "-o-", *flags
    ).stdout


def by_type(daemon, *flags):
    return bytes_by_type(folded(daemon, *flags))


@pytest.fixture(scope="module")
def recorded(new_folder):
    """Of two recorded programs, the first is boosted at once. Ticks are asked for as events too."""
    with (
        Pressure(new_folder()) as app,
        Pressure(new_folder()) as other,
        Daemon(new_folder(), ChunkSec=60, MaxProbeShare="100%") as daemon,
    ):
        ticks = "--dotnet=Microsoft-Windows-DotNETRuntime:0x1:5"
        daemon.tracectl("start", f"--pid={app.pid}", f"--pid={other.pid}", ticks)
        boost(daemon, app)
        app.ask(1200, "allocate")
        other.ask(50, "allocate")
        was_other_sampled = other.account()["isSampled"]
        daemon.tracectl("start", "--no-dotnet")
        yield daemon, app, other, was_other_sampled


def test_each_type_has_its_bytes_once_though_ticks_are_recorded_too(recorded):
    daemon, app, *_ = recorded
    sums, known = by_type(daemon), app.account()["allocated"]

    # The rarest type has 830 samples, which vary by 2%.
    assert {name: sums[name] for name in known} == pytest.approx(known, rel=0.1)
    assert sums.total() == pytest.approx(sum(known.values()), rel=0.06)


def test_the_type_is_the_leaf_under_the_method_that_allocates(recorded):
    everything = by_type(recorded[0])
    for name, maker in MAKERS.items():
        under_maker = by_type(recorded[0], f"--focus={PROGRAM}*{maker}*")
        assert under_maker[name] > 0.99 * everything[name]
        assert under_maker[name] > 0.99 * under_maker.total()


def test_a_program_outside_the_boost_is_not_asked_for_allocations(recorded):
    daemon, app, _, was_other_sampled = recorded

    assert not was_other_sampled
    assert by_type(daemon, f"--pid={app.pid}") == by_type(daemon)


def test_the_events_end_with_the_boost(recorded):
    wait_until(lambda: not recorded[1].account()["isSampled"], "the session to end")


def test_gcstats_says_that_the_boost_has_taken_its_ticks(recorded):
    assert "sends no ticks" in recorded[0].tracectl("gcstats", "--last=1h").stderr


def test_live_is_refused_with_the_reason(recorded):
    result = recorded[0].tracectl("report", "--last=1h", "--memory=live", expect=1)
    assert "not of frees" in result.stderr


def test_the_guard_ends_a_boost_that_costs_the_runtime_too_much(new_daemon, tmp_path):
    daemon = new_daemon(ChunkSec=60, MaxProbeShare="0.1%", Backend="perf")
    with Pressure(tmp_path) as app:
        boost(daemon, app)
        wait_until(lambda: app.ask(20_000, "rush") or not app.account()["isSampled"], "the guard", 60)

    wait_until(lambda: "--max-probe-share" in daemon.log, "the guard's message")
    assert f"(pid {app.pid})" in daemon.log
    assert by_type(daemon)["System.Int32[]"] > 0


@pytest.mark.matrix
def test_a_flood_is_thinned_and_keeps_its_bytes(new_daemon, tmp_path):
    daemon = new_daemon(ChunkSec=60, MaxProbeShare="100%")
    with Pressure(tmp_path) as app:
        boost(daemon, app)
        app.ask(50_000, "flood")
        known = app.account()["allocated"]
        losses = daemon.status()["losses"]
        daemon.tracectl("stop")

    sums = by_type(daemon)
    # The runtime sends 43,000. Over 2,000 stand for the part that is thinned, so the rarer type varies by 3%.
    assert daemon.tracectl.json("report", "--last=1h", "--memory=allocated")["samples"] < 40_000
    assert {name: sums[name] for name in known} == pytest.approx(known, rel=0.16)
    assert not any(row["otherRecords"] for row in losses if row["reason"] in ("flood", "cpu-limit"))
