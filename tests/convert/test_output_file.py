"""Where the output goes."""

import os
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from convert.traces import app_trace
from harness.commands import TIMEOUT_S, Tracectl


def test_without_a_name_the_file_is_named_for_the_input_or_the_host(tracectl: Tracectl, store: Path) -> None:
    assert "store.speedscope.json" in tracectl("convert", f"{store}/").stderr
    piped = tracectl.json("convert", "-", "--format=folded", stdin=min(store.glob("*.zst")).read_bytes())
    assert piped["output"] == "web_1-20260101T000000.folded"
    assert set(os.listdir()) == {"store", "store.speedscope.json", piped["output"]}


def test_a_failure_leaves_the_old_file_as_it_was(tracectl: Tracectl, store: Path) -> None:
    Path("out").write_text("old")
    tracectl("convert", store, "--pid=7", "-o", "out", expect=1)
    assert Path("out").read_text() == "old"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_conversion_leaves_nothing(tracectl: Tracectl, signal_number: int) -> None:
    trace = app_trace()
    for tick in range(40_000):
        trace.calls(tick / 10, "f")
    command = [str(tracectl.program), "convert", "-", "-o", "out.nettrace"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        assert process.stdin
        # Far more than a pipe holds, so the work is under way when this returns.
        process.stdin.write(trace.data)
        process.send_signal(signal_number)
    assert process.returncode == -signal_number
    assert os.listdir() == []


def test_a_fifo_and_a_link_are_written_through(tracectl: Tracectl, store: Path, cleanup: ExitStack) -> None:
    os.mkfifo("fifo")
    reader = os.open("fifo", os.O_RDONLY | os.O_NONBLOCK)
    cleanup.callback(os.close, reader)
    Path("target").touch()
    Path("link").symlink_to("target")
    for output in ("fifo", "link"):
        tracectl("convert", store, "--format=folded", "--until=+1s", "-o", output)
    assert Path("fifo").is_fifo()
    assert Path("link").is_symlink()
    assert os.read(reader, 1000) == Path("target").read_bytes() == b"app;app!main;app!second0 1000000\n"


def test_an_input_is_never_overwritten(tracectl: Tracectl, store: Path) -> None:
    chunk = min(store.glob("*.zst"))
    before = chunk.read_bytes()
    for source in (chunk, store):
        assert "is an input" in tracectl("convert", source, "-o", chunk, expect=1).stderr
    for link, make in (("soft", os.symlink), ("hard", os.link)):
        make(chunk, link)
        assert "is an input" in tracectl("convert", store, "--last=1s", "-o", link, expect=1).stderr
    assert chunk.read_bytes() == before


def test_binary_is_not_written_to_a_terminal(tracectl: Tracectl, store: Path, cleanup: ExitStack) -> None:
    controller, terminal = os.openpty()
    cleanup.callback(os.close, controller)
    cleanup.callback(os.close, terminal)
    command = [str(tracectl.program), "convert", str(store), "--format=nettrace", "-o", "-"]
    result = subprocess.run(command, stdout=terminal, stderr=subprocess.PIPE, timeout=TIMEOUT_S, check=False)
    assert result.returncode == 2
    assert b"terminal" in result.stderr


@pytest.mark.parametrize(("output", "cause"), [("missing/out", "No such file"), (".", "Is a directory")])
def test_an_unwritable_output_gets_cause_and_remedy(
    tracectl: Tracectl, store: Path, output: str, cause: str
) -> None:
    message = tracectl("convert", store, "-o", output, expect=1).stderr
    assert cause in message
    assert "with -o" in message
