"""A random profile with inlined frames and recursion, and the stacks that it was made of."""

import random
from collections import Counter

from convert.traces import MS, Trace, app_trace

FUNCTIONS = [f"f{number}" for number in range(8)]
# A function and its line.
Frame = tuple[str, int]


def random_profile(seed: int) -> tuple[Trace, Counter[tuple[Frame, ...]]]:
    """The stacks are root first, with their nanoseconds. So few functions make most of them recurse."""
    chance = random.Random(seed)
    trace = app_trace(format="2")
    trace.mapping(1, 0x1000, 0x2000, "/bin/app")
    locations = {}
    for address in range(0x1001, 0x1019):
        frames = [(chance.choice(FUNCTIONS), chance.randint(1, 4)) for _ in range(chance.randint(1, 3))]
        trace.location(1, address, *[("app", name, f"{name}.c", line) for name, line in reversed(frames)])
        locations[address] = frames

    stacks: Counter[tuple[Frame, ...]] = Counter()
    for at_ms in range(150):
        addresses = chance.choices(list(locations), k=chance.randint(1, 5))
        count = chance.randint(1, 5)
        trace.sample(at_ms * 10, *reversed(addresses), count=count)
        stacks[tuple(frame for address in addresses for frame in locations[address])] += count * MS
    return trace, stacks
