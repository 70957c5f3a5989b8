"""From a dwarf recording to a profile, beside the time that perf takes to print the same file."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

from bench import loads, meters, recorders
from bench.loads import LOADS
from bench.table import Plan, Row, alternate, render
from harness.commands import Tracectl
from harness.daemon import FREQUENCY_HZ

_OURS, _PEER, _BARE_PEER = "`tracectl convert`", "`perf script`", "`perf script --no-inline`"
_ROWS: list[Row[meters.Usage]] = [
    Row("wall time, s", lambda usage: usage.wall_s, 2),
    Row("CPU time, s", lambda usage: usage.cpu_ns / 1e9, 2),
    Row("peak memory, MB", lambda usage: usage.peak_bytes / 1e6, 1),
]


def _run(command: tuple[str | Path, ...], scratch: Path) -> meters.Usage:
    return meters.run_to_file(scratch / "output", *command)


def _measure_load(name: str, plan: Plan, data: Path) -> str:
    commands = {
        _OURS: (Tracectl().program, "convert", data, "-o-"),
        _PEER: ("perf", "script", "--input", data),
        _BARE_PEER: ("perf", "script", "--no-inline", "--input", data),
    }
    if name == loads.COMPILE:  # with inlined frames, perf takes minutes
        del commands[_PEER]
    # Both read the program, so that must still be there.
    with LOADS[name]() as load:
        with recorders.perf_sampling(data, load.pid, FREQUENCY_HZ, recorders.DWARF):
            load.work(plan.seconds)
        runs = alternate({title: partial(_run, command) for title, command in commands.items()}, plan.rounds)
        samples = Tracectl().json("report", data)["samples"]

    ours, *peers = (statistics.median(usage.wall_s for usage in runs[title]) for title in commands)
    ratios = "; ".join(
        f"{peer / ours:.1f} times as fast as {title}"
        for title, peer in zip(list(commands)[1:], peers, strict=True)
    )
    size = f"{samples:,} samples in {data.stat().st_size / 1e6:.0f} MB"
    return f"{name}, {size}: {ratios}\n\n{render(_ROWS, runs)}"


def measure(plan: Plan) -> str:
    setup = (
        f"`perf record --call-graph dwarf` at {FREQUENCY_HZ} Hz for {plan.seconds} s; {plan.rounds} runs. "
        "tracectl writes speedscope, with lines and inlined frames."
    )
    with tempfile.TemporaryDirectory(prefix="nettraced-bench-") as folder:
        tables = [
            _measure_load(name, plan, Path(folder, "perf.data")) for name in LOADS if name != loads.WEB_APP
        ]
    return "\n\n".join([setup, *tables])
