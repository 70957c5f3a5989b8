"""Traces whose events have fields and stacks."""

import struct

from convert.payloads import fields, wstr
from convert.traces import MS, PID, Trace, _block, _sized, _string, uleb
from harness.jit_files import RUNTIME

THROW, CONTEND, CONTENDED = (RUNTIME, 80), (RUNTIME, 81), (RUNTIME, 91)
_NO_FIELDS = fields()


def exception(kind: str) -> bytes:
    return wstr(kind) + wstr("a message") + struct.pack("<QIHH", 0, 0, 16, 0)


def waited(duration_ns: float) -> bytes:
    return struct.pack("<BHd", 0, 0, duration_ns)


class EventTrace(Trace):
    """PID is a process called `app`. Stacks are its functions, root first."""

    def __init__(self, start_s: int = 0, end_s: int = 10, is_foreign: bool = False, **keys: str) -> None:
        if is_foreign:
            super().__init__(start_s, end_s)
        else:
            super().__init__(start_s, end_s, MS, format="2", host="web", **keys)
        self.process("app")

    def emit(
        self,
        at_ms: float,
        name: str,
        payload: bytes,
        *stack: str,
        declared: bytes = _NO_FIELDS,
        provider: str = "Shop",
        tid: int = 0,
    ) -> None:
        event_id = self._id("name", name)[0]
        kind, is_new = self._id("kind", provider, event_id)
        if is_new:
            row = uleb(kind) + _string(provider) + uleb(event_id) + _string(name) + declared + bytes(2)
            self.data += _block(3, bytes(2) + _sized(row))
        self.runtime(at_ms, (provider, event_id), payload, *stack, tid=tid)

    def runtime(
        self, at_ms: float, kind: tuple[str, int], payload: bytes, *stack: str, tid: int = 0, thread: str = ""
    ) -> None:
        addresses = [self._address(PID, function) for function in reversed(stack)]
        self.now_ms = at_ms
        self.event(*kind, "", payload, tid=tid, thread=thread, stack=addresses)

    def lose_records(self, at_ms: float, reason: str, count: int) -> None:
        self.now_ms = at_ms
        self.event("Nettraced", 1, "Loss", _sized(reason.encode()) + uleb(0) + uleb(count) + uleb(0))
