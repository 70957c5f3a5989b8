"""Writes a perf.data by perf's description of the format, with what no live recording can be made to have."""

import os
import struct
from dataclasses import dataclass, field
from pathlib import Path

from convert.traces import zstd
from harness import elves

MS = 1_000_000
START_NS = 5000 * 10**9
KERNEL, USER = 1, 2
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512
ROUND = struct.pack("<IHH", 68, 0, 8)
BUILD_IDS, HOST, EVENT_NAMES, STAT, SAMPLE_TIMES, DIRECTORY, CLOCK = 2, 3, 12, 19, 21, 24, 29
READ, RAW, BRANCHES, REGISTERS, STACK = 1 << 4, 1 << 10, 1 << 11, 1 << 12, 1 << 13
# The identifier, the address, the thread, the time, the period and the call chain.
_FIELDS = 1 << 16 | 1 | 2 | 4 | 1 << 8 | 1 << 5
_SAMPLE_ID_ALL = 1 << 18
_ATTRIBUTE_BYTES = 128


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text: str) -> bytes:
    return text.encode() + bytes(8 - len(text.encode()) % 8)


def string(text: str) -> bytes:
    return struct.pack("<I", len(padded(text))) + padded(text)


def record(kind: int, body: bytes, misc: int = 0) -> bytes:
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def side_band(kind: int, ms: float | None, pid: int, body: bytes, misc: int = USER) -> bytes:
    """With no time, it is one that perf has made up."""
    origin = words(0, 0) if ms is None else words(START_NS + round(ms * MS), 1)
    return record(kind, body + struct.pack("<II", pid, pid) + origin, misc)


def name(ms: float | None, pid: int, text: str, is_exec: bool = False) -> bytes:
    return side_band(3, ms, pid, struct.pack("<II", pid, pid) + padded(text), 1 << 13 if is_exec else 0)


def fork(ms: float, pid: int, parent: int) -> bytes:
    return side_band(7, ms, parent, struct.pack("<IIIIQ", pid, parent, pid, parent, 0))


def mapping(
    ms: float | None,
    pid: int,
    path: str,
    start: int,
    size: int,
    offset: int = 0,
    build: str = "",
    inode: int = 0,
) -> bytes:
    identity = struct.pack("<I20s", len(build) // 2, bytes.fromhex(build)) if build else words(0, inode, 0)
    body = struct.pack("<II", pid, pid) + words(start, size, offset) + identity + words(5) + padded(path)
    mode = KERNEL if start >> 63 else USER
    return side_band(10, ms, pid, body, mode | (1 << 14 if build else 0))


def lost(ms: float, count: int) -> bytes:
    return side_band(2, ms, 0, words(1, count))


def sample(
    ms: float,
    pid: int,
    *chain: int,
    event: int = 1,
    period: int = MS,
    counters: bytes = b"",
    rest: bytes = b"",
) -> bytes:
    """The chain is leaf first, and starts in the kernel if its first address does. Events count from 1."""
    in_kernel = chain[0] >> 63
    entries = (CONTEXT_KERNEL if in_kernel else CONTEXT_USER, *chain)
    head = words(event, chain[0], pid << 32 | pid, START_NS + round(ms * MS), period)
    return record(9, head + counters + words(len(entries), *entries) + rest, KERNEL if in_kernel else USER)


def build_id_entry(path: str, build: str, mode: int = USER) -> bytes:
    body = struct.pack("<i20sI", -1, bytes.fromhex(build), len(build) // 2) + padded(path)
    return record(0, body, mode | 1 << 15)


def packed(records: bytes, piece_bytes: int, kind: int = 81) -> list[bytes]:
    """As -z writes them; the kind 83 is that of newer versions."""
    stream = zstd(records)
    pieces = [stream[start : start + piece_bytes] for start in range(0, len(stream), piece_bytes)]
    if kind == 81:
        return [record(kind, piece) for piece in pieces]
    return [record(kind, words(len(piece)) + piece + bytes(-len(piece) % 8)) for piece in pieces]


@dataclass
class PerfData:
    records: list[bytes]
    events: tuple[str, ...] = ("cpu-clock",)
    features: dict[int, bytes] = field(default_factory=dict)
    more_fields: int = 0
    read_format: int = 0
    branch_type: int = 0
    register_mask: int = 0
    event_type: int = 1

    def _attribute(self) -> bytes:
        head = struct.pack("<II", self.event_type, _ATTRIBUTE_BYTES)
        head += words(0, MS, _FIELDS | self.more_fields, self.read_format, _SAMPLE_ID_ALL)
        return (head + words(0, 0, 0, self.branch_type, self.register_mask)).ljust(_ATTRIBUTE_BYTES, b"\0")

    def _features(self) -> list[tuple[int, bytes]]:
        names = struct.pack("<II", len(self.events), _ATTRIBUTE_BYTES)
        for number, event in enumerate(self.events, 1):
            names += self._attribute() + struct.pack("<I", 1) + string(event) + words(number)
        return sorted({EVENT_NAMES: names, HOST: string(os.uname().nodename), **self.features}.items())

    def as_pipe(self) -> bytes:
        attributes = [record(64, self._attribute() + words(n + 1)) for n in range(len(self.events))]
        features = [record(80, words(number) + content) for number, content in self._features()]
        return b"PERFILE2" + words(16) + b"".join(attributes + features + self.records)

    def as_file(self, finished: bool = True) -> bytes:
        count, data, features = len(self.events), b"".join(self.records), self._features()
        ids = words(*range(1, count + 1))
        attributes = b"".join(self._attribute() + words(104 + 8 * n, 8) for n in range(count))
        start = 104 + len(ids) + len(attributes)
        header = b"PERFILE2" + words(104, _ATTRIBUTE_BYTES + 16, 104 + len(ids), len(attributes))
        header += words(
            start, len(data) * finished, 0, 0, sum(1 << number for number, _ in features), 0, 0, 0
        )

        table, contents = b"", b""
        for _, content in features if finished else []:
            table += words(start + len(data) + 16 * len(features) + len(contents), len(content))
            contents += content
        return header + ids + attributes + data + table + contents


class Library:
    """A file with functions of these names, as if it were mapped whole at `BASE`."""

    BASE = 0x7F00_0000_0000

    def __init__(self, path: Path, *functions: str) -> None:
        source = "".join(
            f".globl {f}\n.type {f}, %function\n{f}: .fill 64, 1, 0\n.size {f}, 64\n" for f in functions
        )
        self.path = elves.assemble(path, ".text\n" + source, "-Wl,--build-id")
        self.build = elves.build_id(path)
        self._starts = {symbol.name: symbol.start for symbol in elves.nm_functions(path)}

    def __getitem__(self, function: str) -> int:
        return self.BASE + self._starts[function] + 8

    def mapped(self, ms: float | None, pid: int, with_build: bool = True) -> bytes:
        build, inode = (self.build, 0) if with_build else ("", self.path.stat().st_ino)
        return mapping(ms, pid, str(self.path), self.BASE, 1 << 20, 0, build, inode)
