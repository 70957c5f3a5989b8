"""A pytest plugin that ends a run with one line that counts everything, zeros too. .ci/run adds these up."""

from typing import Any

import pytest

_DESELECTED_BY_WORKERS = pytest.StashKey[int]()


def _count(config: pytest.Config, *outcomes: str) -> int:
    reporter: Any = config.pluginmanager.get_plugin("terminalreporter")
    return sum(len(reporter.stats.get(outcome, ())) for outcome in outcomes)


def pytest_sessionfinish(session: pytest.Session) -> None:
    # With pytest-xdist only the workers collect, and each deselects the same tests.
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput["deselected"] = _count(session.config, "deselected")


def pytest_testnodedown(node: Any) -> None:
    if hasattr(node, "workeroutput"):
        node.config.stash[_DESELECTED_BY_WORKERS] = node.workeroutput["deselected"]


def pytest_unconfigure(config: pytest.Config) -> None:
    if hasattr(config, "workeroutput") or config.option.help:
        return
    counts = {
        "passed": _count(config, "passed"),
        "failed": _count(config, "failed", "error"),
        "skipped": _count(config, "skipped"),
        "reruns": _count(config, "rerun"),
        "deselected": config.stash.get(_DESELECTED_BY_WORKERS, _count(config, "deselected")),
    }
    print(", ".join(f"{count} {name}" for name, count in counts.items()))
