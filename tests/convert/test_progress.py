"""Long work shows that it goes on: on a terminal, and nowhere else."""

import os
import pty
import re
import select
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from convert.traces import app_trace
from harness.commands import TIMEOUT_S, Tracectl


@contextmanager
def terminal() -> Iterator[tuple[int, int]]:
    screen, device = pty.openpty()
    try:
        yield screen, device
    finally:
        os.close(screen)
        os.close(device)


def read_until(screen: int, pattern: bytes) -> bytes:
    shown = b""
    while not re.search(pattern, shown):
        assert select.select([screen], [], [], TIMEOUT_S)[0], f"the terminal shows only {shown!r}"
        shown += os.read(screen, 4096)
    return shown


def test_a_slow_input_shows_progress_on_a_terminal_but_not_in_a_pipe(tracectl: Tracectl) -> None:
    trace = app_trace()
    for at_ms in range(2000):
        trace.calls(at_ms, "main")
    data = trace.finished()

    command = [str(tracectl.program), "convert", "-", "-o"]
    with (
        terminal() as (screen, device),
        subprocess.Popen([*command, "a.folded"], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as piped,
        subprocess.Popen([*command, "b.folded"], stdin=subprocess.PIPE, stderr=device) as watched,
    ):
        for process in (piped, watched):
            assert process.stdin
            process.stdin.write(data[:-100])
            process.stdin.flush()
        read_until(screen, rb"\rtracectl: working for \d+s, [1-9]\d* events read")
        watched.communicate(data[-100:], TIMEOUT_S)
        read_until(screen, rb"\r +\rtracectl: wrote b.folded")
        assert piped.communicate(data[-100:], TIMEOUT_S)[1].startswith(b"tracectl: wrote a.folded")


def test_an_export_shows_how_long_the_daemon_has_worked(tracectl: Tracectl) -> None:
    with terminal() as (screen, device), socket.socket(socket.AF_UNIX) as silent_daemon:
        silent_daemon.bind("silent")
        silent_daemon.listen()
        with subprocess.Popen([tracectl.program, "--socket=silent", "export"], stderr=device) as export:
            with silent_daemon:
                read_until(screen, rb"\rtracectl: nettraced has been working for \d+s")
            read_until(screen, rb"\r +\rtracectl: nettraced at silent did not answer")
            assert export.wait(TIMEOUT_S) == 1
