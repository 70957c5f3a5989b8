"""A store whose disk hangs holds up neither sampling nor the daemon's answers."""

import os
import socket

import pytest

from harness import varlink
from harness.commands import now, wait_until
from harness.daemon import FREQUENCY_HZ, Daemon
from harness.fuse import Fuse


@pytest.fixture
def fuse(new_folder, cleanup):
    return Fuse(new_folder, cleanup)


@pytest.fixture
def daemon_on_fuse(fuse, new_folder, cleanup, monkeypatch):
    # LeakSanitizer must stop every thread as the daemon ends, and would wait for those that hang.
    monkeypatch.setenv("ASAN_OPTIONS", f"{os.environ.get('ASAN_OPTIONS', '')}:detect_leaks=0")

    def launch(*environment, **settings):
        daemon = Daemon(new_folder(), wrapper=(*fuse.enter, "env", *environment), **settings)
        daemon.command += ["--store", fuse.mount]
        return cleanup.enter_context(daemon)

    return launch


def await_note(daemon, words):
    wait_until(lambda: words in (daemon.status()["note"] or ""), "the note")


def test_samples_wait_for_the_disk_while_status_answers_and_the_watchdog_is_fed(
    daemon_on_fuse, fuse, launch, new_folder, cleanup
):
    manager, address = (
        cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)),
        new_folder() / "n",
    )
    manager.bind(str(address))
    daemon, workload = daemon_on_fuse(f"NOTIFY_SOCKET={address}", "WATCHDOG_USEC=1000000"), launch("shares")
    daemon.record(workload.pid)

    fuse.hang()
    manager.settimeout(10)
    workload.begin(500)
    pings = 0
    while pings < 5 or not workload.is_idle():
        pings += manager.recv(256) == b"WATCHDOG=1"
    manager.close()
    workload.wait()
    await_note(daemon, f"the disk of {fuse.mount} has not answered")
    since, ticked_ns = now(), workload.work(300)

    fuse.answer()
    wait_until(lambda: daemon.status()["note"] is None, "the disk to catch up")
    assert daemon.tracectl.json("report", "--since", since)["totalNs"] == pytest.approx(ticked_ns, rel=0.1)
    assert daemon.tracectl.json("report", "--until", since)["totalNs"] > 0.4e9
    status = daemon.tracectl.json("stop")
    assert (status["lost"], status["note"]) == (0, None)
    assert daemon.tracectl.json("verify")["chunks"] == len(list(fuse.source.glob("*.zst"))) >= 2


def test_what_overflows_is_counted_and_storing_resumes(daemon_on_fuse, fuse, launch):
    daemon, workload = daemon_on_fuse(MaxUse="64K", ChunkSec="100ms", MaxPinUse="10M"), launch("call_tree")
    daemon.record(workload.pid)
    daemon.tracectl("pin", "--since", now(), "--until", f"@{float(now()[1:]) + 3600:.0f}", "--name", "all")

    fuse.hang()
    ticked_ns = 0
    while daemon.status()["lost"] == 0:
        ticked_ns += workload.work(500)
        assert ticked_ns < 30e9
    assert "memory for what waits is used up" in daemon.status()["note"]

    fuse.answer()
    wait_until(lambda: "storing again" in daemon.log, "storing to resume")
    ticked_ns += workload.work(200)
    status, report = daemon.tracectl.json("stop"), daemon.tracectl.json("report", "--pin", "all")
    assert {loss["reason"] for loss in status["losses"] if loss["samples"]} == {"store-failed"}
    assert (report["samples"], report["lost"]) == (status["samples"], status["lost"])
    assert report["totalNs"] + report["lost"] * 1e9 / FREQUENCY_HZ == pytest.approx(ticked_ns, rel=0.05)


def test_every_call_is_answered_and_sigterm_ends_the_daemon(daemon_on_fuse, fuse, launch):
    daemon, workload = daemon_on_fuse(), launch("shares")
    daemon.record(workload.pid)
    workload.work(50)
    daemon.tracectl("pin", "--name", "early")
    daemon.tracectl("stop")

    fuse.hang()
    assert "does not answer" in daemon.tracectl("export", "-o", "-", expect=1).stderr
    with varlink.connect(daemon.socket) as connection:
        connection.sendall(varlink.encode("io.nettraced.Recorder.NextChunk", {}))
        assert "does not answer" in varlink.receive(connection)["parameters"]["message"]
    for flags in (("--name", "late"), ("--remove", "early")):
        assert "does not answer" in daemon.tracectl("pin", *flags, expect=1).stderr
    assert [pin["name"] for pin in daemon.tracectl.json("pin", "--list")["pins"]] == ["late"]
    assert "started.conf is written" in daemon.tracectl("start", "--pid", workload.pid).stderr
    daemon.tracectl("reload")
    assert daemon.status()["recording"] is True

    daemon.terminate()
    assert "what it has not taken is lost" in daemon.log
