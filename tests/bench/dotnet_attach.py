"""What it costs an ASP.NET Core app that its names are asked for."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.table import Plan, Row, alternate, render
from harness import dotnet, processes, traceevent
from harness.commands import wait_until
from harness.daemon import Daemon
from harness.dotnet import WebShop

Observer = Callable[[WebShop, Path], AbstractContextManager[object]]

# With these the table takes two minutes.
_ROUNDS = 3
_WARM_UP_S = 4
_LOAD_S = 3


@dataclass(frozen=True)
class Cost:
    requests: int
    load_cpu_ns: int
    diagnostics_cpu_ns: int
    peak_growth_bytes: int


@contextmanager
def _nettraced(attach: str, shop: WebShop, scratch: Path) -> Iterator[None]:
    with Daemon(scratch, ChunkSec=60, AttachDotnet=attach) as daemon:
        daemon.record(shop.pid, frequency_hz=99)
        yield
        assert ("WebShop" in daemon.tracectl.folded("export").processes) == (attach == "yes")


@contextmanager
def _dotnet_trace(shop: WebShop, scratch: Path) -> Iterator[None]:
    flags = [f"--process-id={shop.pid}", f"--duration=00:00:00:{_LOAD_S + 1:02}", f"--output={scratch}/trace"]
    with ThreadPoolExecutor() as pool:
        collecting = pool.submit(traceevent.dotnet_trace, "collect", *flags)
        wait_until(lambda: dotnet.session_count(shop.pid) > 0, "dotnet-trace's session")
        yield
        collecting.result()


def _diagnostics_threads(pid: int) -> list[Path]:
    threads = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            threads += [task] if (task / "comm").read_text() == ".NET EventPipe\n" else []
    assert threads, "the runtime has no diagnostics thread"
    return threads


def _run(observer: Observer, scratch: Path) -> Cost:
    with WebShop() as shop:
        shop.load(_WARM_UP_S)
        threads, peak_bytes = _diagnostics_threads(shop.pid), processes.peak_resident_bytes(shop.pid)
        with observer(shop, scratch):
            before_ns = processes.cpu_ns(shop.pid)
            requests = shop.load(_LOAD_S)
            load_cpu_ns = processes.cpu_ns(shop.pid) - before_ns
        time.sleep(0.2)  # for the session to end
        return Cost(
            requests,
            load_cpu_ns,
            sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads),
            processes.peak_resident_bytes(shop.pid) - peak_bytes,
        )


_OBSERVERS: dict[str, Observer] = {
    "alone": lambda _shop, _scratch: nullcontext(),
    "nettraced, `AttachDotnet=no`": partial(_nettraced, "no"),
    "nettraced": partial(_nettraced, "yes"),
    "`dotnet-trace collect`": _dotnet_trace,
}
_ROWS: list[Row[Cost]] = [
    Row("app's CPU to attach, run down and detach, ms", lambda cost: cost.diagnostics_cpu_ns / 1e6, 1),
    Row("growth of the app's peak resident memory, MiB", lambda cost: cost.peak_growth_bytes / 2**20, 1),
    Row("requests a second", lambda cost: cost.requests / _LOAD_S, 0),
    Row("app's CPU a request, µs", lambda cost: cost.load_cpu_ns / cost.requests / 1000, 1),
]
_NOTES = """\
The first row is the time of the runtime's diagnostics thread. nettraced samples at 99 Hz, and its attach and
rundown fall inside the load; dotnet-trace has its default profile, and its rundown comes after the load. wrk
shares the machine with the app."""


def measure(plan: Plan) -> str:
    rounds = min(plan.rounds, _ROUNDS)
    runs = alternate({name: partial(_run, observer) for name, observer in _OBSERVERS.items()}, rounds)
    setup = (
        f"ASP.NET Core on loopback, 8 connections; {rounds} runs of {_LOAD_S} s after {_WARM_UP_S} s of load"
    )
    return f"{setup}\n\n{render(_ROWS, runs)}\n\n{_NOTES}"
