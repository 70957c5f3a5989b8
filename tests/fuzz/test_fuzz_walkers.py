"""No memory, and no layout, makes a walker or what names its frames crash or hang."""

import random
import struct

from harness import fuzz

LOWEST_ADDRESS = 1 << 16
LAYOUT_NUMBERS = 128


def test_walkers_survive_fuzzing(tmp_path):
    """A seed is small offsets, and then memory that is mostly a few pointers, so that many are equal."""
    chance = random.Random(1)
    for seed in range(300):
        pointers = [LOWEST_ADDRESS + 8 * chance.randrange(64) for _ in range(1 + seed % 4)]
        offsets = [chance.choice((0, 0, 8, 8, 9, 12, 16, 24)) * (seed % 3 > 0) for _ in range(LAYOUT_NUMBERS)]
        words = [chance.choice((*pointers * 8, 0, 1, 8)) for _ in range(128)]
        layout = struct.pack(f"<{LAYOUT_NUMBERS}H", *offsets)
        (tmp_path / str(seed)).write_bytes(
            bytes([seed % 16]) + layout + struct.pack(f"<{len(words)}Q", *words)
        )
    fuzz.run("walkers", tmp_path)
