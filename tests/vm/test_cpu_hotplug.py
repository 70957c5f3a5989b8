"""Every CPU that is online is sampled, whenever it came."""

import pytest

from harness.daemon import BACKENDS
from harness.vm import SECOND_CPU_SWITCH as SWITCH

pytestmark = pytest.mark.vm

AWAIT_RENEWAL = "until (($(grep -c 'recording the whole host' /tmp/nettraced.log) >= {})); do sleep 0.2; done"


@pytest.mark.parametrize("backend_name", BACKENDS)
@pytest.mark.any_kernel
def test_cpu_is_sampled_after_it_is_plugged_in_and_after_a_moment_offline(
    vm, guest_daemon, backend_name, cleanup
):
    guest_daemon.launch(Backend=backend_name)
    cleanup.callback(vm.run, f"echo 0 >{SWITCH}")
    vm.run(f"echo 1 >{SWITCH}")
    vm.run(f"{AWAIT_RENEWAL.format(2)}; echo 300 | taskset -c 1 shares")
    # The daemon is held, so that it never sees the CPU offline.
    vm.run(f"""
        pid=$(</tmp/nettraced.pid)
        kill -STOP "$pid"; echo 0 >{SWITCH}; echo 1 >{SWITCH}; kill -CONT "$pid"
        {AWAIT_RENEWAL.format(3)}; echo 300 | taskset -c 1 phases
    """)

    profile = guest_daemon.export()
    assert profile.inclusive_ns("shares!main") > 150e6
    assert profile.inclusive_ns("phases!main") > 150e6
