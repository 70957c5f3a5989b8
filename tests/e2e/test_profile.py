"""A profile tells the truth about where the CPU time went."""

import pytest

from harness.commands import run
from harness.recording import SHARES, Recording
from harness.stacks import is_kernel
from harness.workloads import FRAME_POINTERS, Workload

pytestmark = pytest.mark.capture


@pytest.mark.parametrize("function", SHARES)
def test_function_has_its_share_under_its_callers(shares, function):
    caller, percent = SHARES[function]
    found = shares.profile().percent("shares!main", caller, function)
    assert found == pytest.approx(percent, abs=3)


def test_total_is_what_an_independent_sampler_finds(shares):
    assert shares.profile().total_ns == pytest.approx(shares.ticked_ns, rel=0.05)


def test_stacks_start_with_the_process_name(shares):
    assert shares.profile().processes == {"shares"}


def test_total_holds_at_the_default_frequency(daemon, launch):
    workload = launch("shares")
    daemon.tracectl("start", "--pid", workload.pid)
    ticked_ns = workload.work(2000, 99)

    assert daemon.status()["frequency"] == 99
    total_ns = daemon.tracectl.folded("export").total_ns
    assert total_ns == pytest.approx(ticked_ns, rel=0.05, abs=workload.sampling_error_ns(99))


def test_sleeping_process_has_no_samples(daemon, launch):
    busy, sleeping = launch("shares"), launch("phases")
    sleeping.await_sleep()
    daemon.record(busy.pid, sleeping.pid)
    busy.work(500)
    assert daemon.tracectl.folded("export").processes == {"shares"}

    # It was in scope all along.
    sleeping.work(100)
    assert daemon.tracectl.folded("export").processes == {"shares", "phases"}


def test_system_call_shows_kernel_frames_above_its_user_frames(daemon, launch):
    workload = launch("syscalls")
    daemon.record(workload.pid)
    workload.work(500)
    profile = daemon.tracectl.folded("export")

    in_getrandom_ns = 0
    for stack, weight in profile.stacks.items():
        if any(frame.endswith("sys_getrandom") for frame in stack):
            first_kernel = next(index for index, frame in enumerate(stack) if is_kernel(frame))
            assert stack[first_kernel - 2 : first_kernel] == ("syscalls!main", "syscalls!draw_random_bytes")
            assert all(is_kernel(frame) for frame in stack[first_kernel:])
            in_getrandom_ns += weight
    assert in_getrandom_ns > 0.9 * profile.total_ns


@pytest.mark.parametrize(("compiler", "linking"), [("gcc", "-no-pie"), ("clang", "-pie")])
def test_names_hold_for_other_compilers_and_fixed_addresses(daemon, launch, compiler, linking):
    workload = launch("shares", compiler=compiler, flags=(*FRAME_POINTERS, linking), sanitize=False)
    daemon.record(workload.pid)
    workload.work(300)

    profile = daemon.tracectl.folded("export")
    assert profile.percent("shares!main", "shares!read_request", "shares!parse_json") == pytest.approx(
        60, abs=10
    )


def test_deep_stacks_are_whole(daemon, launch):
    workload = launch("call_tree")
    daemon.record(workload.pid)
    workload.work(200)

    stacks = [stack for stack in daemon.tracectl.folded("export").stacks if stack[-1] == "call_tree!leaf"]
    assert {len(stack) - 1 - stack.index("call_tree!walk_paths") for stack in stacks} == {30}


def test_command_line_and_environment_are_never_stored(daemon, compiled, cleanup):
    command = ("env", "TOKEN=hush-hush-variable", compiled("shares"), "hush-hush-argument")
    workload = cleanup.enter_context(Workload(*command))
    Recording.make(daemon, workload, cpu_ms=100)

    stored = run("zstd", "-dc", *daemon.closed_chunks()).stdout_bytes
    assert b"parse_json" in stored
    assert b"hush-hush" not in stored
