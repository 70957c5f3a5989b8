"""The threads that vhost and io_uring add to a process, on Debian's kernels."""

import shutil

import pytest

from harness import workloads
from harness.kernel_workers import assert_only_kernel_frames
from harness.kernels import DEBIAN_KERNELS, VHOST_MODULES
from harness.waiter import BLOCKED

pytestmark = pytest.mark.vm

# The workers' main functions. vhost's was a kernel thread before Linux 6.4.
_IO_URING = {"6.1": "vmlinux!io_wqe_worker", "6.12": "vmlinux!io_wq_worker"}
_VHOST = {"6.1": "vhost!vhost_worker", "6.12": "vmlinux!vhost_task_fn"}


@pytest.mark.parametrize("backend_name", ["bpf", "perf"])
def test_workers_have_no_user_stack_and_do_not_wait_while_idle(vm, guest_daemon, request, backend_name):
    kernel = request.node.callspec.params["vm"]
    workloads.compile_to(vm.share, "kernel_workers")
    for name in VHOST_MODULES:
        shutil.copy(DEBIAN_KERNELS[kernel].spare_module(name), vm.share)
        vm.run(f'[[ -d /sys/module/{name} ]] || busybox insmod "$SHARE/{name}.ko"')
    has_waits = backend_name == "bpf"
    guest_daemon.launch(Backend=backend_name, OffCpu="yes" if has_waits else "no", Frequency=999)
    vm.run("""
        cp "$SHARE/kernel_workers" /tmp/
        echo 30 | /tmp/kernel_workers io
        { echo 100; sleep 1; } | /tmp/kernel_workers vhost
    """)
    profile = guest_daemon.export("--last 1h --time wall" if has_waits else "--last 1h")

    assert_only_kernel_frames(profile, _IO_URING[kernel])
    assert_only_kernel_frames(profile, _VHOST[kernel])
    assert profile.inclusive_ns(_VHOST[kernel], BLOCKED) == 0
