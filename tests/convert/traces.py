"""Makes NetTrace v6 files from the format's rules alone, sharing nothing with the code under test."""

import struct
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from harness import needs
from harness.commands import run

MS = 10**6
START = datetime(2026, 1, 1, tzinfo=UTC)
START_S = int(START.timestamp())
PID = 100
APP_BASE = 0x400000
FUNCTION_BYTES = 0x100
_SYSTEM = "Universal.System"

# A module, a function, a file and a line.
Line = tuple[str, str, str, int]


def uleb(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + uleb(value >> 7)


def zstd(data: bytes) -> bytes:
    return run(needs.program("zstd"), "-c", stdin=data).stdout_bytes


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _string(text: str) -> bytes:
    return uleb(len(_raw(text))) + _raw(text)


def _sized(data: bytes) -> bytes:
    return struct.pack("<H", len(data)) + data


def _block(kind: int, content: bytes) -> bytes:
    return struct.pack("<I", len(content) | kind << 24) + content


class Trace:
    """Times are milliseconds after START. Each event is a block of its own, with an uncompressed row."""

    def __init__(self, start_s: int = 0, end_s: int = 10, period_ns: int = MS, **keys: str) -> None:
        self.start_s, self.end_s = start_s, end_s
        self.now_ms: float = start_s * 1000
        self.sorted = True
        self._ids: dict[tuple[object, ...], int] = {}
        self._functions: dict[tuple[int, str], int] = {}
        self._mapped: set[int] = set()
        self._rows = 0
        self._sequences: Counter[int] = Counter()
        pairs = {"HardwareThreadCount": "2", "ExpectedCPUSamplingRate": str(period_ns)}
        pairs |= {f"nettraced.{key}": value for key, value in keys.items()}
        clock = struct.pack("<8H", 2026, 1, 4, 1, 0, start_s // 60, start_s % 60, 0)
        clock += struct.pack("<qqii", self._ticks(self.now_ms), 10**9, 8, len(pairs))
        self.data = bytearray(b"Nettrace" + struct.pack("<III", 0, 6, 0))
        self.data += _block(1, clock + b"".join(_string(k) + _string(v) for k, v in pairs.items()))

    def process(self, name: str, pid: int = PID) -> None:
        self._mapped.discard(pid)
        self._functions = {key: address for key, address in self._functions.items() if key[0] != pid}
        self.event(_SYSTEM, 0, "ExistingProcess", uleb(pid) + _sized(_raw(name)) + _sized(b""), pid)

    def metadata(self, key: int, json: str) -> None:
        self.event(_SYSTEM, 5, "ProcessMappingMetadata", uleb(key) + _sized(_raw(json)) + _sized(b""))

    def mapping(self, key: int, start: int, end: int, path: str, pid: int = PID, metadata: int = 0) -> None:
        payload = uleb(key) + uleb(start) + uleb(end) + uleb(0) + _sized(_raw(path)) + uleb(metadata)
        self.event(_SYSTEM, 3, "ProcessMapping", payload, pid)

    def symbol(self, mapping: int, start: int, end: int, name: str, pid: int = PID) -> None:
        payload = uleb(self._rows) + uleb(mapping) + uleb(start) + uleb(end - 1) + _sized(_raw(name))
        self.event(_SYSTEM, 4, "ProcessSymbol", payload, pid)

    def location(self, mapping: int, address: int, *innermost_first: Line, pid: int = PID) -> None:
        for index, (*texts, line) in enumerate(innermost_first):
            payload = uleb(mapping) + uleb(address) + uleb(len(innermost_first) - 1 - index)
            payload += b"".join(_sized(_raw(text)) for text in texts) + uleb(line)
            self.event("Nettraced", 5, "Location", payload, pid)

    def value_type(self, key: int, name: str, unit: str) -> None:
        self.event("Nettraced", 6, "ValueType", uleb(key) + _sized(_raw(name)) + _sized(_raw(unit)))

    def value(self, at_ms: float, key: int, value: int, *root_first: str) -> None:
        addresses = [self._address(PID, name) for name in reversed(root_first)]
        self.now_ms = at_ms
        self.event("Nettraced", 7, "Value", uleb(key) + uleb(value), stack=addresses)

    def loss(self, at_ms: float, reason: str, samples: int, duration_ms: int = 0) -> None:
        self.now_ms = at_ms
        self.event(
            "Nettraced", 1, "Loss", _sized(_raw(reason)) + uleb(samples) + uleb(0) + uleb(duration_ms * MS)
        )

    def sample(
        self, at_ms: float, *leaf_first: int, pid: int = PID, tid: int = 0, thread: str = "", count: int = 1
    ) -> None:
        self.now_ms = at_ms
        self.event("Universal.Events", 1, "cpu", uleb(count), pid, tid, thread, leaf_first)

    def calls(
        self, at_ms: float, *root_first: str, pid: int = PID, tid: int = 0, thread: str = "", count: int = 1
    ) -> None:
        """A sample in these functions of the module `app`, which are announced as they are needed."""
        addresses = [self._address(pid, name) for name in root_first]
        self.sample(at_ms, *reversed(addresses), pid=pid, tid=tid, thread=thread, count=count)

    def event(
        self,
        provider: str,
        event_id: int,
        name: str,
        payload: bytes,
        pid: int = PID,
        tid: int = 0,
        thread: str = "",
        stack: Sequence[int] = (),
    ) -> None:
        kind, is_new = self._id("kind", provider, event_id)
        if is_new:
            row = uleb(kind) + _string(provider) + uleb(event_id) + _string(name) + bytes(4)
            self.data += _block(3, bytes(2) + _sized(row))
        index, is_new = self._id("thread", pid, tid or pid, thread)
        if is_new:
            row = uleb(index) + b"\1" + _string(thread) + b"\2" + uleb(pid) + b"\3" + uleb(tid or pid)
            self.data += _block(6, _sized(row))
        stack_id, is_new = self._id("stack", *stack) if stack else (0, False)
        if is_new:
            self.data += _block(5, struct.pack(f"<III{len(stack)}Q", stack_id, 1, 8 * len(stack), *stack))

        self._rows += 1
        self._sequences[index] += 1
        sequence = self._sequences[index]
        ticks = self._ticks(self.now_ms)
        kind |= 0 if self.sorted else 1 << 31
        row = struct.pack("<IIQQIIQII", kind, sequence, index, index, 1, stack_id, ticks, 0, len(payload))
        self.data += _block(2, struct.pack("<HHqqI", 20, 0, ticks, ticks, len(row + payload)) + row + payload)

    def finished(self) -> bytes:
        end = struct.pack("<QII", self._ticks(self.end_s * 1000), 0, 0)
        return bytes(self.data) + _block(4, end) + bytes(4)

    def save(self, path: Path) -> Path:
        path.write_bytes(self.finished())
        return path

    def save_chunk(self, store: Path) -> Path:
        start, end = (f"20260101T00{s // 60:02}{s % 60:02}.000Z" for s in (self.start_s, self.end_s))
        path = store / f"{start}--{end}.nettrace.zst"
        path.write_bytes(zstd(self.finished()))
        return path

    def _id(self, *key: object) -> tuple[int, bool]:
        is_new = key not in self._ids
        return self._ids.setdefault(key, len(self._ids) + 1), is_new

    def _address(self, pid: int, function: str) -> int:
        # Mapping ids are the same in every trace, as they may be in chunks.
        if pid not in self._mapped:
            self._mapped.add(pid)
            self.mapping(pid, APP_BASE, 2 * APP_BASE, "/bin/app", pid)
        if (pid, function) not in self._functions:
            start = APP_BASE + self._id("function", function)[0] * FUNCTION_BYTES
            self._functions[pid, function] = start
            self.symbol(pid, start, start + FUNCTION_BYTES, function, pid)
        return self._functions[pid, function] + 1

    @staticmethod
    def _ticks(at_ms: float) -> int:
        return 5 * 10**9 + round(at_ms * MS)


def app_trace(start_s: int = 0, end_s: int = 10, period_ns: int = MS, **keys: str) -> Trace:
    """A trace in which PID is a process called `app`."""
    trace = Trace(start_s, end_s, period_ns, **keys)
    trace.process("app")
    return trace
