"""Allocators are probed on Debian's kernels: by a perf event for each function on 6.1, by links on 6.12."""

import pytest

from harness import allocator_user
from harness.allocator_user import (
    ALLOCATE,
    C_FUNCTIONS,
    CONFINE,
    FORK,
    HAMMER,
    NOTHING,
    GuestUser,
    by_function,
)

pytestmark = pytest.mark.vm


def test_confined_family_is_probed_until_the_guard_acts(vm, guest_daemon):
    allocator_user.build(vm.share)
    guest_daemon.launch(Backend="bpf", Autostart="no")
    with GuestUser(vm) as user:
        user.ask(CONFINE, FORK)
        state = vm.run(f"tracectl start --json --allocations --duration 10min --pid {user.pid}").json()
        assert state["allocationsNote"] is None

        user.ask(ALLOCATE)
        assert by_function(user.export("allocated")) == dict.fromkeys(C_FUNCTIONS, 1)
        assert by_function(user.export("live")) == {"keep": 1}

        vm.run(f"""
            echo {HAMMER} >/run/user.in
            until tracectl status | grep -q "the guard ended"; do sleep 0.1; done
        """)
        user.ask(NOTHING)
