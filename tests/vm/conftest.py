"""One guest for each kernel, shared by the tests of this folder."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from harness import workloads
from harness.guest_daemon import GuestDaemon
from harness.kernels import DEBIAN_KERNELS
from harness.lanes import debian_kernel_of
from harness.vm import Vm


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Emulation is slow, so a test that is marked `any_kernel` runs on the first one alone."""
    _, *others = DEBIAN_KERNELS
    twins = [
        item for item in items if item.get_closest_marker("any_kernel") and debian_kernel_of(item) in others
    ]
    config.hook.pytest_deselected(items=twins)
    items[:] = [item for item in items if item not in twins]


@contextmanager
def _guest(kernel: str) -> Iterator[Vm]:
    with Vm(kernel) as guest:
        for name in ("family", "phases", "shares", "syscalls"):
            workloads.compile_to(guest.share, name)
        guest.run('cp "$SHARE"/{family,phases,shares,syscalls} /opt/')
        yield guest


@pytest.fixture(scope="session", params=DEBIAN_KERNELS)
def vm(request: pytest.FixtureRequest) -> Iterator[Vm]:
    """A guest that has the workloads on its PATH."""
    with _guest(request.param) as guest:
        yield guest


@pytest.fixture(scope="session")
def user_events_vm() -> Iterator[Vm]:
    """The same, on the kernel that has user_events."""
    with _guest("own") as guest:
        yield guest


@pytest.fixture
def guest_daemon(vm: Vm) -> Iterator[GuestDaemon]:
    """Not yet launched; it is ended, and its store removed, after the test."""
    with GuestDaemon(vm) as daemon:
        yield daemon
