"""Keeps as many MiB as it is asked for; see workload.h. Its neighbours do the same in other languages."""

import sys

kept: list[bytes] = []


def remember(mebibytes: int) -> None:
    for _ in range(mebibytes * 64):
        kept.append(b"x" * (16384 + len(kept) % 2))


print("ready", flush=True)
for line in sys.stdin:
    remember(int(line))
    print("ready", flush=True)
