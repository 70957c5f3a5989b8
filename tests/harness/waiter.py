"""tests/workloads/waiter.c, and what it measured of itself."""

from collections import Counter
from pathlib import Path

from harness.commands import Argument
from harness.folded import Profile

NO_FRAME_POINTERS = ("-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls")
BLOCKED = "BLOCKED_TIME"
RUNNABLE = "[runnable]"


def command(program: Path, mode: str, report: Path) -> list[Argument]:
    return ["env", f"WAITER_REPORT={report}", program, mode]


def measured(report: str) -> Counter[str]:
    totals: Counter[str] = Counter()
    for name, value in map(str.split, report.splitlines()):
        totals[name] += int(value)
    return totals


def under(profile: Profile, frame: str) -> Profile:
    return Profile(Counter({stack: ns for stack, ns in profile.stacks.items() if frame in stack}))
