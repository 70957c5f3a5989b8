"""A pytest plugin that decides what counts: with CI=true a skip fails, as does a sanitizer's log."""

import os
import shutil
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from harness import sanitizers

_SANITIZER_LOGS = pytest.StashKey[Path]()


def pytest_configure(config: pytest.Config) -> None:
    logs = config.stash[_SANITIZER_LOGS] = Path(tempfile.mkdtemp(prefix="nettraced-sanitizers-"))
    config.add_cleanup(lambda: shutil.rmtree(logs))
    sanitizers.log_to(logs)


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if logged := sanitizers.take_logged_reports(item.config.stash[_SANITIZER_LOGS]):
        _fail(report, f"sanitizer report:\n{logged}")
    _fail_skip_in_ci(report)


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_make_collect_report() -> Generator[None, Any, None]:
    _fail_skip_in_ci((yield).get_result())


def _fail_skip_in_ci(report: Any) -> None:
    if report.skipped and os.environ.get("CI") == "true":
        _fail(report, "a skip fails in CI")


def _fail(report: Any, reason: str) -> None:
    """By an exception, since pytest-rerunfailures ends the whole run at a failure that is only text."""
    if report.longrepr:
        report.sections.append(("its own outcome", str(report.longrepr)))
    try:
        raise AssertionError(reason)
    except AssertionError:
        report.outcome = "failed"
        report.longrepr = pytest.ExceptionInfo.from_current().getrepr(style="short")
