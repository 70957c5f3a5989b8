"""These tests use the page of `tracectl view` in real browsers."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from convert import incidents
from harness import speedscope
from harness.browser import Browser
from harness.commands import Argument
from view.viewer import Page, viewing


@pytest.fixture(autouse=True)
def _private_surroundings(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setenv("TRACECTL_SOCKET", "no-daemon")
    monkeypatch.setenv("NETTRACED_SPEEDSCOPE", str(speedscope.release_folder()))


@pytest.fixture(scope="module", params=["chromium", pytest.param("firefox", marks=pytest.mark.lengthy)])
def browser(request: pytest.FixtureRequest) -> Iterator[Browser]:
    with Browser(request.param) as one:
        yield one


@pytest.fixture(scope="session")
def store(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return incidents.save_store(tmp_path_factory.mktemp("incident") / "store")


@pytest.fixture
def view(browser: Browser, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Page]]:
    """`view(FILE)` runs `tracectl view FILE` and opens its page, which must stay free of errors."""
    pages = []
    with ExitStack() as stack:

        def start(*arguments: Argument, **options: Any) -> Page:
            viewer = stack.enter_context(viewing(*arguments, **options))
            pages.append(Page(stack.enter_context(browser.tab()), viewer, tmp_path_factory.mktemp("shell")))
            pages[-1].tab.goto(viewer.url)
            return pages[-1]

        yield start
        for page in pages:
            page.assert_clean()
