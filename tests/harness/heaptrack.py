"""Runs a program under heaptrack, which sees every allocation, and sums up its data file."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import needs
from harness.commands import Argument, run


@dataclass(frozen=True)
class Bytes:
    """By the function that called the allocator."""

    allocated: Counter[str]
    live: Counter[str]


def command(folder: Path, *program: Argument) -> list[Argument]:
    """It writes lines of its own to standard output."""
    return [needs.program("heaptrack"), "--output", folder / "heaptrack", *program]


def data_file(folder: Path) -> Path:
    (path,) = folder.glob("heaptrack.*")
    return path


def read(folder: Path) -> Bytes:
    """heaptrack_print does not sum allocated bytes by function. The file numbers its rows from 1, but for the
    pairs of a size and a stack."""
    strings, functions, leaves = [""], [""], [""]
    requests: list[tuple[str, int]] = []
    allocated: Counter[str] = Counter()
    freed: Counter[str] = Counter()
    for line in run(needs.program("zstd"), "-dcf", data_file(folder)).stdout.splitlines():
        kind, *fields = line.split(" ")
        if kind == "s":
            strings.append(" ".join(fields[1:]))
        elif kind == "i":
            functions.append(strings[int(fields[2], 16)] if len(fields) > 2 else "")
        elif kind == "t":
            leaves.append(functions[int(fields[0], 16)])
        elif kind == "a":
            requests.append((leaves[int(fields[1], 16)], int(fields[0], 16)))
        elif kind in ("+", "-"):
            function, size = requests[int(fields[0], 16)]
            (allocated if kind == "+" else freed)[function] += size
    return Bytes(allocated, allocated - freed)
