"""Headless Chromium and Firefox, at a laptop's size, which can reach nothing but loopback.

`python3 -m harness.browser URL PICTURE` takes a screenshot; see its --help.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import needs, npm
from harness.commands import TIMEOUT_S

# Later major versions refuse Debian 12's Node.js 18.
_PACKAGE = "puppeteer-core@24.43.1"
_PROGRAMS = {"chromium": ("chrome", "chromium"), "firefox": ("firefox", "firefox-esr")}
NAMES = tuple(_PROGRAMS)
_WAIT_S = float(os.environ.get("NETTRACED_BROWSER_TIMEOUT_SEC", TIMEOUT_S))


class BrowserError(AssertionError):
    pass


class Browser:
    """Runs inside a `with` block. Starting one takes seconds, so tests share it and each opens a tab."""

    def __init__(self, name: str = "chromium", *, is_dark: bool = False, zone: str = "UTC") -> None:
        self.name = name
        kind, program = _PROGRAMS[name]
        command = [needs.program("node"), str(Path(__file__).with_suffix(".js")), kind]
        command += [needs.program(program), "dark" if is_dark else "light"]
        modules = npm.modules(_PACKAGE)
        self._home = tempfile.TemporaryDirectory(prefix="nettraced-browser-", ignore_cleanup_errors=True)
        self.downloads = Path(self._home.name) / "downloads"
        self.downloads.mkdir()
        environment = os.environ | {"NODE_PATH": str(modules), "HOME": self._home.name, "TZ": zone}
        self._driver = subprocess.Popen(
            [*command, self.downloads], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
        )

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._driver.communicate(timeout=TIMEOUT_S)
        finally:
            self._driver.terminate()
            self._home.cleanup()

    def tab(self) -> "Tab":
        return Tab(self, self.call(None, "open"))

    def call(self, tab: int | None, method: str, *parameters: object) -> Any:
        assert self._driver.stdin
        assert self._driver.stdout
        request = {"tab": tab, "method": method, "parameters": parameters}
        self._driver.stdin.write(json.dumps(request).encode() + b"\n")
        self._driver.stdin.flush()
        reply = json.loads(self._driver.stdout.readline() or '{"error": "the driver has ended"}')
        if "error" in reply:
            raise BrowserError(f"{self.name}: {method}: {reply['error']}")
        return reply["result"]


class Tab:
    """A selector is CSS, with Puppeteer's `::-p-text(TEXT)` and `::-p-aria(NAME)`."""

    def __init__(self, browser: Browser, number: int) -> None:
        self.browser = browser
        self._number = number

    def __enter__(self) -> "Tab":
        return self

    def __exit__(self, *_: object) -> None:
        self.call("close")

    def call(self, method: str, *parameters: object) -> Any:
        """Any method of Puppeteer's Page, as in `call("mouse.move", 10, 20)`."""
        return self.browser.call(self._number, method, *parameters)

    @property
    def problems(self) -> list[str]:
        """So far: uncaught exceptions, errors on the console, breaches of the CSP, and alerts."""
        return list(self.call("log")["problems"])

    @property
    def requests(self) -> list[str]:
        return list(self.call("log")["requests"])

    def goto(self, url: str) -> None:
        self.call("goto", url)

    def evaluate(self, function: str, *arguments: object) -> Any:
        """Calls a JavaScript function in the page. Its arguments and its result are JSON."""
        return self.call("evaluate", f"({function})(...{json.dumps(arguments)})")

    def wait_for(self, function: str, *arguments: object) -> Any:
        """As `evaluate`, again and again, until the result is not false, null or empty text."""
        poll = f"""async (seconds, ...rest) => {{
            for (const end = Date.now() + seconds * 1000; Date.now() < end; ) {{
                const result = await ({function})(...rest);
                if (result) return result;
                await new Promise((done) => setTimeout(done, 20));
            }}
        }}"""
        result = self.evaluate(poll, _WAIT_S, *arguments)
        assert result is not None, (
            f"waited in vain for {function[:200]!r} of {arguments}, "
            f"with {self.problems}, on {self.text()[:3000]!r}"
        )
        return result

    def text(self, css: str = ":root") -> str:
        return str(self.evaluate("(css) => document.querySelector(css).innerText", css))

    def click(self, selector: str) -> None:
        """Waits until the element is visible, enabled and still."""
        self.call("click", selector)

    def press(self, *keys: str) -> None:
        """Each is a key such as `Enter` or `Control+a`."""
        for key in keys:
            *held, last = key.split("+") if len(key) > 1 else [key]
            for modifier in held:
                self.call("keyboard.down", modifier)
            self.call("keyboard.press", last)
            for modifier in held:
                self.call("keyboard.up", modifier)

    def type(self, text: str) -> None:
        self.call("keyboard.type", text)

    def drag(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        self.call("mouse.move", *start)
        self.call("mouse.down")
        self.call("mouse.move", *end, {"steps": 4})
        self.call("mouse.up")

    def wait_for_paint(self) -> None:
        self.evaluate("() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def screenshot(self, picture: Path) -> None:
        self.wait_for_paint()
        self.call("screenshot", {"path": str(picture)})


_QUIET = """async () => {
    const look = () => performance.getEntriesByType("resource").length + document.documentElement.innerHTML;
    const before = look();
    await new Promise((done) => setTimeout(done, 500));
    return look() === before && !document.querySelector("[aria-busy=true]");
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description="Takes a screenshot, and prints the page's errors.")
    parser.add_argument("url")
    parser.add_argument("picture", type=Path)
    steps = "click=SELECTOR, press=KEY, type=TEXT, move=X,Y, drag=X,Y,X,Y, js=EXPRESSION or shot=PICTURE"
    parser.add_argument("steps", nargs="*", help=steps)
    parser.add_argument("--browser", choices=NAMES, default=NAMES[0])
    parser.add_argument("--dark", action="store_true")
    options = parser.parse_intermixed_args()

    with Browser(options.browser, is_dark=options.dark) as browser, browser.tab() as tab:
        tab.goto(options.url)
        for step in (*options.steps, f"shot={options.picture}"):
            tab.wait_for(_QUIET)
            action, _, argument = step.partition("=")
            if action in ("move", "drag"):
                x, y, *end = map(float, argument.split(","))
                tab.drag((x, y), (end[0], end[1])) if end else tab.call("mouse.move", x, y)
            elif action == "js":
                print(json.dumps(tab.call("evaluate", argument)))
            elif action == "shot":
                tab.screenshot(Path(argument))
            elif action in ("click", "press", "type"):
                getattr(tab, action)(argument)
            else:
                parser.error(f"{step} is no step")
        print(*tab.problems, sep="\n")


if __name__ == "__main__":
    main()
