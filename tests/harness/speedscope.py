"""The real speedscope, and the flame graphs that tracectl writes, in headless Chromium."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import npm
from harness.browser import Browser, Tab

_SANDWICH_ROWS = """() => {
    const rows = [...document.querySelectorAll("tr")].filter((tr) => tr.querySelectorAll("td").length === 3);
    return rows.length && rows.map((row) => [...row.cells].map((cell) => cell.textContent));
}"""

# Only its tooltip has a box's whole name.
_PICTURE = """() => {
    const text = (selector) => document.querySelector(selector).textContent;
    const boxes = [...document.querySelectorAll("#graph rect")].flatMap((rect) => {
        const { x, y, width } = rect.getBoundingClientRect();
        rect.dispatchEvent(new MouseEvent("mousemove", { bubbles: true, clientX: x, clientY: y }));
        if (document.querySelector("#tip").style.display === "none") return [];
        const [name, tip, label] = [text("#tip-name"), text("#tip-figures"), rect.parentNode.textContent];
        return [{ name, tip, label, x, y, width, fill: rect.getAttribute("fill") }];
    });
    const scripts = document.querySelectorAll("script").length;
    return { boxes, found: text("#found"), words: text("#words"), scripts };
}"""


@dataclass(frozen=True)
class Page:
    # From the Sandwich view's table: each function's share of the first profile, in percent.
    total_percent: dict[str, float]
    self_percent: dict[str, float]
    # What a page of `--format html` shows beside speedscope.
    notes: str


def release_folder() -> Path:
    return npm.modules("speedscope@1.25.0") / "speedscope" / "dist" / "release"


def open_profile(profile: Path, screenshot: Path) -> Page:
    """Fails if speedscope refuses the file. The screenshot is of the Left Heavy view.

    A file that ends in .html brings its own speedscope, and must fetch nothing.
    """
    is_page = profile.suffix == ".html"
    url = (profile.resolve() if is_page else release_folder() / "index.html").as_uri()
    with Browser() as browser, browser.tab() as tab:
        tab.call("setViewport", {"width": 1200, "height": 560})
        tab.goto(url)
        if not is_page:
            tab.call("upload", "input[type=file]", str(profile.resolve()))
        tab.click("::-p-text(Left Heavy)")
        tab.screenshot(screenshot)
        notes = tab.evaluate("() => document.querySelector('#notes')?.textContent ?? ''")
        page = Page(*read_sandwich(tab), notes)
        assert tab.problems == []
        assert not is_page or _fetched_beside(tab, url) == []
    return page


def read_sandwich(tab: Tab) -> tuple[dict[str, float], dict[str, float]]:
    """Each function's total share and its own, in percent."""
    # The table has rows only for what is on the screen.
    tab.call("setViewport", {"width": 600, "height": 4000})
    tab.click("::-p-text(Sandwich)")
    tab.wait_for(_SANDWICH_ROWS)
    tab.wait_for_paint()
    rows = tab.evaluate(_SANDWICH_ROWS)
    total, own = (
        {row[2].strip(): float(re.findall(r"([\d.]+)%", row[column])[0]) for row in rows} for column in (0, 1)
    )
    return total, own


def use_picture(picture: Path, screenshot: Path, *steps: str) -> list[Any]:
    """What a flame graph shows at first and after each step: search=TEXT, click=NAME or press=KEY."""
    url = picture.resolve().as_uri()
    with Browser() as browser, browser.tab() as tab:
        tab.call("setViewport", {"width": 1300, "height": 560})
        tab.goto(url)
        views = [tab.evaluate(_PICTURE)]
        tab.screenshot(screenshot)
        for step in steps:
            action, _, argument = step.partition("=")
            if action == "search":
                tab.press("Control+f", "Control+a")
                tab.call("keyboard.sendCharacter", argument)
            elif action == "click":
                box = next(box for box in views[-1]["boxes"] if box["name"] == argument)
                tab.call("mouse.click", box["x"] + box["width"] / 2, box["y"] + 8)
            else:
                tab.press(argument)
            views.append(tab.evaluate(_PICTURE))
        assert tab.problems == []
        assert _fetched_beside(tab, url) == []
    return views


def _fetched_beside(tab: Tab, url: str) -> list[str]:
    return [request for request in tab.requests if not request.startswith((url, "data:", "blob:"))]
