"""The real speedscope, in headless Chromium."""

from dataclasses import dataclass
from pathlib import Path

from harness import cache, needs
from harness.commands import run

# Later versions of Playwright refuse Debian 12's Node.js 18.
_PACKAGES = ("speedscope@1.25.0", "playwright-core@1.55.0")


@dataclass(frozen=True)
class Page:
    # From the Sandwich view's table: each function's share of the first profile, in percent.
    total_percent: dict[str, float]
    self_percent: dict[str, float]


def open_profile(profile: Path, screenshot: Path) -> Page:
    """Fails if speedscope refuses the file. The screenshot is of the Left Heavy view."""
    modules = cache.entry("-".join(_PACKAGES), _install) / "node_modules"
    script = Path(__file__).with_name("open_in_speedscope.js")
    command = (needs.program("node"), script, needs.program("chromium"), profile, screenshot)
    return Page(**run(*command, env={"NODE_PATH": str(modules)}).json())


def _install(folder: Path) -> None:
    flags = ("--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund")
    run(needs.program("npm"), "install", *flags, *_PACKAGES, timeout_s=600)
