"""--memory allocated and live of a native program, beside its own count and heaptrack's."""

from collections import Counter

import pytest

from harness import heaptrack, leaker, needs
from harness.allocator_user import start_probing
from harness.commands import now, wait_until
from harness.leaker import Leaker, own_bytes
from harness.tolerances import between

ROUNDS = 500


@pytest.fixture(scope="module")
def program(compiled):
    return compiled("leaker", flags=leaker.FLAGS, sanitize=False)


@pytest.fixture
def daemon(new_daemon):
    """One for all tests would spend its savings of MaxCPU on their starts, and then give things up."""
    return new_daemon(Backend="bpf")


def boost(daemon, workload):
    """Returns when it began. These workloads do nothing but allocate, which the guard would not allow."""
    start_probing(daemon, "--pid", workload.pid, "--frequency=999", "--max-probe-share=100%")
    return now()


def report(daemon, kind, since, *flags):
    return daemon.tracectl.json("report", "--memory", kind, "--since", since, *flags)


def test_live_names_the_leak_and_allocated_the_churn(daemon, program, tmp_path):
    with Leaker(*heaptrack.command(tmp_path, program)) as workload:
        workload.do("leak", ROUNDS)
    peer = heaptrack.read(tmp_path)

    with Leaker(program) as workload:
        since = boost(daemon, workload)
        workload.do("leak", ROUNDS)
        live, allocated = report(daemon, "live", since), report(daemon, "allocated", since)
        stacks = daemon.tracectl.folded("export", "--memory", "allocated", "--since", since)
        cpu = daemon.tracectl.folded("export", "--since", since)

    assert (live["functions"][0]["name"], allocated["functions"][0]["name"]) == (
        "leaker!leak",
        "leaker!churn",
    )
    assert live["warnings"] == allocated["warnings"] == []
    assert set(own_bytes(live)) == {"leak"}
    for truth in (workload, peer):
        assert own_bytes(live)["leak"] == pytest.approx(truth.live["leak"], rel=0.1)
        for function in ("leak", "churn"):
            assert own_bytes(allocated)[function] == pytest.approx(truth.allocated[function], rel=0.1)
    assert allocated["samples"] < 101 * ROUNDS / 2
    assert {stack[1] for stack in stacks.stacks} == {"leaker!_start"}

    # Only at a few instructions does the kernel not tell where a probed thread would be.
    assert cpu.percent("[truncated]") == between(0, 15)


def test_leak_is_measured_through_a_wrapper(daemon, program):
    with Leaker(program) as workload:
        since = boost(daemon, workload)
        workload.do("wrapped", ROUNDS)
        rows = {row["name"]: row["inclusive"] for row in report(daemon, "live", since)["functions"]}
    assert rows["leaker!leak"] == pytest.approx(workload.live["leak"], rel=0.1)
    assert "leaker!churn" not in rows


@pytest.mark.parametrize("libc", ["glibc", "musl"])
def test_each_way_to_allocate_fail_and_free_counts_exactly(daemon, compiled, libc):
    """So few allocations are all sampled, each with its own size."""
    compiler = needs.program("musl-gcc" if libc == "musl" else "gcc")
    with Leaker(compiled("leaker", compiler=compiler, flags=leaker.FLAGS, sanitize=False)) as workload:
        since = boost(daemon, workload)
        workload.do("kinds", 10)
        live, allocated = report(daemon, "live", since), report(daemon, "allocated", since)
    assert own_bytes(allocated) == workload.allocated
    assert own_bytes(live) == +workload.live
    assert live["warnings"] == []
    assert allocated["total"] < workload.allocated.total() + 10_000


def test_live_follows_a_process_through_fork_exec_and_its_death(daemon, program):
    with Leaker(program) as workload:
        since = boost(daemon, workload)
        workload.do("leak")
        first, before_release = workload.live["leak"], now()
        workload.do("release")
        workload.do("leak")
        second = workload.live["leak"]
        workload.do("fork")
        workload.do("exec")
        after_exec = now()
        workload.do("leak")
        workload.kill()

    def live(since, *flags):
        return own_bytes(report(daemon, "live", since, "--pid", workload.pid, *flags))

    assert live(since, "--until", before_release) == Counter(leak=first)
    assert live(since, "--until", after_exec) == Counter(leak=second)
    assert live(after_exec) == +workload.live
    assert live(since) == Counter(leak=second) + workload.live


def test_frees_after_the_boost_are_said_to_be_unknown(daemon, program):
    with Leaker(program) as workload:
        since = boost(daemon, workload)
        workload.do("leak")
        kept = +workload.live
        daemon.tracectl("stop")
        daemon.record(workload.pid)
        workload.do("release")
        live = report(daemon, "live", since)
    assert own_bytes(live) == kept
    assert any(
        f"frees by leaker (pid {workload.pid}) are not known after" in each for each in live["warnings"]
    )


def test_python_function_that_leaks_is_named(daemon):
    script = """
import sys
kept = []
def leak(): kept.append(bytes(100_000))
def churn(): return len(bytes(100_000))
while print("ready", flush=True) or sys.stdin.readline():
    leak()
    for _ in range(100): churn()
"""
    with Leaker("/usr/bin/python3", "-c", script) as workload:
        since = boost(daemon, workload)
        wait_until(
            lambda: workload.do("leak") or "churn" in str(report(daemon, "allocated", since)), "frames"
        )
        since = now()
        workload.do("leak")
        live, allocated = (report(daemon, kind, since)["functions"][0] for kind in ("live", "allocated"))
    assert live["name"].endswith("!leak")
    assert live["exclusive"] == pytest.approx(100_000, rel=0.01)
    assert allocated["name"].endswith("!churn")
