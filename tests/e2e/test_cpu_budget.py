"""What the daemon gives up for MaxCPU, it tells of, and gives up with no wrong name. Each comes back."""

import time

import pytest

from harness import processes
from harness.commands import now, wait_until
from harness.workloads import Workload

# The daemon's start alone takes more than all that it can save of this.
TOO_LITTLE = "MaxCPU=0.001%\n"
ENOUGH = "MaxCPU=1%\n"

# Runs /bin/true from the first request to the second, and then becomes the program.
SHELL_LOOP = """
echo ready; read go
while :; do /bin/true; done &
echo ready; read go
kill $!; exec "$0"
"""


def configure(daemon, text):
    daemon.config.write_text(text)
    daemon.tracectl("reload")


def note_of(daemon):
    return daemon.status()["note"] or ""


def test_shell_loop_is_met_with_rests_whose_samples_are_counted(new_daemon, compiled, cleanup):
    daemon, shell = new_daemon(), cleanup.enter_context(Workload("sh", "-c", SHELL_LOOP, compiled("shares")))
    configure(daemon, TOO_LITTLE)
    daemon.record(shell.pid, frequency_hz=99)
    shell.work_unwatched(1)
    wait_until(lambda: "recording rests" in daemon.log, "a rest")
    assert "to keep within MaxCPU, new processes are looked at later" in note_of(daemon)

    since, wakeups = now(), int(processes.status(daemon.pid)["voluntary_ctxt_switches"])
    time.sleep(2)
    assert int(processes.status(daemon.pid)["voluntary_ctxt_switches"]) - wakeups < 30
    wait_until(lambda: daemon.status()["lost"] > 0, "a lost sample")
    assert [loss["reason"] for loss in daemon.status()["losses"] if loss["samples"]] == ["cpu-limit"]

    # The record of this exec is lost in the rest.
    shell.work_unwatched(1)
    configure(daemon, ENOUGH)
    wait_until(lambda: not note_of(daemon) and daemon.status()["slowdown"] == 1, "all to come back")
    ticked_ns = shell.work(2000, frequency_hz=99)
    profile = daemon.tracectl.folded("export", "--since", since)
    assert profile.processes == {"shares"}
    assert profile.percent("shares!main") > 90
    assert profile.total_ns == pytest.approx(ticked_ns, rel=0.2, abs=shell.sampling_error_ns(99))
    assert "cpu-limit" in "".join(daemon.tracectl.json("report", "--since", since)["warnings"])


def test_files_are_not_read_and_waits_not_recorded_until_there_is_room(new_daemon, compiled, cleanup):
    daemon = new_daemon(Backend="bpf")
    workload = cleanup.enter_context(
        Workload("sh", "-c", 'echo ready; read go; exec "$0"', compiled("shares"))
    )
    configure(daemon, TOO_LITTLE)
    daemon.tracectl("start", "--off-cpu", "--frequency=999", "--pid", workload.pid)
    wait_until(lambda: "waits are not recorded" in note_of(daemon), "the note")
    assert "no further files are read" in note_of(daemon)

    workload.work_unwatched(1)
    since = now()
    workload.work(100)
    report = daemon.tracectl("report", "--since", since).stdout
    assert "shares!?" in report
    assert "to keep within the daemon's MaxCPU" in report

    configure(daemon, ENOUGH)
    wait_until(lambda: not note_of(daemon) and daemon.status()["slowdown"] == 1, "all to come back")
    since = now()
    workload.work(100)
    assert daemon.tracectl.folded("export", "--since", since).percent("shares!main") > 90
    assert daemon.tracectl.json("report", "--since", since, "--time=blocked")["totalNs"] > 0
