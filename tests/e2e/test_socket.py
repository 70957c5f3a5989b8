"""An agent with only a socket and JSON can do the whole job, if it has the right."""

import json
import shutil
import subprocess
import sys

import pytest

from harness import folded, varlink
from harness.commands import NOBODY, TIMEOUT_S, run
from harness.paths import ROOT

CLIENT = ROOT / "examples" / "client.py"
RECORDER = "io.nettraced.Recorder"


def test_example_client_starts_asks_status_and_exports(daemon, backend, launch, tmp_path):
    workload, output = launch("shares"), tmp_path / "out.speedscope.json"
    command = [sys.executable, CLIENT, daemon.socket, str(workload.pid), output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as client:
        assert client.stdout.readline() == f"Recording with {backend}\n"
        ticked_ns = workload.work(500)
        last_words = client.communicate("\n", timeout=TIMEOUT_S)[0].split()

    assert client.returncode == 0
    assert int(last_words[-2]) == pytest.approx(ticked_ns / 1e6, rel=0.1)
    assert "shares!parse_json" in {
        frame["name"] for frame in json.loads(output.read_text())["shared"]["frames"]
    }


def test_example_client_without_the_right_is_refused(daemon, launch, new_folder):
    client = shutil.copy(CLIENT, new_folder())
    result = run(
        sys.executable, client, daemon.socket, launch("shares").pid, "/dev/null", user=NOBODY, expect=1
    )

    assert "org.varlink.service.PermissionDenied" in result.stderr
    assert daemon.status()["recording"] is False


def test_export_reply_describes_what_was_written(shares, tmp_path):
    output = tmp_path / "out"
    with output.open("wb") as file:
        parameters = {"output": 0, "since": shares.since, "until": shares.until, "format": "folded"}
        reply = varlink.call(shares.daemon.socket, f"{RECORDER}.Export", parameters, [file.fileno()])

    assert reply["parameters"]["bytes"] == output.stat().st_size
    assert reply["parameters"]["totalNs"] == folded.parse(output.read_text()).total_ns
    assert [process["pid"] for process in reply["parameters"]["processes"]] == [shares.pid]


def test_pipelined_calls_are_answered_in_order(shares):
    with varlink.connect(shares.daemon.socket) as connection:
        report = varlink.encode(f"{RECORDER}.Report", {"since": shares.since})
        connection.sendall(report + varlink.encode(f"{RECORDER}.Status"))
        assert "functions" in varlink.receive(connection)["parameters"]
        assert "recording" in varlink.receive(connection)["parameters"]


def test_introspection_describes_every_field_of_status(new_daemon):
    daemon = new_daemon()
    info = varlink.call(daemon.socket, "org.varlink.service.GetInfo")["parameters"]
    reply = varlink.call(
        daemon.socket, "org.varlink.service.GetInterfaceDescription", {"interface": RECORDER}
    )

    assert RECORDER in info["interfaces"]
    assert [field for field in daemon.status() if f"{field}:" not in reply["parameters"]["description"]] == []


@pytest.mark.parametrize(
    ("method", "parameters", "error"),
    [
        (f"{RECORDER}.Dance", {}, "org.varlink.service.MethodNotFound"),
        ("org.example.Other.Status", {}, "org.varlink.service.InterfaceNotFound"),
        (f"{RECORDER}.Status", {"colour": "red"}, "org.varlink.service.InvalidParameter"),
        (f"{RECORDER}.Report", {"since": 12}, "org.varlink.service.InvalidParameter"),
        (f"{RECORDER}.Report", {"since": "teatime"}, "org.varlink.service.InvalidParameter"),
        (f"{RECORDER}.Export", {"output": 0}, "org.varlink.service.InvalidParameter"),
        (f"{RECORDER}.Report", {}, f"{RECORDER}.NoSamples"),
    ],
)
def test_wrong_call_gets_its_error_and_a_message(new_daemon, method, parameters, error):
    reply = varlink.call(new_daemon().socket, method, parameters)
    assert reply["error"] == error
    assert reply["parameters"]["message"]


@pytest.mark.parametrize("junk", [b"hello\0", b"[]\0", b" " * 300_000], ids=["text", "array", "oversized"])
def test_junk_closes_only_its_own_connection(new_daemon, junk):
    daemon = new_daemon()

    with varlink.connect(daemon.socket) as connection, pytest.raises(ConnectionError):  # noqa: PT012
        connection.sendall(junk)
        varlink.receive(connection)
    assert daemon.status()["recording"] is False
