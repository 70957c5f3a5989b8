"""Neither a client nor a traced process can make the daemon hang, leak or swell."""

import contextlib
import os
import signal
import socket
import struct
import time
from pathlib import Path

import pytest

from harness import processes, varlink
from harness.commands import NOBODY, TIMEOUT_S, wait_until
from harness.jit_files import JITDUMP_HEADER, jitdump_load
from harness.pauses import stopped
from harness.workloads import Workload


@pytest.fixture
def lingering(cleanup):
    """A socket whose last close blocks for longer than any test waits."""
    server = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    sender = cleanup.enter_context(socket.create_connection(server.getsockname()))
    cleanup.enter_context(server.accept()[0])
    sender.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True:
            sender.send(bytes(65536))
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 10 * TIMEOUT_S))
    return sender


@pytest.mark.parametrize("user", [0, NOBODY], ids=["with a right", "without"])
def test_descriptor_that_blocks_when_closed_does_not_hang_the_daemon(new_daemon, lingering, user):
    daemon = new_daemon()
    os.seteuid(user)
    try:
        connection = varlink.connect(daemon.socket)
    finally:
        os.seteuid(0)

    # The daemon gets the descriptor only after ours is closed, so that its close is the last.
    with connection:
        os.kill(daemon.pid, signal.SIGSTOP)
        socket.send_fds(connection, [varlink.encode("org.varlink.service.GetInfo")], [lingering.fileno()])
        lingering.close()
        os.kill(daemon.pid, signal.SIGCONT)
        assert varlink.receive(connection)["parameters"]["product"] == "nettraced"


def test_exports_whose_clients_hang_up_leave_no_descriptor(new_daemon):
    daemon = new_daemon()
    descriptors = Path(f"/proc/{daemon.pid}/fd")
    report = varlink.encode("io.nettraced.Recorder.Report")
    (opener,) = processes.children(daemon.pid)

    def is_idle_with(count):
        return set(processes.children(daemon.pid)) == {opener} and len(os.listdir(descriptors)) <= count

    varlink.call(daemon.socket, "io.nettraced.Recorder.Report")
    before = len(os.listdir(descriptors))
    for _ in range(20):
        with varlink.connect(daemon.socket) as connection:
            connection.sendall(report)
    varlink.call(daemon.socket, "org.varlink.service.GetInfo")
    wait_until(lambda: is_idle_with(before), "the daemon to let go of the exports", timeout_s=20)


def test_forks_of_a_process_with_many_stale_mappings_take_bounded_memory(new_daemon, launch):
    # A sanitizer holds on to freed memory.
    no_quarantine = f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:quarantine_size_mb=1"
    daemon = new_daemon(wrapper=("env", no_quarantine))
    workload = launch("churn", sanitize=False)
    daemon.record(workload.pid, frequency_hz=1)
    before = processes.peak_resident_bytes(daemon.pid)

    workload.work(600)
    daemon.status()

    # Unbounded, the copies would take 600 times 400 kB.
    assert processes.peak_resident_bytes(daemon.pid) - before < 100e6


@pytest.mark.parametrize("started", ["before the daemon", "under the daemon"])
@pytest.mark.parametrize("run_it", ['"$1/shares"', 'chroot "$1" /shares'], ids=["on a mount", "in a chroot"])
def test_mount_can_be_unmounted_as_soon_as_its_program_has_exited(
    daemon, compiled, new_folder, cleanup, started, run_it
):
    program = compiled("shares", flags=("-O2", "-static"), sanitize=False)
    pause = "echo ready; read ms; " if started == "under the daemon" else ""
    script = f'mount -t tmpfs none "$1" && cp "$0" "$1" && {{ {pause}{run_it}; }} && umount "$1"'
    workload = cleanup.enter_context(
        Workload("unshare", "--mount", "sh", "-c", script, program, new_folder())
    )
    daemon.record(workload.pid)
    if pause:
        workload.work(0)

    workload.work(300)
    profile = daemon.tracectl.folded("export", "--comm", "shares")
    assert profile.percent("shares!parse_json") == pytest.approx(60, abs=10)
    workload.finish()  # fails if umount does


@pytest.mark.parametrize(
    "run_it",
    ['"$1/jit_writer" "$1/jit-1.dump"', 'chroot "$1" /jit_writer /jit-1.dump'],
    ids=["on a mount", "in a chroot"],
)
def test_mount_can_be_unmounted_as_soon_as_the_writer_of_its_jitdump_has_exited(
    new_daemon, compiled, new_folder, cleanup, run_it
):
    program, folder = compiled("jit_writer", flags=("-O2", "-static"), sanitize=False), new_folder()
    script = f'mount -t tmpfs none "$1" && cp "$0" "$1" && touch "$1/jit-1.dump" && {run_it} && umount "$1"'
    workload = cleanup.enter_context(Workload("unshare", "--mount", "sh", "-c", script, program, folder))
    (pid,) = processes.children(workload.pid)
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    address = next(int(line.split("-")[0], 16) for line in maps if " rwxp " in line)
    daemon = new_daemon(ChunkSec=60)
    daemon.record(workload.pid)

    with Path(f"/proc/{workload.pid}/root{folder}/jit-1.dump").open("wb", buffering=0) as dump:
        for name, header in (("first", JITDUMP_HEADER), ("second", b"")):
            dump.write(header + jitdump_load(time.monotonic_ns(), address, 16, name))
            workload.work_unwatched(100)
            assert f"[anon]!{name}" in daemon.tracectl.folded("export").frames
    with stopped(daemon.pid):
        workload.finish()  # fails if umount does
