"""One guest for each kernel, shared by the tests of this folder."""

from collections.abc import Iterator

import pytest

from harness import workloads
from harness.guest_daemon import GuestDaemon
from harness.kernels import KERNELS
from harness.vm import Vm


@pytest.fixture(scope="session", params=KERNELS)
def vm(request: pytest.FixtureRequest) -> Iterator[Vm]:
    """A guest that has the workloads on its PATH."""
    with Vm(request.param) as guest:
        for name in ("family", "phases", "shares", "syscalls"):
            workloads.compile_to(guest.share, name)
        guest.run('cp "$SHARE"/{family,phases,shares,syscalls} /opt/')
        yield guest


@pytest.fixture
def guest_daemon(vm: Vm) -> Iterator[GuestDaemon]:
    """Not yet launched; it is ended, and its store removed, after the test."""
    with GuestDaemon(vm) as daemon:
        yield daemon
