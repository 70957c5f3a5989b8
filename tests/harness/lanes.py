"""A pytest plugin that runs the tests in two lanes at once, with pytest-xdist's `-n 2 --dist loadgroup`.

A sampled workload that shares its CPU gets noisy counts. So the tests that sample go one after another, and
the others take only the CPU time that those leave. The tests of one guest stay together, so it boots once.
"""

import os

import pytest

from harness.kernels import DEBIAN_KERNELS
from harness.paths import ROOT

_SAMPLING = "sampling"
# Below the sampling lane, and above the linters and the kernel build of CI.
_LOW_PRIORITY = 10
_shares_with_sampling = pytest.StashKey[bool]()


def debian_kernel_of(item: pytest.Item) -> str | None:
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return next((name for name in DEBIAN_KERNELS if name in parameters), None)


def _group(item: pytest.Item) -> str:
    if item.path.parent == ROOT / "tests" / "e2e":
        return _SAMPLING
    if item.path.parent != ROOT / "tests" / "vm":
        return "rest"
    kernel = debian_kernel_of(item) or "own"
    return f"{'systemd' if item.path.stem == 'test_service' else 'plain'}-{kernel}"


@pytest.hookimpl(tryfirst=True)  # type: ignore[misc]
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if hasattr(config, "workerinput"):
        for item in items:
            item.add_marker(pytest.mark.xdist_group(_group(item)))


def pytest_collection_finish(session: pytest.Session) -> None:
    has_lanes = hasattr(session.config, "workerinput")
    session.stash[_shares_with_sampling] = has_lanes and _SAMPLING in map(_group, session.items)


@pytest.hookimpl(tryfirst=True)  # type: ignore[misc]
def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.session.stash[_shares_with_sampling] and _group(item) != _SAMPLING:
        os.setpriority(os.PRIO_PROCESS, 0, _LOW_PRIORITY)
