"""Ten made-up minutes of a host on which `app` leaks until it is killed, with every kind of value."""

import struct
from pathlib import Path

from convert import payloads
from convert.payloads import EventTrace
from convert.traces import MS, PID, uleb

MIB = 2**20
KILLED_S = 500
CACHE_PID = 200
# Of each second in which `app` lives. It leaks four times as fast from FASTER_S on.
LEAKED_BYTES = MIB // 4
FASTER_S = 300
CHURNED_BYTES = 20 * MIB
CACHE_BYTES = 96 * MIB
ORDER_EVERY_S, ORDER_ITEMS = 20, 7
_TYPES = {"growth": 1, "allocated": 2, "live": 3}
_RECORDED = "15"


def _text(text: str) -> bytes:
    return struct.pack("<H", len(text)) + text.encode()


def leaked_in(second: int) -> int:
    return 0 if second >= KILLED_S else LEAKED_BYTES * (4 if second >= FASTER_S else 1)


class LeakingTrace(EventTrace):
    def stack(self, *root_first: str, pid: int = PID) -> list[int]:
        return [self._address(pid, name) for name in reversed(root_first)]

    def memory(self, kind: str, size: int, *root_first: str, pid: int = PID) -> None:
        stack = self.stack(*root_first, pid=pid)
        self.event("Nettraced", 7, "Value", uleb(_TYPES[kind]) + uleb(size), pid, stack=stack)

    def level(self, name: str, value: int, pid: int = PID) -> None:
        """Of the process itself, for a second."""
        numbers = bytes(2) + uleb(1000 * MS) + bytes(6)
        one = struct.pack("<H", 1)
        self.event("Nettraced", 13, "Level", _text(name) + numbers + one + uleb(0) + one + uleb(value), pid)

    def second_of_app(self, second: int) -> None:
        self.level("resident", 40 * MIB + sum(map(leaked_in, range(second))))
        self.level("threadpool-queue", 3 * max(second - FASTER_S, 0))
        self.level("threadpool-threads", 4 + max(second - FASTER_S, 0) // 8)
        self.calls(self.now_ms, "main", "serve", "parse", count=30)
        for kind in _TYPES:
            self.memory(kind, leaked_in(second), "main", "serve", "remember")
        self.memory("allocated", CHURNED_BYTES, "main", "serve", "parse")
        if second % ORDER_EVERY_S == 0:
            stack = self.stack("main", "serve", "order")
            self.event(payloads.PROVIDER, 1, "order", struct.pack("<I", ORDER_ITEMS), stack=stack)
        self.now_ms += 900
        waited_ns = (800 if second >= FASTER_S else 100) * MS
        self.event(
            "Universal.Events", 2, "cswitch", uleb(waited_ns), stack=self.stack("main", "serve", "wait")
        )


def new_trace(start_s: int, end_s: int) -> LeakingTrace:
    trace = LeakingTrace(start_s, end_s, 10 * MS, format="2", host="web1", recorded=_RECORDED)
    trace.process("app")
    trace.process("cache", CACHE_PID)
    trace.declared("order", payloads.fields(("items", payloads.U32)))
    for name, key in _TYPES.items():
        trace.value_type(key, name, "bytes")
    return trace


def save_store(store: Path) -> Path:
    store.mkdir()
    for start_s in range(0, 600, 60):
        trace = new_trace(start_s, start_s + 60)
        for second in range(start_s, start_s + 60):
            trace.now_ms = second * 1000
            trace.level("resident", CACHE_BYTES, CACHE_PID)
            trace.calls(trace.now_ms, "main", "evict", pid=CACHE_PID, count=5)
            trace.memory("growth", MIB // 8, "main", "evict", pid=CACHE_PID)
            if second < KILLED_S:
                trace.second_of_app(second)
            elif second == KILLED_S:
                trace.event("Nettraced", 8, "Mark", _text("oom") + uleb(1) + bytes(3))
        trace.save_chunk(store)
    return store
