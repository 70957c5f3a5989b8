"""The daemon lists the events of its store."""

import json
import os
import signal
import subprocess

from harness import varlink
from harness.commands import TIMEOUT_S
from harness.paths import BUILD

EVENTS = "io.nettraced.Recorder.Events"


def test_cpu_events_add_up_to_the_samples_of_a_report(shares):
    tracectl = shares.daemon.tracectl
    lines = tracectl("events", "--json", "--name", "cpu", *shares.window).stdout.splitlines()
    events = [json.loads(line) for line in lines]

    assert {(event["provider"], event["pid"]) for event in events} == {("Universal.Events", shares.pid)}
    samples = tracectl.json("report", *shares.window)["samples"]
    assert sum(event["fields"]["Value"] for event in events) == samples


def test_method_writes_to_the_descriptor_and_counts_what_it_wrote(shares, tmp_path):
    output = tmp_path / "out"
    with output.open("wb") as file:
        parameters = {"output": 0, "since": shares.since, "names": ["Universal.System/*"]}
        reply = varlink.call(shares.daemon.socket, EVENTS, parameters, [file.fileno()])["parameters"]

    assert ' Name="parse_json"' in output.read_text()
    assert (reply["events"], reply["bytes"]) == (output.read_text().count("\n"), output.stat().st_size)


def test_method_needs_a_descriptor(shares):
    reply = varlink.call(shares.daemon.socket, EVENTS, {"output": 0})
    assert reply["error"] == "org.varlink.service.InvalidParameter"
    assert reply["parameters"]["parameter"] == "output"


def test_reader_that_leaves_ends_the_listing_quietly(shares):
    reader, writer = os.pipe()
    os.close(reader)
    command = [BUILD / "tracectl", "--socket", shares.daemon.socket, "events", "--since", shares.since]
    with os.fdopen(writer, "wb") as pipe:
        result = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, timeout=TIMEOUT_S, check=False)

    assert result.returncode == -signal.SIGPIPE
    assert b"cannot write" not in result.stderr
