"""`status` fits one screen and hides no fault, and hints reach the daemon and the window that were asked."""

import json
import os
import pty
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

from harness import varlink
from harness.hints import run_hint
from harness.workloads import FRAME_POINTERS

REASONS = ("ring-full", "throttled", "cpu-limit")
NOTE = "the store's disk has less room than KeepFree asks for, so little history is kept. Free some space."


def on_terminal(tracectl, *arguments):
    screen, device = pty.openpty()
    shown = b""
    with subprocess.Popen([tracectl.program, *tracectl.global_flags, *arguments], stdout=device):
        os.close(device)
        with suppress(OSError):
            while part := os.read(screen, 4096):
                shown += part
    os.close(screen)
    return shown.decode().splitlines()


def rows_of(lines):
    return sum((len(line) - 1) // 80 + 1 for line in lines)


def test_defaults_are_left_to_full_where_no_limit_is_no_amount(new_daemon):
    daemon = new_daemon(ChunkSec="7min")
    brief, full = daemon.tracectl("status").stdout, daemon.tracectl("status", "--full").stdout
    settings = daemon.status()["settings"]

    assert "MaxRetentionSec" not in brief
    assert "ChunkSec=7min" in brief
    assert re.findall(r"^.{12}(\w+)=", full, re.MULTILINE) == [setting["name"] for setting in settings]
    assert "MaxRetentionSec=0 (no limit; default)" in full
    assert run_hint(brief).json()["store"] == str(daemon.store)


def test_a_host_with_many_faults_has_them_all_on_one_screen(new_daemon, new_folder, tracectl):
    state = varlink.call(new_daemon().socket, "io.nettraced.Recorder.Status")["parameters"]
    state |= {"recording": True, "backend": "bpf", "note": NOTE, "pids": list(range(1000, 1500))}
    state |= {"oldest": "2026-01-01T00:00:00.5Z", "newest": "2026-01-06T00:00:00.5Z", "heldNs": 10**14}
    state |= {"losses": [{"reason": reason, "samples": 5, "otherRecords": 0} for reason in REASONS]}
    advice = f"the file is stripped; install its debug file as /usr/lib/debug/.build-id/ab/{'c' * 38}.debug"
    modules = [
        {"name": f"lib{n}.so", "unnamedFrames": 90, "unnamedLeaves": 9, "cutStacks": 0, "namesAdvice": advice}
        for n in range(6)
    ]
    quality = {"stacks": 100, "wholeStacks": 100, "frames": 1000, "namedFrames": 460, "modules": modules}
    path = new_folder() / "socket"

    def status(*flags):
        with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
            listener.bind(str(path))
            listener.listen()
            lines = pool.submit(on_terminal, tracectl, "--socket", path, "status", *flags)
            for reply in (state, {"quality": quality}):
                with listener.accept()[0] as client:
                    varlink.receive(client)
                    client.sendall(json.dumps({"parameters": reply}).encode() + b"\0")
        path.unlink()
        return lines.result(), " ".join(" ".join(lines.result()).split())

    lines, text = status()
    assert rows_of(lines) < 24
    assert all(len(line) <= 80 for line in lines if "tracectl" not in line)
    assert all(fault in text for fault in (NOTE, *REASONS, "lib0.so", "lib3.so", "left out: 2", "496 more"))

    _, text = status("--full")
    assert (text.count(advice), "1499" in text) == (6, True)


def test_hints_keep_the_socket_and_the_window_that_has_since_moved_on(new_daemon, launch):
    daemon, workload = new_daemon(), launch("shares", flags=(*FRAME_POINTERS, "-s"), sanitize=False)
    daemon.record(workload.pid)
    workload.work(200)
    refusal = daemon.tracectl("report", "--comm", "nobody", expect=1).stderr
    report = daemon.tracectl("report", "--pid", workload.pid).stdout
    pinned = daemon.tracectl("pin", "--name", "kept", "--comm", "shares").stdout
    asked_by = datetime.now(UTC)

    assert "A remedy helps only what is recorded after it" in report
    assert (
        f"--symbols /usr/lib/debug --socket {daemon.socket} --pid {workload.pid} --last 1min --until"
        in report
    )
    assert datetime.fromisoformat(run_hint(refusal).json()["until"]) <= asked_by
    assert pinned.endswith(f"To see it: tracectl export --pin kept --socket {daemon.socket}\n")
