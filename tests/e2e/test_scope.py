"""A pid scope records that process and its descendants, and nothing else."""

import pytest

from harness.commands import run
from harness.ticks import Ticks
from harness.workloads import Workload

pytestmark = pytest.mark.capture

RELATIVES = ("in_old_thread", "in_old_child", "in_new_thread", "in_new_child", "in_grandchild")


def test_pid_scope_takes_threads_and_descendants_old_and_new(daemon, launch):
    family = launch("family")
    daemon.record(family.pid)
    family.work(300)

    profile = daemon.tracectl.folded("export")
    spent_ns = {name: profile.exclusive_ns(f"family!{name}") for name in RELATIVES}
    assert spent_ns == pytest.approx(dict.fromkeys(RELATIVES, profile.total_ns / len(RELATIVES)), rel=0.15)
    assert profile.total_ns > 0.9 * len(RELATIVES) * 300e6


def test_pid_scope_follows_a_child_through_exec_and_names_it_after_it_is_gone(daemon, compiled, cleanup):
    script = f"echo ready; while read ms; do echo $ms | {compiled('shares')} >/dev/null; echo ready; done"
    shell = cleanup.enter_context(Workload("sh", "-c", script))
    daemon.record(shell.pid)
    with Ticks(shell.pid) as ticks:
        shell.work_unwatched(500)

    profile = daemon.tracectl.folded("export", "--comm", "shares")
    parsing_ns = profile.inclusive_ns("shares!read_request", "shares!parse_json")
    assert parsing_ns == pytest.approx(0.6 * max(ticks.ns_by_pid.values()), rel=0.15)


def test_nothing_of_a_busy_process_outside_the_scope_reaches_the_store(daemon, launch):
    inside, outside = launch("shares"), launch("phases")
    daemon.record(inside.pid)
    outside.begin(600)
    inside.work(600)
    outside.wait()
    daemon.tracectl("stop")

    assert [process["pid"] for process in daemon.tracectl.json("report")["processes"]] == [inside.pid]
    stored = run("zstd", "-dc", *daemon.closed_chunks()).stdout_bytes
    assert b"shares" in stored
    assert b"phases" not in stored


def test_export_selects_among_the_recorded_processes(daemon, launch):
    first, second = launch("shares"), launch("phases")
    daemon.record(first.pid, second.pid)
    first.work(100)
    second.work(100)

    assert daemon.tracectl.folded("export", "--pid", first.pid).processes == {"shares"}
    assert daemon.tracectl.folded("export", "--tid", second.pid).processes == {"phases"}
    assert daemon.tracectl.folded("export", "--comm", "ph*").processes == {"phases"}
