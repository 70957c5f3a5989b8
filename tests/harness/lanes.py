"""A pytest plugin that deals the tests out to the lanes of pytest-xdist's `--dist loadgroup`.

Tests that share a recording or a guest stay together, so that it is made once. One lane begins with the tests
that only compute, which take the CPU time that the end-to-end tests in the others leave.
"""

from collections.abc import Generator

import pytest

from harness.kernels import DEBIAN_KERNELS
from harness.paths import ROOT

_COMPUTING = ("fuzz", "unit", "unwind")
# What is left comes last, in small groups, so that the lanes end together.
_ORDER = (*_COMPUTING, "vm", "e2e")


def debian_kernel_of(item: pytest.Item) -> str | None:
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return next((name for name in DEBIAN_KERNELS if name in parameters), None)


def _folder(item: pytest.Item) -> str:
    return item.path.relative_to(ROOT / "tests").parts[0]


def _group(item: pytest.Item) -> str:
    folder = _folder(item)
    if folder in _COMPUTING:
        return "computing"
    if folder == "vm":
        return (
            f"{'systemd' if item.path.stem == 'test_service' else 'plain'}-{debian_kernel_of(item) or 'own'}"
        )
    if folder == "e2e" and "shares" in getattr(item, "fixturenames", ()):
        return "shares"
    return f"{folder}-{item.path.stem}"


def _rank(item: pytest.Item) -> int:
    return _ORDER.index(_folder(item)) if _folder(item) in _ORDER else len(_ORDER)


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    has_lanes = hasattr(config, "workerinput")
    if has_lanes:
        for item in items:
            item.add_marker(pytest.mark.xdist_group(_group(item)))
    yield
    if has_lanes:
        items.sort(key=_rank)
