"""A pytest plugin that runs the tests in two lanes at once, with pytest-xdist's `-n 2 --dist loadgroup`.

A sampled workload that shares its CPU gets noisy counts. So the tests that sample go one after another, and
the others take only the CPU time that those leave.
"""

import os

import pytest

from harness.paths import ROOT

_SAMPLING_FOLDERS = (ROOT / "tests" / "e2e", ROOT / "tests" / "vm")
_LOWEST_PRIORITY = 19


def _samples(item: pytest.Item) -> bool:
    return item.path.parent in _SAMPLING_FOLDERS


@pytest.hookimpl(tryfirst=True)  # type: ignore[misc]
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if hasattr(config, "workerinput"):
        for item in items:
            item.add_marker(pytest.mark.xdist_group("sampling" if _samples(item) else "rest"))


@pytest.hookimpl(tryfirst=True)  # type: ignore[misc]
def pytest_runtest_setup(item: pytest.Item) -> None:
    if hasattr(item.config, "workerinput") and not _samples(item):
        os.setpriority(os.PRIO_PROCESS, 0, _LOWEST_PRIORITY)
