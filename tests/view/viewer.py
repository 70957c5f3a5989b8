"""Runs `tracectl view`, and uses its page as a person would."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import sanitizers
from harness.browser import Tab
from harness.commands import TIMEOUT_S, Argument, Result, run
from harness.paths import BUILD
from view import figures
from view.figures import Pane

# For a test of what no browser has a part in.
firefox_only_in_matrix = pytest.mark.parametrize(
    "browser", ["chromium", pytest.param("firefox", marks=pytest.mark.matrix)], indirect=True
)

# All is read in one go, since a live page may change between two looks.
_PANES = """() => {
    if (document.querySelector("[aria-busy=true]") || !document.querySelector("main")) return null;
    const panes = [...document.querySelectorAll("section[data-state]")];
    const totals = document.querySelector("[aria-label=Totals]");
    if (!totals && panes.every((pane) => pane.dataset.state === "ready") && panes.length > 1) return null;
    const all = (within, css) => [...(within?.querySelectorAll(css) ?? [])];
    const figure = (element) => ({
        value: Number(element.dataset.value),
        text: element.textContent,
        name: element.closest("[data-name]")?.dataset.name ?? element.dataset.figure ?? null,
    });
    const box = (element) => ({
        name: element.getAttribute("aria-label"),
        depth: element.getAttribute("aria-level") - 1,
        value: Number(element.dataset.value),
        base: Number(element.dataset.base ?? 0),
        width: element.querySelector("rect").getBoundingClientRect().width,
        is_chosen: element.getAttribute("aria-selected") === "true",
    });
    return panes.map((pane) => ({
        label: pane.getAttribute("aria-label"),
        address: location.search,
        is_ready: pane.dataset.state === "ready",
        command: pane.querySelector("[data-command]")?.textContent ?? "",
        text: pane.innerText,
        warnings: all(document, "[aria-label=Warnings] li").map((item) => item.textContent),
        figures: all(pane, "[data-value]:not([role=treeitem])").map(figure),
        boxes: all(pane, "[role=treeitem]").map(box),
        steps: all(pane, "tr[data-time]").map((row) => ({
            ...row.dataset,
            ...row.querySelector("[data-values]")?.dataset,
        })),
        marks: all(pane, "[aria-label=Marks] button").map((mark) => ({ ...mark.dataset })),
        totals: all(totals, "[data-value]").map(figure),
    }));
}"""


@dataclass(frozen=True)
class Viewer:
    url: str
    program: Path

    def shell(self, command: str, folder: Path, expect: int | None = 0) -> Result:
        """Runs a command as if it were pasted into another terminal."""
        path = f"{self.program.parent}:{os.environ['PATH']}"
        return run("bash", "-c", command, cwd=folder, env={"PATH": path}, expect=expect)


@contextmanager
def viewing(
    *arguments: Argument, program: Path = BUILD / "tracectl", env: Mapping[str, str] | None = None
) -> Iterator[Viewer]:
    """Fails unless SIGTERM then ends it well."""
    with subprocess.Popen(
        [str(word) for word in (program, "view", *arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, **(env or {})},
        text=True,
    ) as process:
        assert process.stdout
        try:
            url = process.stdout.readline().strip()
            assert url, process.communicate()[1]
            yield Viewer(url, program)
        finally:
            process.terminate()
            try:
                messages = process.communicate(timeout=TIMEOUT_S)[1]
            finally:
                process.kill()
    sanitizers.assert_no_report(messages)
    assert process.returncode == 0, messages


class Page:
    def __init__(self, tab: Tab, viewer: Viewer, folder: Path) -> None:
        self.tab, self.viewer, self._folder = tab, viewer, folder

    @property
    def address(self) -> str:
        return str(self.tab.evaluate("() => location.href"))

    @property
    def selection(self) -> dict[str, list[str]]:
        return parse_qs(urlsplit(self.address).query, keep_blank_values=True)

    def panes(self) -> dict[str, Pane]:
        """By label, once each has its answer."""
        self.tab.wait_for_paint()
        return {pane["label"]: Pane.read(pane) for pane in self.tab.wait_for(_PANES)}

    def check(self) -> dict[str, Pane]:
        """Fails unless each pane shows just what its command gives, and all are of one selection."""
        panes = self.panes()
        assert [pane.text for pane in panes.values() if not pane.is_ready] == []
        figures.compare([(pane, self.shell(pane.command)) for pane in panes.values()])
        return panes

    def check_every_tab(self, function: str) -> dict[str, Pane]:
        """With this function chosen for its callers and its lines."""
        panes: dict[str, Pane] = {}
        for tab in ("Flame graph", "Top functions"):
            self.open_tab(tab)
            panes |= self.check()
        self.choose(function)
        panes |= self.check()
        self.open_tab("Lines")
        panes |= self.check()
        assert {"Flame graph", "Top functions", "Callers and callees", "Lines"} <= set(panes)
        return panes

    def shell(self, command: str, expect: int | None = 0) -> Result:
        return self.viewer.shell(command, self._folder, expect)

    def click(self, text: str, css: str = "button, a") -> None:
        """On the first such element whose accessible name, or else text, starts so."""
        find = """async (text, css) => {
            // An answer that is still to come may move things.
            if (document.querySelector("[aria-busy=true]")) return null;
            await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));
            if (document.querySelector("[aria-busy=true]")) return null;
            const name = (one) => one.dataset.name ?? one.ariaLabel ?? one.textContent.trim();
            const found = [...document.querySelectorAll(css)].find((one) => name(one).startsWith(text));
            if (!found || found.disabled) return null;
            found.scrollIntoView({ block: "nearest" });
            const { x, y, width, height } = found.getBoundingClientRect();
            const middle = [x + width / 2, y + height / 2];
            return found.contains(document.elementFromPoint(...middle)) && middle;
        }"""
        self.tab.call("mouse.click", *self.tab.wait_for(find, text, css))

    def open_tab(self, label: str) -> None:
        self.click(label, "[role=tab]")

    def choose(self, function: str) -> None:
        self.click(function, "[role=tabpanel] tr[data-name]")

    def drag(self, start: float, end: float) -> None:
        """Over the timeline, between these shares of its width."""
        self.panes()
        box = self.tab.evaluate(
            "() => document.querySelector('[role=slider]').getBoundingClientRect().toJSON()"
        )
        y = box["y"] + box["height"] / 2
        self.tab.drag((box["x"] + start * box["width"], y), (box["x"] + end * box["width"], y))

    def go(self, entries: int) -> None:
        """Through the browser's history."""
        before = self.address
        self.tab.evaluate("(entries) => history.go(entries)", entries)
        self.tab.wait_for("(before) => location.href !== before", before)

    def wait_for_text(self, text: str, css: str = "body") -> None:
        has = "(text, css) => [...document.querySelectorAll(css)].some((one) => one.innerText.includes(text))"
        self.tab.wait_for(has, text, css)

    def attributes(self, css: str, name: str) -> list[Any]:
        read = "(css, name) => [...document.querySelectorAll(css)].map((one) => one.getAttribute(name))"
        return list(self.tab.evaluate(read, css, name))

    def assert_clean(self) -> None:
        """No error, no breach of the CSP, and no request but to the viewer."""
        # Chromium logs each reply that is not a success, which the page shows in its own words.
        assert [one for one in self.tab.problems if "the server responded with a status" not in one] == []
        own = (self.viewer.url, "blob:", "data:")
        assert [request for request in self.tab.requests if not request.startswith(own)] == []
