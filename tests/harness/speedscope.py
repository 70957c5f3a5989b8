"""The real speedscope, and our own pages, in headless Chromium."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import cache, needs
from harness.commands import Argument, run

# Later versions of Playwright refuse Debian 12's Node.js 18.
_PACKAGES = ("speedscope@1.25.0", "playwright-core@1.55.0")


@dataclass(frozen=True)
class Page:
    # From the Sandwich view's table: each function's share of the first profile, in percent.
    total_percent: dict[str, float]
    self_percent: dict[str, float]
    # What a page of `--format html` shows beside speedscope.
    notes: str


def release_folder() -> Path:
    return _modules() / "speedscope" / "dist" / "release"


def open_profile(profile: Path, screenshot: Path) -> Page:
    """Fails if speedscope refuses the file. The screenshot is of the Left Heavy view."""
    return Page(**_run_script("open_in_speedscope.js", profile, screenshot))


def use_view(url: str, drag_from: float, drag_to: float, screenshot: Path) -> Any:
    """Drags over that part of the timeline of `tracectl view`, and tells what the page then shows."""
    return _run_script("use_view.js", url, str(drag_from), str(drag_to), screenshot)


def use_picture(picture: Path, screenshot: Path, *steps: str) -> Any:
    """What a flame graph shows at first and after each step. Fails if it fetches anything."""
    return _run_script("use_picture.js", picture, screenshot, *steps)


def _modules() -> Path:
    return cache.entry("-".join(_PACKAGES), _install) / "node_modules"


def _run_script(name: str, *arguments: Argument) -> Any:
    command = (needs.program("node"), Path(__file__).with_name(name), needs.program("chromium"))
    return run(*command, *arguments, env={"NODE_PATH": str(_modules())}, timeout_s=300).json()


def _install(folder: Path) -> None:
    flags = ("--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund")
    run(needs.program("npm"), "install", *flags, *_PACKAGES, timeout_s=600)
