"""A process lives for as long as any of its threads does."""

import os
import signal

import pytest

from harness import elves, processes
from harness.cgroups import Cgroups
from harness.commands import wait_until
from harness.workloads import Workload

WORK = ("last_thread!outlive_main", "a.so!plugin_run", "a.so!plugin_local")


@pytest.fixture
def command(compiled, new_folder):
    return [compiled("last_thread", sanitize=False), elves.plugin(new_folder() / "a.so")]


def without_main_thread(workload):
    wait_until(lambda: processes.status(workload.pid)["State"].startswith("Z"), "the main thread to exit")
    return workload


def test_process_is_said_to_have_exited_only_after_its_last_thread(daemon, command, cleanup):
    workload = without_main_thread(cleanup.enter_context(Workload(*command)))
    started = daemon.tracectl("start", "--frequency=999", "--pid", workload.pid)
    assert "exited" not in started.stdout + started.stderr + daemon.tracectl("status").stdout

    workload.work(100)
    assert daemon.tracectl.folded("export").percent(*WORK) > 80
    assert "exited" not in daemon.tracectl("status").stdout

    workload.finish()
    wait_until(lambda: "every process in scope has exited" in daemon.tracectl("status").stdout, "the note")


@pytest.mark.parametrize("moved", ["before the start", "while recorded"])
def test_process_is_in_the_cgroup_of_its_living_threads(new_daemon, command, cleanup, moved):
    daemon, cgroups = new_daemon(), cleanup.enter_context(Cgroups())
    group = cgroups.make("later")
    workload = without_main_thread(cleanup.enter_context(Workload(*command)))
    if moved == "while recorded":
        daemon.record(workload.pid)
    cgroups.move(workload.pid, group)
    if moved == "before the start":
        daemon.record(workload.pid)
    workload.work(100)

    assert daemon.tracectl.folded("export", "--cgroup", group).percent(*WORK) > 80


def test_files_are_found_after_the_thread_that_mapped_them_has_exited(daemon, command, cleanup, new_folder):
    # Only the process itself can see this copy of the program.
    script = 'mount -t tmpfs none "$0" && cp "$1" "$0" && echo ready && read go && exec "$0/last_thread" "$2"'
    workload = cleanup.enter_context(
        Workload("unshare", "--mount", "sh", "-c", script, new_folder(), *command)
    )
    daemon.record(workload.pid)
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        workload.work(0)
        without_main_thread(workload)
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
    workload.work(200)

    assert daemon.tracectl.folded("export").percent(*WORK) > 80
