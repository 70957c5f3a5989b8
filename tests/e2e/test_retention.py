"""The store stays within its limits, and gives up its oldest history first."""

import fcntl
import os
import socket
from contextlib import suppress
from pathlib import Path

import pytest

from harness import processes, varlink
from harness.commands import now, run, wait_until
from harness.daemon import Daemon, chunk_span

KIB = 1024


def sizes(store):
    found = []
    for path in store.glob("*.nettrace.zst*"):
        with suppress(FileNotFoundError):
            found.append(path.stat().st_size)
    return found


def on_own_disk(folder, size):
    script = f'mkdir "$0" && mount -t tmpfs -o size={size} none "$0" && exec "$@"'
    return ("unshare", "--mount", "sh", "-c", script, folder / "store")


def seen_by(daemon):
    return Path(f"/proc/{daemon.pid}/root{daemon.store}")


def test_store_never_passes_max_use_by_more_than_one_chunk(new_daemon, launch):
    daemon, workload = new_daemon(MaxUse="64K", ChunkSec=3600), launch("call_tree")
    daemon.record(workload.pid, frequency_hz=4999)
    first = daemon.status()["oldest"]

    fullest = 0
    for _ in range(40):
        workload.work(30)
        status, held = daemon.status(), sizes(daemon.store)
        assert sum(held) - max(held) <= 64 * KIB
        fullest = max(fullest, sum(held))

    assert fullest > 32 * KIB
    assert status["oldest"] > first
    assert status["maxUseBytes"] == 64 * KIB
    assert daemon.tracectl.json("verify")["chunks"] >= 3


def test_lower_limit_holds_from_the_next_start_and_keeps_the_newest(new_daemon, launch):
    daemon, workload = new_daemon(ChunkSec="100ms"), launch("shares")
    daemon.record(workload.pid)
    workload.work(2500)
    daemon.terminate()
    before = daemon.closed_chunks()

    daemon.config.write_text("MaxUse=64K\n")
    daemon.launch()
    after = daemon.closed_chunks()
    assert 8 <= len(after) < len(before)
    assert after == before[-len(after) :]


def test_chunks_go_when_they_pass_max_retention_even_while_nothing_is_recorded(new_daemon, launch):
    daemon, workload = new_daemon(MaxRetentionSec=3), launch("shares")
    daemon.record(workload.pid)
    workload.work(100)
    daemon.tracectl("stop")
    end = chunk_span(daemon.closed_chunks()[-1])[1]

    wait_until(lambda: not daemon.closed_chunks(), "the chunks to expire")
    assert float(now()[1:]) >= end.timestamp() + 3
    assert daemon.status()["oldest"] is None


def test_store_gives_way_so_that_keep_free_stays_free(new_folder, launch):
    folder, workload = new_folder(), launch("shares")
    settings = {"ChunkSec": "100ms", "MaxUse": "1G", "KeepFree": "960K"}

    with Daemon(folder, wrapper=on_own_disk(folder, "1m"), **settings) as daemon:
        daemon.record(workload.pid)
        first = daemon.status()["oldest"]
        workload.work(2500)
        status, disk = daemon.tracectl.json("stop"), os.statvfs(seen_by(daemon))

    assert 960 * KIB <= disk.f_bavail * disk.f_frsize < 980 * KIB
    assert status["oldest"] > first
    assert status["lost"] == 0


def test_read_only_disk_pauses_storing_says_so_and_resumes(new_folder, launch):
    folder, workload = new_folder(), launch("phases")
    script = 'mkdir "$0" && mount -t tmpfs -o ro none "$0" && exec "$@"'

    with Daemon(folder, wrapper=("unshare", "--mount", "sh", "-c", script, folder / "store")) as daemon:
        daemon.record(workload.pid)
        lost_ns = workload.work(300)
        assert "Read-only file system" in daemon.status()["note"]

        run("nsenter", "--mount", f"--target={daemon.pid}", "mount", "-o", "remount,rw", daemon.store)
        wait_until(lambda: "storing again" in daemon.log, "storing to resume")
        kept_ns = workload.work(300)
        assert daemon.tracectl.folded("export").total_ns == pytest.approx(kept_ns, rel=0.1)
        assert daemon.status()["lost"] * 1e9 / 999 == pytest.approx(lost_ns, rel=0.1)
        assert "nothing is being stored" in daemon.log


def test_running_export_survives_the_removal_of_its_chunks(new_daemon, launch, cleanup):
    daemon, workload = new_daemon(ChunkSec="100ms"), launch("shares")
    daemon.record(workload.pid, frequency_hz=4999)
    workload.work(1500)
    samples = daemon.tracectl.json("stop")["samples"]

    # Events are written as they are read, so a full pipe holds the export at one of its first chunks.
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4 * KIB)
    output = cleanup.enter_context(open(reader, "rb"))  # noqa: SIM115
    connection = cleanup.enter_context(varlink.connect(daemon.socket))
    call = varlink.encode("io.nettraced.Recorder.Events", {"output": 0, "names": ["cpu"], "json": True})
    socket.send_fds(connection, [call], [writer])
    os.close(writer)
    first_line = output.readline()

    daemon.config.write_text("MaxRetentionSec=1ms\n")
    daemon.tracectl("reload")
    wait_until(lambda: not daemon.closed_chunks(), "the chunks to go")
    assert len(processes.descriptors(daemon.pid, "(deleted)")) > 5

    assert len([first_line, *output]) == samples
    assert varlink.receive(connection)["parameters"]["events"] == samples
    wait_until(lambda: not processes.descriptors(daemon.pid, ".zst (deleted)"), "their space to be freed")


def test_chunk_that_a_crash_left_open_is_exported_though_it_cannot_be_closed(new_daemon, launch):
    daemon, workload = new_daemon(ChunkSec=3600), launch("shares")
    daemon.record(workload.pid)
    workload.work(100)
    since = now()
    ticked_ns = workload.work(300)
    daemon.status()
    daemon.kill()

    script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    daemon.command[:0] = ("unshare", "--mount", "sh", "-c", script, daemon.store)
    daemon.launch()
    assert not daemon.closed_chunks()
    assert daemon.tracectl.json("report", "--since", since)["totalNs"] == pytest.approx(ticked_ns, rel=0.1)


def test_store_that_may_take_all_of_its_disk_still_turns_over(new_folder, launch):
    folder, workload = new_folder(), launch("shares")
    settings = {"ChunkSec": "100ms", "MaxUse": "1G", "KeepFree": "0"}

    with Daemon(folder, wrapper=on_own_disk(folder, "1m"), **settings) as daemon:
        (seen_by(daemon) / "other").write_bytes(bytes(800 * KIB))
        daemon.record(workload.pid)
        first = daemon.status()["oldest"]
        wait_until(lambda: workload.work(200) and daemon.status()["oldest"] > first, "a chunk to make room")
        assert "nothing is being stored" not in daemon.log


def test_chunk_that_cannot_be_removed_does_not_keep_the_later_ones(new_folder, launch):
    folder, workload = new_folder(), launch("shares")

    with Daemon(folder, wrapper=on_own_disk(folder, "64m"), ChunkSec="100ms") as daemon:
        daemon.record(workload.pid)
        workload.work(500)
        daemon.tracectl("stop")
        oldest, *later = sorted(seen_by(daemon).glob("*.zst"))
        stuck = daemon.store / oldest.name
        run("nsenter", "--mount", f"--target={daemon.pid}", "mount", "--bind", stuck, stuck)

        daemon.config.write_text("MaxRetentionSec=1ms\n")
        daemon.tracectl("reload")
        assert later
        wait_until(lambda: list(seen_by(daemon).glob("*.zst")) == [oldest], "the later chunks to go")
        assert f"cannot remove {stuck}" in daemon.log
