"""A made-up week of a busy host; tests/tools/busy_minute.c says what runs on it."""

from datetime import UTC, datetime
from pathlib import Path

from bench import long_stores
from harness import cache
from harness.commands import run
from harness.paths import BUILD, ROOT

START = datetime(2026, 1, 1, tzinfo=UTC)
MINUTES = 7 * 24 * 60
SAMPLES_A_SECOND = 16 * 99
# With samples in every chunk it would take 39 GB. A timeline opens only the summaries of these.
_HOLLOW = range(120, MINUTES - 60)


def _fill(folder: Path) -> None:
    minute, hour = folder / "20260101T000000.000Z--20260101T000100.000Z.nettrace.zst", folder / "hour"
    run(BUILD / "tests" / "tools" / "busy_minute", minute, hour)
    long_stores.repeat(minute, MINUTES, folder / "store", hour=hour.read_bytes(), hollow=_HOLLOW)


def week() -> Path:
    sources = ("tests/tools/busy_minute.c", "daemon/chunks/chunk-summary.c", "common/store/summary-frame.c")
    return cache.entry(f"busy-week-{cache.digest(*(ROOT / path for path in sources))}", _fill) / "store"
