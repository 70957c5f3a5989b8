"""No client, however it behaves, disturbs the recording or other clients."""

import fcntl
import os
import resource
import signal
import socket
from contextlib import suppress

import pytest

from harness import needs, processes, varlink
from harness.commands import NOBODY, run, wait_until
from harness.paths import ROOT
from harness.ticks import Ticks

RECORDER = "io.nettraced.Recorder"
STATUS = varlink.encode(f"{RECORDER}.Status")


def send_junk(connect):
    for junk in (
        os.urandom(5000) + b"\0",
        b"\0" * 5000,
        b'{"method":7}\0',
        b'{"method":"a","parameters":[]}\0',
    ):
        connect().sendall(junk)


def send_an_endless_line(connect):
    with pytest.raises(ConnectionError):
        connect().sendall(b'{"method":"' + b"a" * 50_000_000)
    connect().sendall(b'{"method":"' + b"a" * 200_000)


def send_deep_json(connect):
    connect().sendall(b"[" * 200_000 + b"\0")
    start = f'{{"method":"{RECORDER}.Report","parameters":{{"pids":'.encode()
    connect().sendall(start + b"[" * 990 + b"]" * 990 + b"}}\0")


def send_stray_descriptors(connect):
    with open(os.devnull, "rb") as file:
        for message in (STATUS, b"{"):
            connection = connect()
            for _ in range(10):
                socket.send_fds(connection, [message], [file.fileno()] * 50)


def never_read_replies(connect):
    connection = connect()
    connection.setblocking(False)
    with pytest.raises(BlockingIOError):
        connection.sendall(varlink.encode("org.varlink.service.GetInfo") * 1_000_000)


def open_1000_connections(connect):
    for _ in range(1000):
        with suppress(ConnectionError):
            connect().sendall(b"{")


@pytest.fixture
def workload(launch):
    return launch("phases")


@pytest.fixture
def daemon(new_daemon, workload):
    daemon = new_daemon()
    daemon.record(workload.pid)
    return daemon


@pytest.mark.parametrize("user", [0, NOBODY], ids=["root", "stranger"])
@pytest.mark.parametrize(
    "misbehave",
    [
        send_junk,
        send_an_endless_line,
        send_deep_json,
        send_stray_descriptors,
        never_read_replies,
        open_1000_connections,
    ],
)
def test_bad_client_disturbs_nothing_and_leaves_nothing_behind(daemon, workload, cleanup, misbehave, user):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    connections = []

    def connect():
        os.seteuid(user)
        try:
            connections.append(cleanup.enter_context(varlink.connect(daemon.socket)))
        finally:
            os.seteuid(0)
        return connections[-1]

    sockets = [target for target in processes.descriptors(daemon.pid) if target.startswith("socket:")]
    with Ticks(workload.pid) as ticks:
        workload.begin(300)
        misbehave(connect)
        workload.wait()

    report = daemon.tracectl.json("report")
    assert report["totalNs"] == pytest.approx(ticks.ns_by_pid[workload.pid], rel=0.1)
    assert report["lost"] == 0

    for connection in connections:
        connection.close()
    wait_until(
        lambda: (
            {target for target in processes.descriptors(daemon.pid) if target.startswith("socket:")}
            <= set(sockets)
        ),
        "the daemon to let go of the connections",
    )
    wait_until(lambda: processes.descriptors(daemon.pid, os.devnull) == [os.devnull], "the stray descriptors")


def export_to_full_pipe(daemon, cleanup):
    reader, writer = os.pipe()
    cleanup.callback(os.close, reader)
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    connection = cleanup.enter_context(varlink.connect(daemon.socket))
    socket.send_fds(connection, [varlink.encode(f"{RECORDER}.Export", {"output": 0})], [writer])
    os.close(writer)
    return connection


def test_exports_that_are_never_read_give_up_their_turns_and_the_oldest_are_ended(daemon, workload, cleanup):
    workload.work(100)
    connections = [export_to_full_pipe(daemon, cleanup) for _ in range(12)]

    assert daemon.tracectl.folded("export").processes == {"phases"}
    assert "not being read" in varlink.receive(connections[0])["parameters"]["message"]
    wait_until(lambda: len(processes.converters(daemon.pid)) == 8, "the others to be ended")


def test_exports_beyond_the_cap_wait_their_turn_and_all_succeed(daemon, workload, cleanup):
    workload.work(100)
    samples = daemon.tracectl.json("stop")["samples"]
    connections = [cleanup.enter_context(varlink.connect(daemon.socket)) for _ in range(20)]
    for connection in connections:
        connection.sendall(varlink.encode(f"{RECORDER}.Report"))

    for connection in connections:
        assert len(processes.converters(daemon.pid)) <= 4
        assert varlink.receive(connection)["parameters"]["samples"] == samples


def test_timeline_does_not_wait_behind_jobs_that_never_end(daemon, workload, cleanup):
    workload.work(100)
    for count in range(1, 5):
        export_to_full_pipe(daemon, cleanup)
        wait_until(lambda count=count: len(processes.converters(daemon.pid)) == count, "its converter")
        for converter in processes.converters(daemon.pid):
            os.kill(converter, signal.SIGSTOP)

    assert daemon.tracectl.json("timeline")["samples"] > 0


def test_varlink_go_parses_our_interface_and_calls_it(daemon, workload, tmp_path):
    library = needs.path("/usr/share/gocode/src/github.com/varlink/go", "golang-github-varlink-go-dev")
    client = ROOT / "tests" / "harness" / "varlink_client.go"
    environment = {"GO111MODULE": "off", "GOPATH": str(library.parents[3])}
    found = run(needs.program("go"), "run", client, daemon.socket, env=environment).json()

    assert {"Start", "Stop", "Status", "Export", "Reload", "Verify"} <= set(found["methods"][RECORDER])
    assert "GetInfo" in found["methods"]["org.varlink.service"]
    assert found["status"]["pids"] == [workload.pid]
    assert found["refusal"] == f"{RECORDER}.NoSamples"
