"""Run by root, the daemon leaves CAP_SYS_ADMIN and CAP_DAC_OVERRIDE to a child."""

import os
import signal
from pathlib import Path

import pytest

from harness import needs, processes
from harness.commands import NOBODY, run, wait_until
from harness.daemon import Daemon
from harness.paths import BUILD

DAC_OVERRIDE, SYS_PTRACE, SYS_ADMIN, SYSLOG = (1 << bit for bit in (1, 19, 21, 34))


def capabilities(pid: int) -> int:
    return int(processes.status(pid)["CapPrm"], 16)


def test_no_thread_of_the_daemon_has_what_the_opener_keeps(daemon, launch):
    workload = launch("shares")
    daemon.record(workload.pid)
    workload.work(100)
    (opener,) = processes.children(daemon.pid)

    assert capabilities(opener) == DAC_OVERRIDE | SYS_PTRACE | SYS_ADMIN | SYSLOG
    assert "shares!parse_json" in daemon.tracectl.folded("export").frames
    for thread in Path(f"/proc/{daemon.pid}/task").iterdir():
        assert capabilities(int(thread.name)) & (DAC_OVERRIDE | SYS_ADMIN) == 0
    assert processes.status(daemon.pid)["NoNewPrivs"] == "1"


def test_daemon_keeps_the_right_to_write_to_a_folder_of_another_user(new_folder, launch):
    needs.root("sampling")
    folder, workload = new_folder(), launch("shares")
    os.chown(folder, NOBODY, NOBODY)

    with Daemon(folder) as daemon:
        daemon.record(workload.pid)
        workload.work(100)
        assert "shares!parse_json" in daemon.tracectl.folded("export").frames
        assert capabilities(daemon.pid) & (DAC_OVERRIDE | SYS_ADMIN) == DAC_OVERRIDE


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_recording_goes_on_without_the_opener(new_daemon, launch, fate):
    daemon, workload = new_daemon(), launch("shares")
    daemon.record(workload.pid)
    (opener,) = processes.children(daemon.pid)

    os.kill(opener, fate)
    try:
        workload.work(200)
        assert "shares!parse_json" in daemon.tracectl.folded("export").frames
    finally:
        if fate == signal.SIGSTOP:
            os.kill(opener, signal.SIGKILL)
    wait_until(lambda: "nettraced-opener has ended" in daemon.log, "the warning")


def test_opener_ends_with_a_daemon_that_is_killed(new_daemon):
    daemon = new_daemon()
    (opener,) = processes.children(daemon.pid)

    daemon.kill()
    wait_until(lambda: not Path(f"/proc/{opener}/fd/3").exists(), "the opener to end")


def test_opener_that_is_run_by_hand_says_what_it_is_for():
    assert "not run by hand" in run(BUILD / "nettraced-opener", expect=2).stderr
