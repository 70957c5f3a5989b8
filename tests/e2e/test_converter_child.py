"""An export runs in a child that has no privileges, and whose fate does not touch the recording."""

import fcntl
import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import processes, varlink
from harness.commands import wait_until


@dataclass(frozen=True)
class StalledExport:
    connection: socket.socket
    converter_pid: int


@pytest.fixture
def workload(launch):
    return launch("phases")


@pytest.fixture
def stalled(daemon, workload, cleanup):
    """An export to a full pipe that nobody reads."""
    daemon.record(workload.pid)
    workload.work(100)

    reader, writer = os.pipe()
    cleanup.callback(os.close, reader)
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    connection = cleanup.enter_context(varlink.connect(daemon.socket))
    socket.send_fds(connection, [varlink.encode("io.nettraced.Recorder.Export", {"output": 0})], [writer])
    os.close(writer)

    def blocked_children():
        children = processes.children(daemon.pid)
        return [pid for pid in children if "pipe_write" in Path(f"/proc/{pid}/wchan").read_text()]

    wait_until(blocked_children, "the converter to block on its output", timeout_s=30)
    (converter_pid,) = blocked_children()
    return StalledExport(connection, converter_pid)


def test_converter_has_no_privileges(stalled):
    status = processes.status(stalled.converter_pid)

    assert Path(f"/proc/{stalled.converter_pid}/exe").resolve().name == "nettraced-convert"
    assert "0" not in f"{status['Uid']} {status['Gid']} {status['Groups']}".split()
    assert [int(status[name], 16) for name in ("CapEff", "CapPrm", "CapInh", "CapAmb")] == [0, 0, 0, 0]
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    assert os.getpriority(os.PRIO_PROCESS, stalled.converter_pid) >= 10


def test_converter_holds_neither_sampling_descriptors_nor_the_stores_lock(stalled, daemon):
    held = {os.readlink(fd) for fd in Path(f"/proc/{stalled.converter_pid}/fd").iterdir()}

    assert not [target for target in held if target.startswith("anon_inode:")]
    assert not held & {str(daemon.store), str(daemon.store / "lock")}


def test_stalled_export_holds_up_neither_recording_nor_other_exports(stalled, daemon, workload):
    ticked_ns = workload.work(500)
    profile = daemon.tracectl.folded("export")
    assert profile.inclusive_ns("phases!phase_b") == pytest.approx(ticked_ns, rel=0.1)


def test_converter_that_dies_fails_only_its_own_export(stalled, daemon):
    os.kill(stalled.converter_pid, signal.SIGKILL)

    assert varlink.receive(stalled.connection)["error"] == "io.nettraced.Recorder.Failed"
    assert daemon.status()["recording"] is True
    assert daemon.tracectl.folded("export").processes == {"phases"}


def test_client_that_hangs_up_ends_its_export(stalled, daemon):
    stalled.connection.close()
    wait_until(
        lambda: stalled.converter_pid not in processes.children(daemon.pid), "the converter to end", 30
    )


def test_window_of_an_export_that_waits_for_its_turn_ends_at_the_call(daemon, workload, cleanup):
    daemon.record(workload.pid)
    ticked_ns = workload.work(200)

    # Each four of these keep their turns for 300 ms.
    reader, writer = os.pipe()
    cleanup.callback(os.close, reader)
    cleanup.callback(os.close, writer)
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    for _ in range(24):
        ahead = cleanup.enter_context(varlink.connect(daemon.socket))
        socket.send_fds(ahead, [varlink.encode("io.nettraced.Recorder.Export", {"output": 0})], [writer])
    last = cleanup.enter_context(varlink.connect(daemon.socket))
    last.sendall(varlink.encode("io.nettraced.Recorder.Report", {"last": "1h"}))
    varlink.call(daemon.socket, "io.nettraced.Recorder.Status")
    workload.work(200)

    # The daemon may read the call a little late. A window that ended at its turn would hold twice as much.
    assert varlink.receive(last)["parameters"]["totalNs"] == pytest.approx(ticked_ns, rel=0.4)


def test_status_comes_without_quality_if_that_report_gets_no_turn(new_daemon, launch, tracectl, new_folder):
    daemon, workload = new_daemon(), launch("shares")
    daemon.record(workload.pid)
    workload.work(200)
    reply = varlink.call(daemon.socket, "io.nettraced.Recorder.Status")
    path = new_folder() / "busy"

    # It answers the first call as the daemon did, and leaves the second waiting.
    with socket.socket(socket.AF_UNIX) as busy, ThreadPoolExecutor() as pool:
        busy.bind(str(path))
        busy.listen()
        status = pool.submit(tracectl.json, "--socket", path, "status")
        with busy.accept()[0] as first:
            varlink.receive(first)
            first.sendall(json.dumps(reply).encode() + b"\0")
        with busy.accept()[0] as second:
            assert varlink.receive(second)["method"] == "io.nettraced.Recorder.Report"
            assert status.result() == {**reply["parameters"], "quality": None}
