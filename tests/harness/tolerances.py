"""CI reruns a test whose failure shows a tolerance. As a pytest plugin, this has the rerun measure anew."""

from typing import Any

import pytest


def between(least: float, most: float) -> Any:
    """As `pytest.approx`, for a figure whose bounds have different sources."""
    return pytest.approx((least + most) / 2, abs=(most - least) / 2)


class _FixtureEnder:
    """pytest-rerunfailures would keep the recordings that tests share, and never end their daemons."""

    def __init__(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome == "rerun":
            self._session._setupstate.teardown_exact(None)


def pytest_sessionstart(session: pytest.Session) -> None:
    session.config.pluginmanager.register(_FixtureEnder(session))
