"""A pytest plugin that lets checks of CPU time allow for the time that a hypervisor took from this machine.

The sampling clock runs on through such steal, but skips the ticks of a long one, and the kernel charges it to
no process. So sampled time differs from both charged and wall time by up to as much, whoever samples. Without
steal, each check is exactly as tight as it says. One that fails under more steal than it can allow for
says so, and pytest-rerunfailures measures again.
"""

import os
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest

# Whatever was stolen, time that is halved or doubled must fail.
MAX_TOLERANCE = 0.35
_SWAMPING_SHARE = 0.2
# pyproject.toml names it to --only-rerun.
_SWAMPED = "swamped-by-steal"
_STEAL_COLUMN = 8


def stolen_since_boot_ns() -> int:
    ticks = int(Path("/proc/stat").read_text().split()[_STEAL_COLUMN])
    return ticks * 10**9 // os.sysconf("SC_CLK_TCK")


@dataclass
class _Account:
    at_test_start_ns: int = 0
    last_check_is_swamped: bool = False
    # A fixture may have made its recording during an earlier test.
    by_fixture_ns: dict[str, int] = field(default_factory=dict)


_account = _Account()


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_fixture_setup(fixturedef: Any) -> Generator[None, Any, None]:
    before_ns = stolen_since_boot_ns()
    yield
    _account.by_fixture_ns[fixturedef.argname] = stolen_since_boot_ns() - before_ns


def pytest_runtest_call(item: pytest.Item) -> None:
    earlier_ns = sum(_account.by_fixture_ns.get(name, 0) for name in getattr(item, "fixturenames", ()))
    _account.at_test_start_ns = stolen_since_boot_ns() - earlier_ns
    _account.last_check_is_swamped = False


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    crash = getattr((yield).get_result().longrepr, "reprcrash", None)
    # Only an approximate comparison prints this sign.
    if crash and _account.last_check_is_swamped and "±" in crash.message:
        crash.message = f"{_SWAMPED}: {crash.message}"


def _stolen_share(expected_ns: float) -> float:
    return (stolen_since_boot_ns() - _account.at_test_start_ns) / max(expected_ns, 1)


def tolerance(expected_ns: float, rel: float) -> float:
    """`rel`, and the share of `expected_ns` that was stolen during this test and its fixtures."""
    return max(rel, min(rel + _stolen_share(expected_ns), MAX_TOLERANCE))


def about(expected: float | Sequence[float] | Mapping[Any, float], rel: float, unit_ns: float = 1) -> Any:
    """pytest.approx for CPU times, in units of `unit_ns`."""
    values = list(expected.values()) if isinstance(expected, Mapping) else expected
    least = min(values) if isinstance(values, Sequence) else values
    _account.last_check_is_swamped = _stolen_share(least * unit_ns) > _SWAMPING_SHARE
    return pytest.approx(expected, rel=tolerance(least * unit_ns, rel))


def about_samples(cpu_ns: float, frequency_hz: float, rel: float) -> Any:
    """pytest.approx for the number of samples in `cpu_ns`."""
    return about(cpu_ns * frequency_hz / 1e9, rel, unit_ns=1e9 / frequency_hz)


def about_percent(percent: float, points: float, total_ns: float) -> Any:
    """pytest.approx for a share of `total_ns`."""
    return about(percent, rel=points / percent, unit_ns=total_ns / 100)
