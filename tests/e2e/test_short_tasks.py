"""In a pid scope, tasks that live for less than a period are sampled, or else counted as lost."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness import needs
from harness.cgroups import Cgroups
from harness.commands import NOBODY, run
from harness.daemon import FREQUENCY_HZ, Daemon
from harness.ticks import clocked_in_cgroup_ns, clocked_in_tasks_ns
from harness.tolerances import between
from harness.workloads import Workload

pytestmark = pytest.mark.capture

AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
RUN_WITH_PID = """
import ctypes, os, signal, sys
CLONE3, pid = 435, ctypes.c_int(int(sys.argv[1]))
request = (ctypes.c_uint64 * 10)(0, 0, 0, 0, signal.SIGCHLD, 0, 0, 0, ctypes.addressof(pid), 1)
if ctypes.PyDLL(None).syscall(CLONE3, request, ctypes.sizeof(request)) == 0:
    os.execvp(sys.argv[2], sys.argv[2:])
assert os.wait() == (pid.value, 0)
"""
# Has a child of its own do each request.
DELEGATE = ("sh", "-c", 'echo ready; while read n; do echo $n | "$@" >/dev/null; echo ready; done', "sh")


def closely(cpu_ns):
    """Of a thousand samples, each a matter of chance. Clocks on threads find next to none of them."""
    return pytest.approx(cpu_ns, rel=0.1)


def lost_ns(daemon, *reasons):
    losses = daemon.status()["losses"]
    return sum(loss["samples"] for loss in losses if loss["reason"] in reasons) * 1e9 / FREQUENCY_HZ


def with_other_user_id(program, folder, uid):
    copy = Path(shutil.copy(program, folder))
    os.chown(copy, uid, -1)
    copy.chmod(0o4755)
    if os.statvfs(copy).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted with nosuid")
    return copy


@pytest.fixture
def start(cleanup):
    return lambda *command: cleanup.enter_context(Workload(*command))


@pytest.fixture
def start_clocked(start, cleanup):
    """Gives a workload, and a function that has it serve a request and gives the time of all its tasks."""
    cgroups = cleanup.enter_context(Cgroups())

    def start_in_own_group(*command):
        group = cgroups.make(Cgroups.unique("workload"))
        # Tasks that take turns on one CPU leave little to chance.
        workload = start(*cgroups.command(group, "taskset", "-c", max(os.sched_getaffinity(0)), *command))
        folder = cgroups.folder_of(group)
        return workload, lambda request: clocked_in_cgroup_ns(
            folder, lambda: workload.work_unwatched(request)
        )

    return start_in_own_group


@pytest.fixture
def users_daemon(installed, new_folder, cleanup):
    needs.root("changing the user")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("a user samples just their own user time only if kernel.perf_event_paranoid is 2")
    folder = new_folder()
    os.chown(folder, NOBODY, NOBODY)
    return cleanup.enter_context(Daemon(folder, program=installed["nettraced"], wrapper=AS_NOBODY))


def unsampled(daemon):
    return next(loss for loss in daemon.status()["losses"] if loss["reason"] == "unsampled")


def test_runs_of_true_and_their_new_parent_have_their_time(daemon, compiled, start_clocked):
    shell, work = start_clocked(*DELEGATE, compiled("swarm", sanitize=False), "/bin/true")
    daemon.record(shell.pid)
    clocked_ns = work(2000)

    profile = daemon.tracectl.folded("export")
    # So many processes fill a ring if the daemon has to wait for a CPU.
    assert profile.total_ns + lost_ns(daemon, "ring-full") == closely(clocked_ns)
    assert profile.total_ns > clocked_ns / 2
    assert {"swarm", "true"} <= profile.processes <= {"sh", "swarm", "true", "[exited]"}


def test_threads_shorter_than_a_period_have_their_time_and_their_stacks(daemon, compiled, start_clocked):
    workload, work = start_clocked(compiled("short_threads", sanitize=False))
    daemon.record(workload.pid)
    clocked_ns = work(1000)

    profile = daemon.tracectl.folded("export")
    assert profile.total_ns == closely(clocked_ns)
    assert profile.inclusive_ns("short_threads!run_errand") > 0.85 * 1000e6
    assert not any("[truncated]" in stack and "short_threads!run_errand" in stack for stack in profile.stacks)


def test_boost_of_a_pid_counts_its_short_threads_once(daemon, compiled, start_clocked):
    boosted, other = (start_clocked(compiled("short_threads", sanitize=False)) for _ in range(2))
    daemon.record(boosted[0].pid, other[0].pid, frequency_hz=799)
    daemon.tracectl("start", "--pid", boosted[0].pid, "--frequency=1199", "--duration=1min")

    for workload, work in (boosted, other):
        clocked_ns = work(1000)
        assert daemon.tracectl.folded("export", "--pid", workload.pid).total_ns == closely(clocked_ns)


def test_set_user_id_program_is_recorded(daemon, compiled, start_clocked, new_folder):
    program = with_other_user_id(compiled("shares", sanitize=False), new_folder(), NOBODY)
    shell, work = start_clocked(*DELEGATE, program)
    daemon.record(shell.pid)
    clocked_ns = work(800)

    # The clock also runs while a hypervisor has stopped the CPU.
    recorded_ns = daemon.tracectl.folded("export").inclusive_ns("shares!main")
    assert recorded_ns == between(0.9 * 800e6, 1.1 * clocked_ns)


def test_samples_of_a_process_outside_the_scope_never_enter_the_rings(daemon, launch):
    inside, outside = launch("shares"), launch("phases")
    daemon.record(inside.pid)
    # They would be several times what the rings hold.
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        outside.work_unwatched(700)
    finally:
        os.kill(daemon.pid, signal.SIGCONT)

    assert sum(loss["samples"] for loss in daemon.status()["losses"]) == 0


def test_process_outside_the_scope_that_gets_a_member_s_pid_is_not_recorded(daemon, compiled, start):
    member = start(compiled("phases", sanitize=False))
    daemon.record(member.pid)
    member.work_unwatched(50)
    member.finish()
    run(sys.executable, "-c", RUN_WITH_PID, member.pid, "sh", "-c", 'echo 100 | "$0"', compiled("shares"))

    assert daemon.tracectl.folded("export").processes == {"phases"}


def test_without_privileges_the_time_of_short_tasks_is_counted_as_lost(users_daemon, compiled, start):
    shell = start(*AS_NOBODY, *DELEGATE, compiled("swarm", sanitize=False), "/bin/true")
    users_daemon.record(shell.pid)
    clocked_ns = clocked_in_tasks_ns(shell.pid, lambda: shell.work_unwatched(1000))

    status = users_daemon.status()
    assert (status["samples"] + status["lost"]) * 1e9 / FREQUENCY_HZ == pytest.approx(clocked_ns, rel=0.05)
    assert unsampled(users_daemon)["samples"] > status["samples"]
    assert "unsampled" in users_daemon.tracectl("report", expect=None).stderr


def test_without_privileges_a_long_thread_loses_next_to_nothing(users_daemon, compiled, start):
    workload = start(*AS_NOBODY, compiled("shares", sanitize=False))
    users_daemon.record(workload.pid)
    workload.work_unwatched(500)

    status = users_daemon.status()
    assert status["lost"] < status["samples"] / 4


def test_without_privileges_a_set_user_id_program_is_counted_as_lost(
    users_daemon, compiled, start, new_folder
):
    program = with_other_user_id(compiled("shares", sanitize=False), new_folder(), NOBODY - 1)
    shell = start(*AS_NOBODY, "sh", "-c", 'echo ready; read go; exec "$0"', program)
    users_daemon.record(shell.pid)
    shell.work_unwatched(0)
    users_daemon.status()
    before_ns = shell.cpu_ns()
    shell.work_unwatched(600)

    # The kernel's account, which is all that there is of it, counts in steps of 10 ms.
    assert lost_ns(users_daemon, "unsampled") == pytest.approx(shell.cpu_ns() - before_ns, abs=40e6)
    assert unsampled(users_daemon)["otherRecords"] == 1
