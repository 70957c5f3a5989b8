"""A pid scope works on Debian's kernels, and never widens to the whole host."""

import pytest

from harness import folded, workloads
from harness.daemon import BACKENDS

pytestmark = pytest.mark.vm


@pytest.mark.parametrize("backend_name", BACKENDS)
def test_pid_scope_takes_descendants_and_nothing_else(vm, guest_daemon, backend_name):
    guest_daemon.launch(Backend=backend_name, Autostart="no")
    vm.run("""
        coproc { exec family; }
        read -r <&"${COPROC[0]}"
        tracectl start --pid "$COPROC_PID"
        tracectl start --frequency 199
        echo 200 >&"${COPROC[1]}"
        echo 500 | shares
        read -r <&"${COPROC[0]}"
    """)

    profile = guest_daemon.export()
    assert profile.processes == {"family"}
    assert profile.frames >= {"family!in_old_thread", "family!in_old_child", "family!in_grandchild"}


def test_perf_back_end_samples_short_threads_on_a_kernel_without_btf(vm):
    workloads.compile_to(vm.share, "short_threads", sanitize=False)
    result = vm.run("""
        echo 1000 | unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf &&
            exec tracectl record --frequency 49 --format folded -o - -- "$SHARE/short_threads"'
    """)

    assert "BPF is not in use" in result.stderr
    assert "unsampled" not in result.stderr
    assert folded.parse(result.stdout).inclusive_ns("short_threads!run_errand") > 200e6


@pytest.mark.any_kernel
def test_pid_scope_does_not_come_back_from_a_restart_as_the_whole_host(vm, guest_daemon):
    guest_daemon.launch(Autostart="no")
    vm.run("tracectl start --pid 1")
    guest_daemon.terminate()
    guest_daemon.launch(Autostart="no")

    assert guest_daemon.status()["recording"] is False


@pytest.mark.any_kernel
def test_empty_list_of_pids_is_not_taken_for_the_whole_host(vm, guest_daemon):
    guest_daemon.launch(Autostart="no")
    call = '{"method": "io.nettraced.Recorder.Start", "parameters": {"pids": []}}'
    client = (
        "import socket, sys; peer = socket.socket(socket.AF_UNIX); peer.connect('/run/nettraced/control'); "
        "peer.send(sys.argv[1].encode() + bytes(1)); print(peer.recv(9999))"
    )
    assert "InvalidParameter" in vm.run(f"python3 -S -c \"{client}\" '{call}'").stdout
    assert guest_daemon.status()["recording"] is False
