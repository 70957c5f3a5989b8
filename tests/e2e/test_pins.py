"""A pinned window outlasts retention and restarts, within a quota of its own."""

import pytest

from harness.commands import now, wait_until
from harness.daemon import chunk_span


@pytest.fixture
def workload(launch):
    return launch("phases")


@pytest.fixture
def daemon(new_daemon, workload):
    daemon = new_daemon(ChunkSec="100ms")
    daemon.record(workload.pid)
    return daemon


def configure(daemon, text):
    daemon.config.write_text(text)
    daemon.tracectl("reload")


def names(daemon):
    return [pin["name"] for pin in daemon.tracectl.json("pin", "--list")["pins"]]


def test_pin_outlasts_retention_and_a_crash_until_it_is_removed(daemon, workload):
    workload.work(300)
    since = now()
    workload.work(300)
    daemon.tracectl("pin", "--since", since, "--name", "outage")
    expected = daemon.tracectl.folded("export", "--pin", "outage")
    workload.work(300)
    assert expected.percent("phases!phase_b") > 95

    daemon.kill()
    oldest = daemon.closed_chunks()[0]
    daemon.config.write_text("MaxRetentionSec=1ms\n")
    daemon.launch()
    wait_until(lambda: not oldest.exists(), "retention")
    assert daemon.tracectl.folded("export", "--pin", "outage") == expected

    daemon.tracectl("pin", "--remove", "outage")
    wait_until(lambda: not daemon.closed_chunks(), "the pin's chunks to go")
    assert "pin --list" in daemon.tracectl("export", "--pin", "outage", "-o", "-", expect=1).stderr


def test_pin_may_reach_into_the_future_and_takes_no_room_from_the_history(daemon, workload):
    configure(daemon, "MaxUse=64K\nMaxPinUse=10M\n")
    daemon.tracectl("pin", "--since", now(), "--until", f"@{float(now()[1:]) + 3600:.0f}", "--name", "all")
    ticked_ns = workload.work(2500)

    assert daemon.tracectl.json("report", "--pin", "all")["totalNs"] == pytest.approx(ticked_ns, rel=0.1)
    assert daemon.status()["pinnedBytes"] > 64 * 1024


def test_pin_that_outgrows_the_quota_ends_there_and_says_so(daemon, workload):
    configure(daemon, "MaxPinUse=16K\n")
    daemon.tracectl("pin", "--since", now(), "--until", f"@{float(now()[1:]) + 3600:.0f}", "--name", "all")
    workload.work(1000)

    assert 0 < daemon.status()["pinnedBytes"] <= 16 * 1024
    assert "the pin all ends early" in daemon.log


def test_pins_take_the_room_of_a_chunk_that_still_grows(new_daemon, workload):
    daemon = new_daemon(ChunkSec="10min")
    daemon.record(workload.pid)
    workload.work(100)
    daemon.tracectl("pin", "--name", "first")
    daemon.tracectl("pin", "--name", "second")

    listed = daemon.tracectl.json("pin", "--list")
    assert listed["bytes"] == listed["pins"][0]["bytes"] > 0
    assert daemon.status()["pinnedBytes"] >= listed["bytes"]


def test_pin_keeps_its_selection(new_daemon, launch):
    daemon, wanted, other = new_daemon(), launch("shares"), launch("phases")
    daemon.record(wanted.pid, other.pid)
    wanted.work(50)
    other.work(50)
    daemon.tracectl("pin", "--comm", "shares", "--name", "mine")

    assert daemon.tracectl.folded("export", "--pin", "mine").processes == {"shares"}
    assert daemon.tracectl.folded("export", "--pin", "mine", "--comm", "phases").processes == {"phases"}


def test_diff_of_a_pin_has_the_same_processes_in_its_base(new_daemon, launch):
    daemon, wanted, other = new_daemon(), launch("shares"), launch("phases")
    daemon.record(wanted.pid, other.pid)
    wanted.work(50)
    other.work(50)
    since = now()
    wanted.work(50)
    daemon.tracectl("pin", "--since", since, "--comm", "shares", "--name", "mine")

    before = daemon.tracectl.json("report", "--until", since, "--comm", "shares")
    assert daemon.tracectl.json("diff", "--pin", "mine")["base"]["totalNs"] == before["totalNs"]


def test_automatic_pins_make_way_but_others_do_not(daemon, workload):
    workload.work(800)
    daemon.tracectl("stop")
    spans = [chunk_span(chunk) for chunk in daemon.closed_chunks() if chunk.stat().st_size <= 4096]
    windows = [("--since", start.isoformat(), "--until", end.isoformat()) for start, end in spans]
    configure(daemon, "MaxPinUse=4K\n")

    daemon.tracectl("pin", *windows[0], "--name", "failed", "--automatic")
    assert names(daemon)[0].startswith("failed-20")
    daemon.tracectl("pin", *windows[1], "--name", "kept")
    assert names(daemon) == ["kept"]
    assert "raise MaxPinUse" in daemon.tracectl("pin", *windows[2], "--name", "more", expect=1).stderr
    assert names(daemon) == ["kept"]


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--name", "../up"], 2, "letters, digits"),
        ([], 2, "--name"),
        (["--list", "--last", "5min"], 2, "alone"),
        (["--name", "old", "--until", "2001-01-01"], 1, "holds nothing"),
        (["--name", "taken"], 1, "already"),
        (["--remove", "nothing"], 1, "no pin"),
    ],
)
def test_mistake_gets_its_remedy(daemon, flags, status, words):
    daemon.tracectl("pin", "--name", "taken")
    assert words in daemon.tracectl("pin", *flags, expect=status).stderr
