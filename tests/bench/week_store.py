"""One minute out of a week's store, beside the same export from a store of only that minute."""

import functools
import json
import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from bench import long_stores, meters, real_inputs
from bench.table import Plan, Row, alternate, render
from harness.commands import Argument
from harness.daemon import Daemon, chunk_span
from harness.paths import BUILD

MINUTES = 7 * 24 * 60
# A run takes milliseconds.
RUNS_A_ROUND = 10
WAYS = ("`export`", "`convert STORE`")

ROWS: list[Row[meters.Usage]] = [Row("time, ms", lambda usage: usage.wall_s * 1e3, 1)]


def _export(command: list[Argument], profiles: set[str], scratch: Path) -> meters.Usage:
    usage = meters.run_to_file(scratch / "profile", BUILD / "tracectl", *command, "-o", "-")
    profiles.add((scratch / "profile").read_text())
    return usage


def _compare(title: str, chunk: Path, rounds: int) -> str:
    with ExitStack() as stack:
        week, minute = (
            Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nettraced-"))) for _ in "ab"
        )
        wanted = long_stores.repeat(chunk, MINUTES, week / "store")[MINUTES // 2]
        (minute / "store").mkdir()
        shutil.copy(wanted, minute / "store")
        os.sync()

        since, until = chunk_span(wanted)
        window = [f"--since={since.isoformat()}", f"--until={until.isoformat()}"]
        stores = {"a minute": minute, "a week": week}
        daemons = {name: stack.enter_context(Daemon(folder, MaxUse="4G")) for name, folder in stores.items()}
        commands: dict[str, list[Argument]] = {}
        commands |= {f"{WAYS[0]}, {name}": ["--socket", it.socket, "export"] for name, it in daemons.items()}
        commands |= {f"{WAYS[1]}, {name}": ["convert", it.store] for name, it in daemons.items()}
        profiles: set[str] = set()
        contenders = {
            name: functools.partial(_export, [*line, *window], profiles) for name, line in commands.items()
        }
        runs = alternate(contenders, rounds * RUNS_A_ROUND)
        assert len(daemons["a week"].closed_chunks()) == MINUTES

    [profile] = profiles
    cpu_s = sum(lane["endValue"] for lane in json.loads(profile)["profiles"]) / 1e9
    wall_s = {name: median(usage.wall_s for usage in usages) for name, usages in runs.items()}
    ratios = (f"- {way}: {wall_s[f'{way}, a week'] / wall_s[f'{way}, a minute']:.2f} times" for way in WAYS)
    return (
        f"{title}: chunks of {chunk.stat().st_size / 1e3:.0f} kB, with {cpu_s:.0f} s of CPU time\n\n"
        f"{render(ROWS, runs)}\n\n" + "\n".join(f"{ratio} (goal: at most 1.5)." for ratio in ratios)
    )


def measure(plan: Plan) -> str:
    chunks = {
        "The ASP.NET Core app": real_inputs.shop_minute(),
        "One small C program": real_inputs.native_minute(),
    }
    return "\n\n".join(_compare(title, chunk, plan.rounds) for title, chunk in chunks.items())
