"""A daemon follows the resident memory of real processes, as /proc/PID/status tells it."""

import shlex
from pathlib import Path

import pytest

from harness import elves, needs, processes, resident, traceevent
from harness.cgroups import Cgroups
from harness.commands import run, wait_until
from harness.resident import MIB
from harness.workloads import Workload


@pytest.fixture
def tenant(compiled):
    return compiled("tenant", sanitize=False)


def test_sleeper_holds_its_memory_from_the_start_and_a_process_that_has_exited_holds_none(
    daemon, tenant, cleanup
):
    sleeper, brief = (cleanup.enter_context(Workload(tenant)) for _ in range(2))
    sleeper.work_unwatched(20)
    sleeper.await_sleep()
    daemon.record(sleeper.pid, brief.pid)
    resident.await_reading(daemon, brief.pid)
    brief.work_unwatched(100)
    resident.await_reading(daemon, brief.pid)
    brief.finish()
    wait_until(lambda: not resident.latest(daemon, f"--pid={brief.pid}"), "the exit")

    timeline = daemon.tracectl.json("timeline", "--memory", "--by=process")
    big, small = timeline["series"]
    assert (big["name"], small["name"]) == (f"tenant ({brief.pid})", f"tenant ({sleeper.pid})")
    assert 100 * MIB < big["highest"] < 103 * MIB
    assert len(set(small["values"])) == 1
    assert resident.is_close(small["highest"], processes.resident_bytes(sleeper.pid))
    assert timeline["climb"]["select"] == big["select"] == {"flag": "pid", "value": str(brief.pid)}


def test_hint_of_the_chart_runs_and_traceevent_reads_the_levels(
    new_daemon, tenant, cleanup, tracectl, tmp_path
):
    daemon, workload = new_daemon(ChunkSec=60), cleanup.enter_context(Workload(tenant))
    daemon.record(workload.pid)
    resident.await_reading(daemon, workload.pid)
    workload.work_unwatched(200)
    resident.await_reading(daemon, workload.pid)

    hint = daemon.tracectl("timeline", "--memory").stdout.splitlines()[-1].partition(": tracectl ")[2]
    assert tracectl.json(*shlex.split(hint))["total"] > 100 * MIB

    daemon.tracectl("stop")
    plain = tmp_path / "chunk.nettrace"
    run(needs.program("zstd"), "-d", "-o", plain, *daemon.closed_chunks())
    assert {sample.pid for sample in traceevent.samples(plain)} == {workload.pid}


def test_process_whose_main_thread_has_exited_still_holds_memory(new_daemon, compiled, new_folder, cleanup):
    command = compiled("last_thread", sanitize=False), elves.plugin(new_folder() / "a.so")
    daemon, workload = new_daemon(), cleanup.enter_context(Workload(*command))
    wait_until(lambda: processes.status(workload.pid)["State"].startswith("Z"), "the main thread to exit")
    tid = max(
        int(task.name)
        for task in Path(f"/proc/{workload.pid}/task").iterdir()
        if task.name != str(workload.pid)
    )

    daemon.record(workload.pid)
    resident.await_reading(daemon, workload.pid, tid)


def test_process_that_leaves_the_scope_as_it_sleeps_is_read_no_more(new_daemon, tenant, cleanup):
    cgroups = cleanup.enter_context(Cgroups())
    inside, outside = cgroups.make("in.service"), cgroups.make("out.service")
    daemon, workload = new_daemon(), cleanup.enter_context(Workload(*cgroups.command(inside, tenant)))
    workload.work_unwatched(256)
    daemon.tracectl("start", "--cgroup", inside)
    resident.await_reading(daemon, workload.pid)

    cgroups.move(workload.pid, outside)
    workload.work_unwatched(300)
    wait_until(lambda: not resident.latest(daemon), "the move to be noticed")
    assert daemon.tracectl.json("timeline", "--memory")["highest"] < 260 * MIB


def test_without_record_memory_there_is_none_and_the_message_says_how_to_get_it(new_daemon, launch):
    daemon, workload = new_daemon(RecordMemory="no"), launch("shares")
    daemon.record(workload.pid)
    workload.work(50)

    result = daemon.tracectl("timeline", "--memory", expect=None)
    assert result.returncode != 0
    assert "no resident memory was recorded" in result.stderr
    assert "RecordMemory=yes" in result.stderr
