"""Resident memory over minutes of an injected clock: what is read when, and what the summaries keep."""

import shutil
from pathlib import Path

import pytest

from convert.traces import zstd
from harness import needs, processes
from harness.commands import run
from harness.resident import MIB
from harness.script import SECOND_NS, Script, window
from harness.workloads import Workload

SLEEPERS = 1000


@pytest.fixture
def tenant(compiled):
    needs.root("the daemon")
    return compiled("tenant", sanitize=False)


def without_summaries(store, folder):
    for chunk in store.glob("*.zst"):
        (folder / chunk.name).write_bytes(zstd(run(needs.program("zstd"), "-dc", chunk).stdout_bytes))
    return folder


def test_summaries_of_chunks_and_of_the_hour_give_the_figures_of_the_chunks(
    tenant, launch, new_folder, cleanup, tracectl
):
    first, second = (cleanup.enter_context(Workload(tenant)) for _ in range(2))
    steady = launch("shares")
    with Script(new_folder(), ChunkSec=7) as script:
        script.daemon.record(steady.pid, frequency_hz=10)
        script.step_wall_clock((54 * 60 + 45) * SECOND_NS - script.run(SECOND_NS) % (3600 * SECOND_NS))
        script.run(SECOND_NS)
        script.daemon.record(steady.pid, first.pid, second.pid, frequency_hz=5)
        for workload in (steady, first, second):
            script.let(workload.pid, "compute")
        for workload, mib in ((first, 10), (second, 30), (first, 90), (first, 5), (second, 50), (first, 20)):
            workload.work_unwatched(mib)
            script.run(3 * SECOND_NS)
        script.run_without_daemon(290 * SECOND_NS)
        second.work_unwatched(8)
        script.run(12 * SECOND_NS)
        script.daemon.tracectl("stop")

    store = script.daemon.store
    plain = without_summaries(store, new_folder())
    for flags in (["--step=10s"], ["--step=5m"], ["--step=5m", "--by=unit"], ["--step=1h", "--comm=tenant"]):
        summed = tracectl.json("timeline", "--memory", *flags, store)
        assert summed == tracectl.json("timeline", "--memory", *flags, plain)
    # The two together, for the three seconds of the spike.
    assert 120 * MIB < summed["highest"] < 125 * MIB

    damaged = shutil.copytree(store, new_folder() / "store", ignore=shutil.ignore_patterns("[!0-9]*"))
    sorted(damaged.glob("*T005*--*T005*"))[-1].write_bytes(b"destroyed")
    assert tracectl.json("timeline", "--memory", *flags, damaged) == summed


def read_calls(pid):
    return int(Path(f"/proc/{pid}/io").read_text().split("syscr:")[1].split()[0])


def test_a_thousand_sleepers_cost_a_few_reads_a_second_and_a_byte_each_in_a_chunk(
    tenant, launch, new_folder, cleanup, tracectl
):
    family, steady = cleanup.enter_context(Workload(tenant, SLEEPERS)), launch("shares")
    family.work_unwatched(1)
    costs = {}
    for setting in ("no", "yes"):
        with Script(new_folder(), ChunkSec=10, RecordMemory=setting) as script:
            script.daemon.record(family.pid, steady.pid, frequency_hz=5)
            script.let(steady.pid, "compute")
            since_ns, before = script.run(2 * SECOND_NS), read_calls(script.daemon.pid)
            until_ns, after = script.run(20 * SECOND_NS), read_calls(script.daemon.pid)
            script.daemon.tracectl("stop")
        costs[setting] = after - before, script.daemon.closed_chunks()[1].stat().st_size

    assert costs["yes"][0] - costs["no"][0] < 20 * 8
    assert costs["yes"][1] - costs["no"][1] < 400 + SLEEPERS

    flags = "--memory", "--comm=tenant", *window(since_ns, until_ns)
    timeline = tracectl.json("timeline", *flags, script.daemon.store)
    true_bytes = sum(map(processes.resident_bytes, [family.pid, *processes.children(family.pid)]))
    assert timeline["total"] == pytest.approx(true_bytes, rel=0.05)
    assert timeline["basis"] == "sum"


def test_memory_that_a_process_gives_back_with_no_sample_is_noticed(tenant, new_folder, cleanup):
    workload = cleanup.enter_context(Workload(tenant))
    workload.work_unwatched(64)
    with Script(new_folder()) as script:
        script.daemon.record(workload.pid)
        script.run(2 * SECOND_NS)
        workload.work_unwatched(0)
        script.run(10 * SECOND_NS)
        buckets = script.daemon.tracectl.json("timeline", "--memory", "--last=11s", "--step=1s")["buckets"]

    assert buckets[0]["value"] > 64 * MIB > 4 * MIB > buckets[-1]["value"] > 0
