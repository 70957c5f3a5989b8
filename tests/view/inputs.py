"""One made-up input of each kind. In each, `price` is the hottest function, and `main` calls it."""

from collections.abc import Callable
from pathlib import Path

from convert import perf_datas, perf_texts, profiles, runtime_traces
from convert.traces import MS, Trace, app_trace


def _nettrace(folder: Path) -> Path:
    trace = app_trace(period_ns=10 * MS)
    for at_ms in range(0, 10_000, 50):
        trace.calls(at_ms, "main", "price", count=3)
        trace.calls(at_ms + 30, "main", "send")
    return trace.save(folder / "shop.nettrace")


def _dotnet(folder: Path) -> Path:
    """Eight threads, of which seven wait."""
    trace = runtime_traces.RuntimeTrace()
    for at_ms in range(1, 2000, 10):
        trace.sample(at_ms, 0x1010, 0x2010)
        for tid in range(2, 9):
            trace.sample(at_ms, 0x1010, 0x2010 if tid < 6 else 0x3010, tid=tid, managed=False)
    trace.rundown(2000, {0x1000: "main", 0x2000: "price", 0x3000: "send"})
    trace.process_info(2001, "/app/Shop")
    (folder / "dotnet.nettrace").write_bytes(trace.finished())
    return folder / "dotnet.nettrace"


def _perf_data(folder: Path) -> Path:
    library = perf_datas.Library(folder / "libshop.so", "main", "price", "send")
    records = [perf_datas.name(None, 7, "shop"), library.mapped(None, 7)]
    for tick in range(400):
        records.append(
            perf_datas.sample(tick * 10, 7, library["price" if tick % 4 else "send"], library["main"])
        )
    (folder / "perf.data").write_bytes(perf_datas.PerfData(records).as_file())
    return folder / "perf.data"


def _perf_text(folder: Path) -> Path:
    """It has a second event, in which `send` is all."""
    text = "".join(
        perf_texts.record(tick * 10, "main", "price" if tick % 4 else "send")
        + perf_texts.record(tick * 10 + 5, "main", "send", event="page-faults", period=3)
        for tick in range(400)
    )
    (folder / "perf.txt").write_text(text)
    return folder / "perf.txt"


def _folded(folder: Path) -> Path:
    (folder / "shop.folded").write_text("main;price 300\nmain;send 100\nmain 7\n")
    return folder / "shop.folded"


def _pprof(folder: Path) -> Path:
    """Here `tax`, which is inlined in `price`, is the hottest."""
    (folder / "shop.pb").write_bytes(profiles.pprof(values=((300, 3000 * MS), (100, 1000 * MS))))
    return folder / "shop.pb"


def _speedscope(folder: Path) -> Path:
    (folder / "shop.speedscope.json").write_text(profiles.speedscope(profiles.sampled("bytes", 3e6, 1e6)))
    return folder / "shop.speedscope.json"


WITH_TIMES: dict[str, Callable[[Path], Path]] = {
    "nettrace": _nettrace,
    "dotnet": _dotnet,
    "perf.data": _perf_data,
    "perf text": _perf_text,
}
WITHOUT_TIMES: dict[str, Callable[[Path], Path]] = {
    "folded": _folded,
    "pprof": _pprof,
    "speedscope": _speedscope,
}
KINDS = WITH_TIMES | WITHOUT_TIMES


def brief_beside_steady(folder: Path) -> Path:
    """`brief` runs 50 times for 35 ms, each with a pid of its own, and `steady` once for 1,680 ms."""
    trace = Trace(0, 10, MS)
    trace.process("steady", 100)
    for run in range(50):
        trace.process("brief", 1000 + run)
        trace.calls(run * 200, "start", "brief_work", pid=1000 + run, count=35)
        if run < 48:
            trace.calls(run * 200 + 50, "main", "steady_work", pid=100, count=35)
    return trace.save(folder / "brief.nettrace")


def sleeper(folder: Path) -> Path:
    """A thread that waits 20 times for 70 ms."""
    text = "".join(
        perf_texts.switch(turn * 100, 100, 0, "main", "sleep") + perf_texts.switch(turn * 100 + 70, 0, 100)
        for turn in range(20)
    )
    (folder / "switches.txt").write_text(text)
    return folder / "switches.txt"


# For HTML, a shell, a glob, a flag, an address and the eye. As a glob, the third matches the fourth.
HOSTILE_NAMES = (
    "<img src=x onerror=alert(1)>",
    "'$(exit 1)\" `",
    "a[1]*",
    "a1",
    "--help&x=%41#",
    "sh\u202eop\\",
)


def hostile(folder: Path) -> Path:
    """Each names a program and its function. The last has 100 ms, the one before 200, and so on."""
    trace = Trace(0, 10, MS)
    for rank, name in enumerate(HOSTILE_NAMES):
        trace.process(name, 100 + rank)
        trace.calls(rank * 1000, "main", name, pid=100 + rank, count=(len(HOSTILE_NAMES) - rank) * 100)
    return trace.save(folder / "it's <b>odd $HOME.nettrace")
