"""What a daemon has stored of resident memory, beside what the kernel says."""

from typing import Any

from harness import processes
from harness.commands import Argument, wait_until
from harness.daemon import Daemon

MIB = 1 << 20
# A change that is smaller than either is not stored.
TOLERANCE, TOLERANCE_BYTES = 1 / 128, 64 << 10


def is_close(stored: int, true: int) -> bool:
    return abs(stored - true) <= max(stored * TOLERANCE, TOLERANCE_BYTES)


def latest(daemon: Daemon, *flags: Argument) -> dict[str, int]:
    """The bytes of each row in the last millisecond that is stored."""
    result = daemon.tracectl("--json", "timeline", "--memory", "--last=1ms", *flags, expect=None)
    series: list[Any] = result.json()["series"] if result.returncode == 0 else []
    return {row["name"]: row["highest"] for row in series}


def await_reading(daemon: Daemon, pid: int, tid: int | None = None) -> None:
    """Until the store has what the process holds now. Nothing more is stored of one that then sleeps."""

    def is_stored() -> bool:
        stored = sum(latest(daemon, f"--pid={pid}").values())
        return stored > 0 and is_close(stored, processes.resident_bytes(tid or pid))

    wait_until(is_stored, "a reading of its memory")
