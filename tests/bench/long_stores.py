"""Makes a long store of one recorded chunk, by repeating it with later times."""

import struct
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from convert.traces import zstd
from harness.commands import run
from harness.daemon import chunk_span

SYNC_TIME_OFFSET, SYNC_TIME_BYTES = 24, 16
ZSTD_MAGIC, SKIPPABLE_MAGIC = 0xFD2FB528, 0x184D2A57


def repeat(chunk: Path, count: int, store: Path, summaries: bool = True) -> list[Path]:
    content = chunk.read_bytes()
    [size] = struct.unpack("<I", content[-4:])
    body_at, summary_at = _mover(content), _mover(content[-size:-4])
    start, end = chunk_span(chunk)
    store.mkdir()
    paths = []
    for index in range(count):
        span = [edge + index * (end - start) for edge in (start, end)]
        name = "--".join(f"{edge:%Y%m%dT%H%M%S.%f}"[:-3] + "Z" for edge in span) + ".nettrace.zst"
        summary = summary_at(span[0])
        framed_size = struct.pack("<I", len(summary) + 4)
        frame = struct.pack("<I", SKIPPABLE_MAGIC) + framed_size + summary + framed_size
        paths.append(store / name)
        paths[-1].write_bytes(body_at(span[0]) + (frame if summaries else b""))
    return paths


def _mover(packed: bytes) -> Callable[[datetime], bytes]:
    """Gives that stream with another sync time, in a frame of its own so that the rest is packed once."""
    stream = run("zstd", "-dc", stdin=packed).stdout_bytes
    rest = zstd(stream[SYNC_TIME_OFFSET + SYNC_TIME_BYTES :])

    def moved(start: datetime) -> bytes:
        date = (start.year, start.month, start.isoweekday() % 7, start.day)
        time_of_day = (start.hour, start.minute, start.second, start.microsecond // 1000)
        head = stream[:SYNC_TIME_OFFSET] + struct.pack("<8h", *date, *time_of_day)
        # One segment of that size, in one raw block.
        return struct.pack("<IBBHB", ZSTD_MAGIC, 0x20, len(head), len(head) << 3 | 1, 0) + head + rest

    return moved
