"""No memory makes a walker or what names its frames crash or hang."""

import random
import struct

from harness import fuzz

LOWEST_ADDRESS = 1 << 16
WORDS = 400


def test_walkers_survive_fuzzing(tmp_path):
    """A seed is mostly a few pointers, so that many are equal, and else small numbers."""
    chance = random.Random(1)
    for seed in range(300):
        pointers = [LOWEST_ADDRESS + 8 * chance.randrange(256) for _ in range(1 + seed % 3)]
        pointers += [pointer + 1 for pointer in pointers if seed % 4 == 0]  # as V8 tags them
        share = chance.random()
        words = [
            chance.choice(pointers) if chance.random() < share else chance.randrange(40) for _ in range(WORDS)
        ]
        (tmp_path / str(seed)).write_bytes(struct.pack(f"<{WORDS}Q", *words))
    fuzz.run("walkers", tmp_path)
