"""Makes NetTrace v6 machine traces as one-collect does, the writer behind `dotnet-trace collect-linux`."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from convert.traces import _block, _sized, _string, uleb

KERNEL_BASE = 0xFFFF800000000000
SYNC_TICKS = 10**9
_VARUINT, _BARE_TEXT = 21, 23
_SYSTEM, _EVENTS = "Universal.System", "Universal.Events"
_TYPES = {
    "ExistingProcess": (_SYSTEM, 0, "NamespaceId $Name $NamespaceName"),
    "ProcessMapping": (_SYSTEM, 3, "Id StartAddress EndAddress FileOffset $FileName MetadataId"),
    "ProcessSymbol": (_SYSTEM, 4, "Id MappingId StartAddress EndAddress $Name"),
    "cpu": (_EVENTS, 1, "Value"),
    "cswitch": (_EVENTS, 2, "Value"),
}


@dataclass(frozen=True)
class _Row:
    name: str
    ticks: int
    thread: tuple[int, int]
    stack: tuple[int, ...]
    payload: bytes
    dropped_before: int


def _metadata_row(name: str) -> bytes:
    provider, event_id, declaration = _TYPES[name]
    fields = [
        _sized(_string(field.lstrip("$")) + bytes([_BARE_TEXT if field.startswith("$") else _VARUINT]))
        for field in declaration.split()
    ]
    head = uleb(list(_TYPES).index(name) + 1) + _string(provider) + uleb(event_id) + _string(name)
    return _sized(head + struct.pack("<H", len(fields)) + b"".join(fields) + bytes(2))


class MachineTrace:
    """Events go into batches, each with ids of its own, compressed rows and one capture thread."""

    def __init__(self, ticks_per_second: int = 10**9, period_ns: int = 10**6) -> None:
        self.ticks_per_ms = ticks_per_second // 1000
        self._ticks = SYNC_TICKS
        self._rows: list[_Row] = []
        self._dropped = 0
        self._last_id = 0
        keys = ("HardwareThreadCount", "2", "ExpectedCPUSamplingRate", str(period_ns))
        clock = struct.pack("<8Hqqii", 2026, 1, 4, 1, 0, 0, 0, 0, SYNC_TICKS, ticks_per_second, 8, 2)
        self.data = b"Nettrace" + struct.pack("<III", 0, 6, 0)
        self.data += _block(1, clock + b"".join(map(_string, keys)))
        self.data += _block(3, bytes(2) + b"".join(map(_metadata_row, _TYPES)))

    def process(self, pid: int, name: str) -> None:
        self._add("ExistingProcess", (pid, 0), uleb(pid) + _sized(name.encode()) + _sized(b"Unknown"))

    def module(self, pid: int, path: str, start: int, last: int, symbols: dict[str, range]) -> None:
        self._last_id += 1
        mapping = uleb(self._last_id)
        payload = mapping + uleb(start) + uleb(last) + uleb(0) + _sized(path.encode()) + uleb(0)
        self._add("ProcessMapping", (pid, 0), payload + _sized(b"{}") + _sized(b""))
        for name, code in symbols.items():
            self._last_id += 1
            payload = uleb(self._last_id) + mapping + uleb(code[0]) + uleb(code[-1]) + _sized(name.encode())
            self._add("ProcessSymbol", (pid, 0), payload)

    def cpu(self, thread: tuple[int, int], leaf_first: Sequence[int]) -> None:
        """Takes a millisecond."""
        self._ticks += self.ticks_per_ms
        self._add("cpu", thread, uleb(1), leaf_first)

    def cswitch(
        self,
        thread: tuple[int, int],
        leaf_first: Sequence[int],
        blocked_ms: int,
        *,
        then_ms: int | None = None,
    ) -> None:
        """The event lies at the start of the wait. The next one comes at its end, or after `then_ms`."""
        self._add("cswitch", thread, uleb(blocked_ms * self.ticks_per_ms), leaf_first)
        self._ticks += (blocked_ms if then_ms is None else then_ms) * self.ticks_per_ms

    def drop(self, events: int) -> None:
        self._dropped += events

    def flush(self) -> None:
        stacks = list(dict.fromkeys(row.stack for row in self._rows if row.stack))
        threads = list(dict.fromkeys([(0, 0), *(row.thread for row in self._rows)]))
        rows, ticks = b"", 0
        for row in self._rows:
            rows += b"\xcf" + uleb(list(_TYPES).index(row.name) + 1) + uleb(row.dropped_before) + b"\0\1"
            rows += uleb(threads.index(row.thread)) + uleb(stacks.index(row.stack) + 1 if row.stack else 0)
            rows += uleb(row.ticks - ticks) + uleb(len(row.payload)) + row.payload
            ticks = row.ticks

        first = self._rows[0].ticks
        addresses = (struct.pack(f"<I{len(stack)}Q", 8 * len(stack), *stack) for stack in stacks)
        items = (uleb(i) + b"\2" + uleb(pid) + b"\3" + uleb(tid) for i, (pid, tid) in enumerate(threads))
        self.data += _block(4, struct.pack("<QII", first, 1, 0))
        self.data += _block(5, struct.pack("<II", 1, len(stacks)) + b"".join(addresses))
        self.data += _block(6, b"".join(map(_sized, items)))
        self.data += _block(8, struct.pack("<II", 1, 0))
        self.data += _block(2, struct.pack("<HHqq", 20, 1, first, ticks) + rows)
        self._rows = []

    def finished(self) -> bytes:
        self.flush()
        return self.data + bytes(4)

    def _add(self, name: str, thread: tuple[int, int], payload: bytes, stack: Sequence[int] = ()) -> None:
        self._rows.append(_Row(name, self._ticks, thread, tuple(stack), payload, self._dropped))
        self._dropped = 0


WEB, DB = (10, 11), (20, 20)
MAIN, WORK, WAIT, SCHEDULE = 0x400010, 0x400110, 0x400210, KERNEL_BASE + 0x10


def two_programs(*, names_last: bool = False, ticks_per_second: int = 10**9) -> MachineTrace:
    """`web` works for 6 ms and waits for 30; `db`, at the same addresses, for 3 and 12."""
    trace = MachineTrace(ticks_per_second)

    def announce() -> None:
        for (pid, _), name in ((WEB, "web"), (DB, "db")):
            trace.process(pid, name)
            functions = {"main": MAIN, f"{name}_work": WORK, f"{name}_wait": WAIT}
            symbols = {function: range(at - 0x10, at + 0xF0) for function, at in functions.items()}
            trace.module(pid, f"/bin/{name}", 0x400000, 0x400FFF, symbols)
            symbols = {"schedule": range(KERNEL_BASE, SCHEDULE + 1)}
            trace.module(pid, "vmlinux", KERNEL_BASE, 2**64 - 1, symbols)

    if not names_last:
        announce()
        trace.flush()
    for _ in range(3):
        for thread in (WEB, DB, WEB):
            trace.cpu(thread, [WORK, MAIN])
        trace.flush()
        trace.cswitch(WEB, [SCHEDULE, WAIT, MAIN], 10)
        trace.cswitch(DB, [SCHEDULE, WAIT, MAIN], 4)
    if names_last:
        trace.flush()
        announce()
    return trace
