"""Makes a long store of one recorded chunk, by repeating it with later times."""

import struct
from collections.abc import Callable, Container
from datetime import datetime, timedelta
from pathlib import Path

from convert.traces import zstd
from harness.commands import run
from harness.daemon import chunk_span

SYNC_TIME_OFFSET, SYNC_TIME_BYTES = 24, 16
ZSTD_MAGIC = 0xFD2FB528


def repeat(
    chunk: Path,
    count: int,
    store: Path,
    *,
    summaries: bool = True,
    hour: bytes = b"",
    hollow: Container[int] = (),
) -> list[Path]:
    """`hour` is the frame that sums up an hour of such chunks, for one that starts at a full hour.

    The chunks whose numbers are in `hollow` have their summaries, and a hole in place of their samples.
    """
    content = chunk.read_bytes()
    [size] = struct.unpack("<I", content[-4:])
    summary = content[-size - 8 :]
    body_at, summary_at = _mover(content), _mover(summary[8:-4])
    hour_at = _mover(hour[16:-4]) if hour else None
    start, end = chunk_span(chunk)
    store.mkdir()
    paths = []
    for index in range(count):
        span = [edge + index * (end - start) for edge in (start, end)]
        name = "--".join(f"{edge:%Y%m%dT%H%M%S.%f}"[:-3] + "Z" for edge in span) + ".nettrace.zst"
        frames = _frame(summary[:4], summary_at(span[0])) if summaries else b""
        if hour_at and span[0].hour != span[1].hour:
            since = span[1] - timedelta(hours=1)
            frames = (
                _frame(hour[:4], struct.pack("<q", int(since.timestamp()) * 10**9) + hour_at(since)) + frames
            )
        paths.append(store / name)
        with paths[-1].open("wb") as file:
            file.seek(len(content) - len(summary)) if index in hollow else file.write(body_at(span[0]))
            file.write(frames)
    return paths


def _frame(magic: bytes, content: bytes) -> bytes:
    size = struct.pack("<I", len(content) + 4)
    return magic + size + content + size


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
