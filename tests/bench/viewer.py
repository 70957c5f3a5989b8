"""How soon `tracectl view` draws in Chromium: a busy host's week, 5 minutes of it, and a zoom."""

import functools
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

from bench import busy_host
from bench.table import Plan, Row, alternate, render
from harness import processes, speedscope, workloads
from harness.browser import Browser, Tab
from harness.commands import Argument, wait_until
from harness.daemon import SHIPPED_CHUNK_S, Daemon
from harness.paths import BUILD, CACHE

SERVICES, ALL_PROGRAMS = 10, 50
STACKS = 100_000
# Its leftmost box has a sixth of the samples. speedscope draws on a canvas, with that box here.
ZOOMED, SPEEDSCOPE_POINT = "Handler17:", (100, 493)
CHART, FLAME = "Timeline", "Flame graph"
# As a user's windows do, these start and end inside a chunk and an hour.
WEEK = (timedelta(minutes=30.5), timedelta(minutes=busy_host.WEEK_MINUTES - 0.5))
HOUR = (timedelta(minutes=0.5), timedelta(minutes=60.5))
FIVE_MINUTES = (timedelta(minutes=20.5), timedelta(minutes=25.5))
WEEK_FILTERS = {
    "a week": {},
    "`--only`, as from the legend": {"only": "program=program-3"},
    "`--comm`": {"comm": "program-3"},
    "`--unit`": {"unit": "program-3.service"},
}

# Notes when each pane's answer has been painted, counted from the navigation or the last drag.
_STOPWATCH = """{
    let startMs = 0;
    globalThis.drawnMs = {};
    addEventListener("pointerup", (event) => ((startMs = event.timeStamp), (drawnMs = {})), true);
    new MutationObserver((changes) => {
        for (const { target } of changes) {
            if (target.dataset.state !== "ready") continue;
            const note = () => (drawnMs[target.ariaLabel] ??= performance.now() - startMs);
            requestAnimationFrame(() => requestAnimationFrame(note));
        }
    }).observe(document, { subtree: true, attributeFilter: ["data-state"] });
}"""
_MIDDLE_OF_BOX = """(name) => {
    const [{ x, y, width, height }] = [...document.querySelectorAll("[role=treeitem]")]
        .filter((box) => box.textContent.includes(name))
        .map((box) => box.getBoundingClientRect())
        .sort((a, b) => a.x - b.x);
    return [x + width / 2, y + height / 2];
}"""
_WATCH_FRAMES = """() => {
    globalThis.longestMs = 0;
    let lastMs = performance.now();
    const look = () => {
        longestMs = Math.max(longestMs, performance.now() - lastMs);
        lastMs = performance.now();
        requestAnimationFrame(look);
    };
    look();
}"""
# Waits for half a second of smooth frames.
_LONGEST_PAUSE = """async () => {
    for (let calmMs = performance.now(); performance.now() - calmMs < 500; ) {
        const beforeMs = performance.now();
        await new Promise(requestAnimationFrame);
        if (performance.now() - beforeMs > 100) calmMs = performance.now();
    }
    const longest = longestMs;
    longestMs = 0;
    return longest;
}"""


@dataclass(frozen=True)
class Drag:
    chart_ms: float
    flame_ms: float
    cancel_ms: float


@dataclass(frozen=True)
class Zoom:
    in_ms: float
    out_ms: float


WEEK_ROWS: list[Row[float]] = [Row("navigation to the chart, ms", float, 0)]
DRAG_ROWS: list[Row[Drag]] = [
    Row("drag to the chart, ms", lambda run: run.chart_ms, 0),
    Row("drag to the flame graph, ms", lambda run: run.flame_ms, 0),
    Row("drag to the end of the hour's job, ms", lambda run: run.cancel_ms, 0),
]
ZOOM_ROWS: list[Row[Zoom]] = [
    Row("longest frame of a zoom in, ms", lambda run: run.in_ms, 0),
    Row("of the zoom back out, ms", lambda run: run.out_ms, 0),
]


@contextmanager
def _viewing(*arguments: Argument) -> Iterator[str]:
    command = [str(argument) for argument in (BUILD / "tracectl", *arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


@dataclass(frozen=True)
class Host:
    daemon: Daemon
    url: str

    def jobs(self) -> set[int]:
        return set(processes.converters(self.daemon.pid))


@contextmanager
def _serving(store: Path) -> Iterator[Host]:
    """A daemon that has that history, and goes on recording."""
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        folder = Path(name)
        shutil.copytree(store, folder / "store", copy_function=os.link)
        with (
            workloads.Workload(workloads.compile_to(folder, "shares")) as workload,
            Daemon(folder, MaxUse="64G", ChunkSec=SHIPPED_CHUNK_S) as daemon,
            _viewing("--socket", daemon.socket, "view") as url,
        ):
            daemon.record(workload.pid, frequency_hz=99)
            yield Host(daemon, url)


@contextmanager
def _opened(browser: Browser, url: str) -> Iterator[Tab]:
    with browser.tab() as tab:
        tab.call("evaluateOnNewDocument", _STOPWATCH)
        tab.goto(url)
        yield tab


def _address(host: Host, window: tuple[timedelta, timedelta], **filters: str) -> str:
    since, until = (f"{busy_host.START + edge:%FT%TZ}" for edge in window)
    return f"{host.url}?{urlencode({'since': since, 'until': until, **filters})}"


def _drawn_ms(tab: Tab, pane: str) -> float:
    return float(tab.wait_for("(pane) => drawnMs[pane]", pane))


def _charted(tab: Tab) -> tuple[timedelta, ...]:
    shown = tab.evaluate("() => ({ ...document.querySelector('.chart-brush').dataset })")
    return tuple(datetime.fromisoformat(shown[edge]) - busy_host.START for edge in ("since", "until"))


def _open_week(browser: Browser, host: Host, filters: dict[str, str], _: Path) -> float:
    with _opened(browser, _address(host, WEEK, **filters)) as tab:
        chart_ms = _drawn_ms(tab, CHART)
        assert _charted(tab) == WEEK
    wait_until(lambda: not host.jobs(), "the end of the closed page's jobs")
    return chart_ms


def _drag(browser: Browser, host: Host, _: Path) -> Drag:
    with _opened(browser, _address(host, HOUR)) as tab:
        _drawn_ms(tab, CHART)
        box = tab.evaluate("() => document.querySelector('.chart-brush').getBoundingClientRect().toJSON()")
        # The steps under both ends are selected whole.
        ends = (FIVE_MINUTES[0] + timedelta(seconds=5), FIVE_MINUTES[1] - timedelta(seconds=5))
        start_x, end_x = (box["x"] + box["width"] * ((end - HOUR[0]) / (HOUR[1] - HOUR[0])) for end in ends)
        y = box["y"] + box["height"] / 2
        tab.call("mouse.move", start_x, y)
        tab.call("mouse.down")
        tab.call("mouse.move", end_x, y, {"steps": 4})

        slow_jobs, released_s = host.jobs(), time.monotonic()
        assert slow_jobs, "the hour's flame graph was done before the drag"
        tab.call("mouse.up")
        while slow_jobs & host.jobs():
            time.sleep(0.005)
        cancel_ms = (time.monotonic() - released_s) * 1e3
        run = Drag(_drawn_ms(tab, CHART), _drawn_ms(tab, FLAME), cancel_ms)
        assert _charted(tab) == FIVE_MINUTES
    return run


def _check_week(host: Host) -> None:
    since, until = (busy_host.START + edge for edge in WEEK)
    found = host.daemon.tracectl.json("timeline", f"--since={since:%FT%TZ}", f"--until={until:%FT%TZ}")
    assert found["samples"] == (until - since).total_seconds() * busy_host.SAMPLES_A_SECOND


def _save_stacks(path: Path) -> None:
    """Distinct stacks of 20 to 35 frames, from 5,000 functions. Each branches off an earlier one."""
    chance, stacks = random.Random(1), {tuple(range(25)): None}
    known = list(stacks)
    while len(known) < STACKS:
        depth = chance.randint(20, 35)
        stem = chance.choice(known)[: chance.randint(3, depth) if chance.random() < 0.1 else depth - 3]
        stack = (*stem, *(chance.randrange(5000) for _ in range(depth - len(stem))))
        if stack not in stacks:
            stacks[stack] = None
            known.append(stack)
    names = [f"component_{number % 40}::Handler{number}::process" for number in range(5000)]
    with path.open("w") as file:
        for stack in known:
            print(";".join(names[frame] for frame in stack), chance.randint(1, 9), file=file)


def _zoom(tab: Tab, point: tuple[float, float], clicks: int, back: str, _: Path) -> Zoom:
    def picture() -> bytes:
        with tempfile.NamedTemporaryFile(suffix=".png") as file:
            tab.call(
                "screenshot", {"path": file.name, "clip": {"x": 0, "y": 400, "width": 1300, "height": 100}}
            )
            return Path(file.name).read_bytes()

    tab.call("mouse.move", *point)
    before = picture()
    tab.evaluate(_LONGEST_PAUSE)
    tab.call("mouse.click", *point, {"count": clicks})
    in_ms = tab.evaluate(_LONGEST_PAUSE)
    assert picture() != before, "the click did not zoom"
    tab.evaluate(_LONGEST_PAUSE)
    tab.press(back)
    return Zoom(in_ms, tab.evaluate(_LONGEST_PAUSE))


def _measure_zooms(browser: Browser, rounds: int) -> str:
    runs: dict[str, list[Zoom]] = {}
    with tempfile.TemporaryDirectory(prefix="nettraced-bench-") as name:
        stacks = Path(name) / "stacks.folded"
        _save_stacks(stacks)
        with _viewing("view", stacks) as url, _opened(browser, url) as tab:
            open_ms = _drawn_ms(tab, FLAME)
            point = tab.evaluate(_MIDDLE_OF_BOX, ZOOMED)
            tab.evaluate(_WATCH_FRAMES)
            runs |= alternate({"`view`": functools.partial(_zoom, tab, point, 1, "Escape")}, rounds)
        with browser.tab() as tab:
            tab.goto((speedscope.release_folder() / "index.html").as_uri() + "#view=left-heavy")
            started_s = time.monotonic()
            tab.call("upload", "input[type=file]", str(stacks))
            tab.click("::-p-text(Left Heavy)")
            tab.wait_for_paint()
            peer_s = time.monotonic() - started_s
            tab.evaluate(_WATCH_FRAMES)
            runs |= alternate({"speedscope": functools.partial(_zoom, tab, SPEEDSCOPE_POINT, 2, "0")}, rounds)
    return (
        f"{render(ZOOM_ROWS, runs)}\n\n"
        f"The {STACKS:,} stacks opened in {open_ms / 1e3:.1f} s, and in speedscope in {peer_s:.1f} s."
    )


def measure(plan: Plan) -> str:
    week, heavy = busy_host.store(busy_host.WEEK_MINUTES, SERVICES), busy_host.store(61, ALL_PROGRAMS)
    with Browser() as browser:
        with _serving(week) as host, _serving(heavy) as heavy_host:
            _check_week(host)
            weeks = {
                name: functools.partial(_open_week, browser, host, filters)
                for name, filters in WEEK_FILTERS.items()
            }
            drags = {
                f"{SERVICES} big programs": functools.partial(_drag, browser, host),
                f"{ALL_PROGRAMS} big programs": functools.partial(_drag, browser, heavy_host),
            }
            tables = [
                render(WEEK_ROWS, alternate(weeks, plan.rounds)),
                render(DRAG_ROWS, alternate(drags, plan.rounds)),
            ]
        return "\n\n".join([*tables, _measure_zooms(browser, plan.rounds)])
