"""Real `perf script` text to folded stacks, beside `wc -w`, which only splits it into words."""

import functools
import re
from pathlib import Path
from statistics import median

from bench import meters, real_inputs
from bench.table import Plan, Row, alternate, render
from harness import folded
from harness.paths import BUILD

OURS = "`tracectl convert`"
LOCALES = ("C", "C.UTF-8")


def _convert(text: Path, total_ns: int, scratch: Path) -> meters.Usage:
    output = scratch / "stacks"
    usage = meters.run_to_file(output, BUILD / "tracectl", "convert", text, "--format", "folded", "-o", "-")
    assert folded.parse(output.read_text()).total_ns == total_ns
    return usage


def _count_words(text: Path, locale: str, scratch: Path) -> meters.Usage:
    return meters.run_to_file(scratch / "words", "env", f"LC_ALL={locale}", "wc", "-w", text)


def _compare(title: str, text: Path, rounds: int) -> str:
    periods = [int(period) for period in re.findall(rb" (\d+) cpu-clock:", text.read_bytes())]
    contenders = {OURS: functools.partial(_convert, text, sum(periods))}
    contenders |= {f"`LC_ALL={name} wc -w`": functools.partial(_count_words, text, name) for name in LOCALES}
    runs = alternate(contenders, rounds)

    size_mb = text.stat().st_size / 1e6
    rows: list[Row[meters.Usage]] = [
        Row("time, ms", lambda usage: usage.wall_s * 1e3, 0),
        Row("MB/s", lambda usage: size_mb / usage.wall_s, 0),
        Row("peak memory, MB", lambda usage: usage.peak_bytes / 1e6, 1),
    ]
    ours_s, *theirs_s = (median(usage.wall_s for usage in usages) for usages in runs.values())
    return (
        f"{title}: {size_mb:.0f} MB, {len(periods):,} samples\n\n{render(rows, runs)}\n\n"
        f"- {min(theirs_s) / ours_s:.2f} times as fast as `wc -w` in its faster locale (goal: over 1)."
    )


def measure(plan: Plan) -> str:
    stacks, lines = real_inputs.shop_perf_scripts()
    texts = {
        "ASP.NET Core, with call stacks": stacks,
        "ASP.NET Core, one line a record": lines,
        "C with short names, one line a record": real_inputs.native_perf_script(),
    }
    return "\n\n".join(_compare(title, text, plan.rounds) for title, text in texts.items())
