"""A process that is gone before the daemon can read it is not given what is another's, nor lost silently."""

import contextlib
import os
import signal

import pytest

from harness.cgroups import Cgroups
from harness.commands import wait_until
from harness.workloads import Workload

pytestmark = pytest.mark.capture


@contextlib.contextmanager
def stopped(daemon):
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(daemon.pid, signal.SIGCONT)


def processes_in(daemon, cgroup):
    result = daemon.tracectl("export", "--format=folded", "-o", "-", "--cgroup", cgroup, expect=None)
    return [line.partition(";")[0] for line in result.stdout.splitlines()]


def test_child_in_another_cgroup_is_not_put_in_its_parent_s(daemon, compiled, cleanup):
    cgroups = cleanup.enter_context(Cgroups())
    home, away = cgroups.make("home"), cgroups.make("away")
    script = 'echo ready; while read ms; do echo $ms | "$@" >/dev/null; echo ready; done'
    child = cgroups.command(away, compiled("shares", sanitize=False))
    parent = cleanup.enter_context(Workload(*cgroups.command(home, "sh", "-c", script, "sh", *child)))
    daemon.record(parent.pid, frequency_hz=99)

    with stopped(daemon):
        parent.work_unwatched(200)
    assert "shares" in daemon.tracectl.folded("export").processes
    assert "shares" not in processes_in(daemon, home)


def test_gone_process_is_put_in_a_cgroup_that_another_s_sample_has_shown(daemon, compiled, cleanup):
    cgroups = cleanup.enter_context(Cgroups())
    away = cgroups.make("away")
    script = 'echo ready; while read ms; do echo $ms | "$@" >/dev/null; echo ready; done'
    child = cgroups.command(away, compiled("shares", sanitize=False))
    parent = cleanup.enter_context(Workload("sh", "-c", script, "sh", *child))
    resident = cleanup.enter_context(Workload(*cgroups.command(away, compiled("phases"))))
    daemon.record(parent.pid, resident.pid, frequency_hz=99)
    resident.work_unwatched(200)
    daemon.status()

    with stopped(daemon):
        parent.work_unwatched(200)
    assert "shares" in processes_in(daemon, away)


def test_process_whose_exec_was_lost_does_not_keep_its_old_name(new_daemon, compiled, cleanup):
    daemon = new_daemon(Backend="bpf")
    # On one CPU, the records of so many processes fill its ring.
    script = 'echo ready; read go; echo 400 | "$0" /bin/true >/dev/null; exec "$1"'
    programs = [compiled(name, sanitize=False) for name in ("swarm", "shares")]
    workload = cleanup.enter_context(
        Workload("taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c", script, *programs)
    )
    daemon.record(workload.pid, frequency_hz=99)

    with stopped(daemon):
        workload.work_unwatched(0)
        workload.work_unwatched(200)
        workload.finish()
    assert daemon.status()["losses"][0]["otherRecords"] > 0
    stacks = daemon.tracectl.folded("export", "--pid", workload.pid).stacks
    assert sum(weight for stack, weight in stacks.items() if stack[0] == "shares") > 0.7 * stacks.total()


def test_time_of_a_cgroup_before_it_is_found_is_counted_as_lost(daemon, compiled, cleanup):
    cgroups = cleanup.enter_context(Cgroups())
    daemon.tracectl("start", "--cgroup", f"{cgroups.slice}/late")

    with (
        stopped(daemon),
        Workload(*cgroups.command(cgroups.make("late"), compiled("shares", sanitize=False))) as brief,
    ):
        brief.work_unwatched(200)
    wait_until(lambda: daemon.status()["lost"] > 0, "the loss")
    assert daemon.status()["lost"] == pytest.approx(0.2 * 99, abs=4)
