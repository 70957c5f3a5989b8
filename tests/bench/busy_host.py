"""Made-up stores of a busy host; tests/tools/busy_minute.c says what runs on it."""

from datetime import UTC, datetime
from pathlib import Path

from bench import long_stores
from harness import cache
from harness.commands import run
from harness.paths import BUILD, ROOT

START = datetime(2026, 1, 1, tzinfo=UTC)
WEEK_MINUTES = 7 * 24 * 60
SAMPLES_A_SECOND = 16 * 99
# Samples in every chunk would take over 10 GB. A timeline opens only the summaries of these.
_HOLLOW = range(120, WEEK_MINUTES - 60)
_SOURCES = ("tests/tools/busy_minute.c", "daemon/chunks/chunk-summary.c", "common/store/summary-frame.c")


def store(minutes: int, services: int) -> Path:
    """`services` of its 50 programs are big ones."""

    def fill(folder: Path) -> None:
        minute, hour = folder / "20260101T000000.000Z--20260101T000100.000Z.nettrace.zst", folder / "hour"
        run(BUILD / "tests" / "tools" / "busy_minute", services, minute, hour)
        long_stores.repeat(minute, minutes, folder / "store", hour=hour.read_bytes(), hollow=_HOLLOW)

    version = cache.digest(*(ROOT / path for path in _SOURCES))
    return cache.entry(f"busy-host-{minutes}-{services}-{version}", fill) / "store"
