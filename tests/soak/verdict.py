"""What the soak measures, and how it judges that."""

import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

MIB = 1 << 20
# The heap's own ups and downs, which a level daemon shows too.
MEMORY_SLACK_BYTES = MIB
MEMORY_SLACK_SHARE = 0.05
DESCRIPTOR_SLACK = 2
# A chunk closes at an eighth of the store's room, and the store may be over by that one.
CHUNKS_IN_A_STORE = 8


@dataclass(frozen=True)
class Reading:
    """Counts are since the start."""

    seconds: float
    processes: int
    samples: int
    lost: int
    memory_bytes: int
    kernel_bytes: int
    descriptors: int
    threads: int
    store_bytes: int
    chunks_removed: int
    exports: int
    exports_named: int
    daemon_cpu_ns: int
    steady_worked_ns: int
    steady_exported_ns: int


def _levels(readings: Sequence[Reading], value: Callable[[Reading], int]) -> tuple[float, float]:
    """The medians of the last two quarters. The first half is for caches to fill."""
    quarter = max(len(readings) // 4, 1)
    before, after = readings[-2 * quarter : -quarter], readings[-quarter:]
    return statistics.median(map(value, before)), statistics.median(map(value, after))


def judge(readings: Sequence[Reading], max_use_bytes: int, period_ns: float) -> list[tuple[bool, str]]:
    last = readings[-1]
    memory = _levels(readings, lambda reading: reading.memory_bytes + reading.kernel_bytes)
    heap_bytes = statistics.median(reading.memory_bytes for reading in readings)
    descriptors = _levels(readings, lambda reading: reading.descriptors)
    most_stored = max(reading.store_bytes for reading in readings)
    exported = last.steady_exported_ns / last.steady_worked_ns
    # Four standard deviations, were the samples to fall at random.
    chance = 4 / math.sqrt(last.steady_worked_ns / period_ns)
    return [
        (
            memory[1] - memory[0] <= max(MEMORY_SLACK_BYTES, MEMORY_SLACK_SHARE * heap_bytes),
            f"memory levels off: {memory[0] / MIB:.1f} MiB in the third quarter, "
            f"{memory[1] / MIB:.1f} MiB in the last",
        ),
        (
            descriptors[1] - descriptors[0] <= DESCRIPTOR_SLACK,
            f"descriptors level off: {descriptors[0]:.0f} in the third quarter, "
            f"{descriptors[1]:.0f} in the last",
        ),
        (last.lost == 0, f"no sample is lost: {last.lost} lost, {last.samples:,} stored"),
        (
            abs(exported - 1) <= chance + 0.02,
            f"the exports hold a steady program's CPU time: {exported:.1%} of "
            f"{last.steady_worked_ns / 1e9:.0f} s",
        ),
        (
            last.exports_named == last.exports,
            f"exports name the .NET app's code: {last.exports_named} of {last.exports}",
        ),
        (
            most_stored <= max_use_bytes + max_use_bytes / CHUNKS_IN_A_STORE,
            f"the store stays within a chunk of MaxUse: at most {most_stored:,} of {max_use_bytes:,} bytes",
        ),
        (last.chunks_removed > 0, f"old chunks are removed: {last.chunks_removed}"),
    ]
