"""The threads that io_uring adds to a process have kernel frames alone, and are whole."""

import pytest

from harness.kernel_workers import assert_only_kernel_frames
from harness.workloads import Workload

WORKERS = {"io": "vmlinux!io_wq_worker", "poll": "vmlinux!io_sq_thread"}


@pytest.mark.parametrize("kind", WORKERS)
def test_worker_of_io_uring_has_no_user_stack(daemon, backend, compiled, kind):
    with Workload(compiled("kernel_workers"), kind) as workload:
        waits = ["--off-cpu"] if backend == "bpf" else []
        daemon.tracectl("start", "--frequency=999", *waits, "--pid", workload.pid)
        workload.work(200)
        profile = daemon.tracectl.folded("export", "--time=wall" if waits else "--time=cpu")

    assert_only_kernel_frames(profile, WORKERS[kind])
