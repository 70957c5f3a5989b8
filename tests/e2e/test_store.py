"""The store is made of chunks that stand alone, outlive the daemon and own up to losses."""

import os
import shutil
from itertools import pairwise

import pytest

from harness.commands import run, wait_until
from harness.daemon import Daemon, chunk_span


def test_chunks_rotate_by_age_and_leave_no_gap(shares):
    spans = [chunk_span(chunk) for chunk in shares.daemon.closed_chunks()]
    assert len(spans) >= 2
    for (start, end), (next_start, _) in pairwise(spans):
        assert end == next_start
        assert (end - start).total_seconds() >= 0.99


def test_chunk_names_its_frames_with_no_other_chunk(shares, tracectl, tmp_path):
    alone = shutil.copy(shares.daemon.closed_chunks()[1], tmp_path / "alone")
    assert tracectl.folded("convert", alone).percent("shares!main") > 95


def test_store_folder_converts_to_what_the_daemon_exports(shares, tracectl):
    assert tracectl.folded("convert", shares.daemon.store, *shares.window) == shares.profile()


def test_store_is_closed_to_other_users(shares):
    assert shares.daemon.store.stat().st_mode & 0o077 == 0


@pytest.fixture
def workload(launch):
    return launch("phases")


@pytest.fixture
def slow_rotating(new_daemon, backend, workload):
    return new_daemon(Backend=backend, ChunkSec=3600, Autostart="yes", Pids=workload.pid, Frequency=999)


def test_sigterm_closes_the_chunk_with_every_sample(slow_rotating, workload, tracectl):
    ticked_ns = workload.work(500)
    slow_rotating.terminate()

    (chunk,) = slow_rotating.closed_chunks()
    assert tracectl.folded("convert", chunk).total_ns == pytest.approx(ticked_ns, rel=0.1)


@pytest.mark.parametrize("torn_tail", [b"", b"\x44\x01\x00torn", b"\xff" * 9], ids=["whole", "torn", "junk"])
def test_next_start_after_kill_9_finishes_the_open_chunk(slow_rotating, workload, tracectl, torn_tail):
    daemon = slow_rotating
    a_ns = workload.work(500)

    def flushed_ns():
        # Asking the daemon would make it flush; this waits for it to do so by itself.
        result = tracectl("--json", "report", daemon.store, expect=None)
        return result.json()["totalNs"] if result.returncode == 0 else 0

    wait_until(lambda: flushed_ns() > 0.9 * a_ns, "the periodic flush", timeout_s=30)
    daemon.kill()
    (open_chunk,) = daemon.store.glob("*.open")
    with open_chunk.open("ab") as file:
        file.write(torn_tail)

    daemon.launch()
    b_ns = workload.work(500)

    (recovered,) = daemon.closed_chunks()
    run("zstd", "--test", recovered)
    profile = daemon.tracectl.folded("export")
    assert profile.inclusive_ns("phases!phase_a") == pytest.approx(a_ns, rel=0.15)
    assert profile.inclusive_ns("phases!phase_b") == pytest.approx(b_ns, rel=0.15)


def test_full_disk_costs_only_counted_samples_and_storing_resumes(backend, new_folder, launch):
    folder = new_folder()
    small_store = 'mkdir "$0" && mount -t tmpfs -o size=8m none "$0" && exec "$@"'
    wrapper = ("unshare", "--mount", "sh", "-c", small_store, folder / "store")
    workload = launch("shares")
    limits = {"MaxUse": "8M", "KeepFree": "0"}

    with Daemon(folder, wrapper=wrapper, Backend=backend, ChunkSec="200ms", **limits) as daemon:
        filler = f"/proc/{daemon.pid}/root{daemon.store}/filler"
        daemon.record(workload.pid)
        ticked_ns = workload.work(300)
        stored_before = daemon.tracectl.json("report")["samples"]

        run("cp", "/dev/zero", filler, expect=1)
        ticked_ns += workload.work(600)
        assert daemon.tracectl.json("report")["samples"] >= stored_before
        assert "No space left" in daemon.status()["note"]

        os.unlink(filler)
        assert daemon.status()["note"] is None
        ticked_ns += workload.work(300)
        status, report = daemon.tracectl.json("stop"), daemon.tracectl.json("report")

    assert status["lost"] == report["lost"] > 0
    assert status["samples"] == report["samples"]
    assert (report["samples"] + report["lost"]) * 1e9 / 999 == pytest.approx(ticked_ns, rel=0.1)
