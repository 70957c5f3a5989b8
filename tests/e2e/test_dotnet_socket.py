"""What answers at a .NET diagnostics socket may be old, broken or someone else. The runtime is a mock."""

import socket
import sys
from pathlib import Path

import pytest

from harness.commands import wait_until
from harness.workloads import SOURCES, Workload

NAMED = "Shop!Shop.Cart::Größe😀(int32)"


@pytest.fixture
def record_mock(new_daemon, new_folder, cleanup):
    def record(behaviour, before=lambda _: None, **options):
        folder, daemon = new_folder(), new_daemon(ChunkSec=60, **options)
        settings = [f"TMPDIR={folder}", f"PYTHONPATH={SOURCES.parent}"]
        mock = cleanup.enter_context(
            Workload("env", *settings, sys.executable, "-B", SOURCES / "mock_dotnet.py", behaviour)
        )
        before(next(folder.glob("dotnet-diagnostic-*")))
        (folder / "commands").touch()
        daemon.record(mock.pid)
        mock.work(300)
        return daemon, folder / "commands"

    return record


@pytest.mark.parametrize("newest", ["2", "3", "4", "5"])
def test_older_runtime_is_asked_with_the_newest_command_that_it_knows(record_mock, newest):
    daemon, commands = record_mock(newest)
    wait_until(lambda: NAMED in daemon.tracectl.folded("export").frames, NAMED, 30)

    refused = [f"2.{command}" for command in range(6, int(newest), -1)]
    assert commands.read_text().split() == ["4.4", *refused, f"2.{newest}", f"2.{newest}", "2.1"]


def test_damaged_stream_costs_only_that_runtimes_names(record_mock):
    daemon, _ = record_mock("damaged")
    wait_until(
        lambda: "events could not be read" in daemon.tracectl("--json", "report").stdout, "the advice", 30
    )
    assert daemon.tracectl.folded("export").exclusive_ns("[anon]!?") > 150e6


def test_socket_of_another_process_is_sent_nothing(record_mock, cleanup):
    listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))

    def take_over(path: Path) -> None:
        path.unlink()
        listener.bind(str(path))
        listener.listen()
        listener.settimeout(30)

    daemon, _ = record_mock("5", take_over)
    with listener.accept()[0] as connection:
        assert connection.recv(100) == b""
    assert "not that process's own" in daemon.tracectl("--json", "report").stdout


def test_older_runtime_is_asked_for_its_events_with_a_command_that_it_knows(record_mock):
    daemon, commands = record_mock("3", AttachDotnet="no", Dotnet="gc")
    wait_until(lambda: commands.read_text().split() == ["2.6", "2.5", "2.4", "2.3"], "a session", 30)
    daemon.tracectl("stop")
    wait_until(lambda: commands.read_text().split()[-1] == "2.1", "its end", 30)


def test_status_tells_of_a_runtime_whose_events_are_damaged(record_mock):
    daemon, _ = record_mock("damaged", AttachDotnet="no", Dotnet="gc")
    wait_until(lambda: "events could not be read" in (daemon.status()["note"] or ""), "the note", 30)


def test_events_that_a_thread_drops_before_and_after_its_first_one_are_counted(record_mock):
    daemon, _ = record_mock("dropping", AttachDotnet="no", Dotnet="gc")

    def dropped():
        return {row["reason"]: row["otherRecords"] for row in daemon.status()["losses"]}["runtime-dropped"]

    wait_until(dropped, "the loss", 30)
    # Of the numbers up to 9, only 4 and 9 came.
    assert dropped() == 7
