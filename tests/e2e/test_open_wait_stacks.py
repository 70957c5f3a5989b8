"""A wait that has not ended has the stack that a sample would have."""

import time

from harness import waiter
from harness.cgroups import Cgroups
from harness.workloads import Workload


def test_open_wait_in_a_handler_on_an_alternate_stack_is_whole(new_daemon, compiled):
    daemon = new_daemon(Backend="bpf")
    with Workload(compiled("stuck_handler", flags=waiter.NO_FRAME_POINTERS, sanitize=False)) as workload:
        workload.await_sleep()
        daemon.tracectl("start", "--off-cpu", "--pid", workload.pid)
        [stack] = daemon.tracectl.folded("export", "--time=blocked").stacks

    own = [frame.removeprefix("stuck_handler!") for frame in stack if frame.startswith("stuck_handler!")]
    assert stack[1] == "stuck_handler!_start"
    assert own[:4] == ["_start", "main", "interrupt_self", "on_signal"]


def test_thread_that_is_moved_into_scope_as_it_sleeps_counts_from_then(new_daemon, compiled, cleanup):
    daemon, cgroups = new_daemon(Backend="bpf", ChunkSec=60), cleanup.enter_context(Cgroups())
    group = cgroups.make("late")
    with Workload(compiled("shares")) as workload:
        workload.await_sleep()
        daemon.tracectl("start", "--off-cpu", "--cgroup", cgroups.slice)
        moved_ns = time.monotonic_ns()
        cgroups.move(workload.pid, group)
        time.sleep(2)
        blocked_ns = daemon.tracectl.folded("export", "--time=blocked").total_ns
        assert 1e9 < blocked_ns < time.monotonic_ns() - moved_ns
