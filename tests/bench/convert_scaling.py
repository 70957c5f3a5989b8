"""How the converter's time and memory grow with the length of an input whose stacks stay the same."""

import functools
import random
import struct
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import meters
from bench.table import Plan, Row, alternate, render
from convert.perf_texts import MS, frame, record
from convert.traces import app_trace
from harness import folded
from harness.paths import BUILD

MAX_ROUNDS = 3
TEXT_BYTES = 10**8
TRACE_SAMPLES = 200_000
STACK_COUNT = 2000
# In a NetTrace event block: the bytes before its first row, and where a row has these two fields.
BLOCK_HEADER_BYTES, SEQUENCE_OFFSET, TICKS_OFFSET = 24, 8, 36


@dataclass(frozen=True)
class Run:
    input_bytes: int
    usage: meters.Usage


ROWS: list[Row[Run]] = [
    Row("input, MB", lambda run: run.input_bytes / 1e6, 0),
    Row("time, s", lambda run: run.usage.wall_s, 2),
    Row("MB/s", lambda run: run.input_bytes / 1e6 / run.usage.wall_s, 0),
    Row("peak memory, MB", lambda run: run.usage.peak_bytes / 1e6, 1),
]


def _stacks() -> list[list[str]]:
    chance = random.Random(0)
    functions = [f"shop::Service{index % 97}::handle_request_{index}" for index in range(3000)]
    return [chance.choices(functions, k=chance.randint(5, 35)) for _ in range(STACK_COUNT)]


def _write_text(path: Path, size_bytes: int) -> int:
    """Returns the number of samples."""
    header, _, _ = record(0).partition("\n")
    template = header.replace("5000.000000", "%d.%03d000").encode() + b"\n%b\n"
    bodies = ["".join(frame(f"{name}+0x1f") for name in stack).encode() for stack in _stacks()]
    count = 0
    with path.open("wb") as file:
        while file.tell() < size_bytes:
            file.write(b"".join(template % (*divmod(count + i, 1000), body) for i, body in enumerate(bodies)))
            count += len(bodies)
    return count


def _write_trace(path: Path, count: int) -> int:
    trace, rows = app_trace(0, count // 1000 + 1), []
    for stack in _stacks():
        trace.calls(0, *stack)
    preamble_bytes = len(trace.data)
    for stack in _stacks():
        start = len(trace.data)
        trace.calls(0, *stack)
        rows.append(trace.data[start + BLOCK_HEADER_BYTES :])
    del trace.data[preamble_bytes:]

    [sequence] = struct.unpack_from("<I", rows[0], SEQUENCE_OFFSET)
    [ticks] = struct.unpack_from("<Q", rows[0], TICKS_OFFSET)
    for first in range(0, count - STACK_COUNT, STACK_COUNT):
        for index, row in enumerate(rows, first):
            struct.pack_into("<I", row, SEQUENCE_OFFSET, sequence + index)
            struct.pack_into("<Q", row, TICKS_OFFSET, ticks + index * MS)
        times = (ticks + first * MS, ticks + (first + STACK_COUNT - 1) * MS)
        block = struct.pack("<HHqq", 20, 0, *times) + b"".join(rows)
        trace.data += struct.pack("<I", len(block) | 2 << 24) + block
    trace.save(path)
    return count


def _convert(path: Path, samples: int, scratch: Path) -> Run:
    output = scratch / "stacks"
    usage = meters.run_to_file(output, BUILD / "tracectl", "convert", path, "--format", "folded", "-o", "-")
    profile = folded.parse(output.read_text())
    assert (profile.total_ns, len(profile.stacks)) == (samples * MS, STACK_COUNT)
    return Run(path.stat().st_size, usage)


def measure(plan: Plan) -> str:
    with tempfile.TemporaryDirectory(prefix="nettraced-bench-") as folder:
        text, long_text, trace, long_trace = (Path(folder) / name for name in "abcd")
        contenders = {
            "`perf script`": functools.partial(_convert, text, _write_text(text, TEXT_BYTES)),
            "ten times that": functools.partial(_convert, long_text, _write_text(long_text, 10 * TEXT_BYTES)),
            "NetTrace v6": functools.partial(_convert, trace, _write_trace(trace, TRACE_SAMPLES)),
            "ten times as long": functools.partial(
                _convert, long_trace, _write_trace(long_trace, 10 * TRACE_SAMPLES)
            ),
        }
        return render(ROWS, alternate(contenders, min(plan.rounds, MAX_ROUNDS)))
