"""Writes NetTrace version 4 as the .NET runtime does, with uncompressed rows. Times are in milliseconds."""

import struct
from collections import Counter
from collections.abc import Sequence

from harness.jit_files import RUNTIME, opening, wide

RUNDOWN = f"{RUNTIME}Rundown"
SAMPLE_PROFILER = "Microsoft-DotNETCore-SampleProfiler"
PID = 4242
METHOD_BYTES = 0x100
_SAMPLER_TID = 99
_UNSORTED = 1 << 31


def _method(address: int, name: str, module: int, arguments: str = "int32") -> bytes:
    fields = struct.pack("<3Q3I", address, module, address, METHOD_BYTES, 0, 8)
    return fields + wide("App", name, f"instance void  ({arguments})") + bytes(2)


class RuntimeTrace:
    """Starts at 2026-01-01T00:00:00Z. Each event has a block of its own."""

    def __init__(self) -> None:
        self.data = bytearray(b"Nettrace\x14\0\0\0!FastSerialization.1" + opening(b"Trace", 4))
        self.data += struct.pack("<8H2Q4I", 2026, 1, 4, 1, 0, 0, 0, 0, 0, 10**7, 8, PID, 2, 10**6) + b"\6"
        self.sequences: Counter[int] = Counter()
        self._types: dict[tuple[str, int], int] = {}
        self._stack_count = 0

    def _block(self, name: bytes, content: bytes) -> None:
        self.data += opening(name, 2) + struct.pack("<I", len(content))
        self.data += bytes(-len(self.data) % 4) + content + b"\6"

    def _row(self, block: bytes, header: Sequence[int], payload: bytes) -> None:
        row = struct.pack("<IIQQIIQ32xI", *header, len(payload)) + payload
        self._block(block, struct.pack("<HH16xI", 20, 0, len(row)) + row)

    def event(
        self,
        at_ms: int,
        kind: tuple[str, int],
        payload: bytes = b"",
        *,
        tid: int = 1,
        writer: int | None = None,
        stack: Sequence[int] = (),
        is_sorted: bool = False,
    ) -> None:
        """`kind` is a provider and an event id, and `writer` the capture thread. The stack is root first."""
        if kind not in self._types:
            self._types[kind] = len(self._types) + 1
            record = struct.pack("<I", self._types[kind]) + wide(kind[0]) + struct.pack("<I", kind[1])
            self._row(b"MetadataBlock", [0] * 7, record + wide("") + bytes(20))
        if stack:
            self._stack_count += 1
            frames = struct.pack(f"<I{len(stack)}Q", 8 * len(stack), *reversed(stack))
            self._block(b"StackBlock", struct.pack("<II", self._stack_count, 1) + frames)

        writer = tid if writer is None else writer
        self.sequences[writer] += 1
        type_id = self._types[kind] | (0 if is_sorted else _UNSORTED)
        stack_id = self._stack_count if stack else 0
        header = (type_id, self.sequences[writer], tid, writer, 0, stack_id, at_ms * 10**4)
        self._row(b"EventBlock", header, payload)

    def sample(
        self, at_ms: int, *stack: int, tid: int = 1, managed: bool = True, writer: int = _SAMPLER_TID
    ) -> None:
        payload = struct.pack("<I", 2 if managed else 1)
        self.event(at_ms, (SAMPLE_PROFILER, 0), payload, tid=tid, writer=writer, stack=stack)

    def drop_samples(self, count: int) -> None:
        self.sequences[_SAMPLER_TID] += count

    def load(self, at_ms: int, address: int, name: str, module: int = 1, arguments: str = "int32") -> None:
        self.event(at_ms, (RUNTIME, 143), _method(address, name, module, arguments))

    def unload(self, at_ms: int, address: int, name: str, module: int = 1) -> None:
        self.event(at_ms, (RUNTIME, 144), _method(address, name, module))

    def module(self, at_ms: int, path: str, module: int = 1, kind: tuple[str, int] = (RUNTIME, 152)) -> None:
        self.event(at_ms, kind, struct.pack("<2Q2I", module, 1, 0, 0) + wide(path, "") + bytes(2))

    def process_info(self, at_ms: int, command_line: str) -> None:
        self.event(at_ms, ("Microsoft-DotNETCore-EventPipe", 1), wide(command_line))

    def rundown(self, at_ms: int, methods: dict[int, str], path: str = "/app/Shop.dll") -> None:
        """Methods come before their module, as they do from the runtime."""
        for address, name in methods.items():
            self.event(at_ms, (RUNDOWN, 144), _method(address, name, 1))
        self.module(at_ms, path, kind=(RUNDOWN, 154))
        self.event(at_ms, (RUNDOWN, 146), bytes(2))

    def sequence_point(self, at_ms: int) -> None:
        self._block(b"SPBlock", struct.pack("<QI", at_ms * 10**4, 0))
        self._stack_count = 0

    def finished(self) -> bytes:
        return bytes(self.data) + b"\1"


def shop_trace() -> RuntimeTrace:
    """Ten samples, 1 ms apart, of Main calling Work. All names come at the end."""
    trace = RuntimeTrace()
    for at_ms in range(1, 11):
        trace.sample(at_ms, 0x1010, 0x2010 + at_ms)
    trace.rundown(20, {0x1000: "Main", 0x2000: "Work"})
    trace.process_info(21, "/app/Shop --password=hunter2")
    return trace


def reusing_trace() -> RuntimeTrace:
    """One address is Old for 10 ms, Middle for 40, New for 80 and Newest for 160; 20 ms have no name."""
    trace = RuntimeTrace()
    for at_ms in (10, 11, 13, 17, 25, 41):
        trace.sample(at_ms * 10, 0x1010 if at_ms != 11 else 0x9010)
    trace.unload(105, 0x1000, "Old")
    trace.load(125, 0x1008, "Middle")
    trace.unload(135, 0x1008, "Middle")
    trace.load(165, 0x1000, "New")
    trace.load(245, 0x1004, "Newest")
    trace.rundown(500, {0x1004: "Newest"})
    return trace
