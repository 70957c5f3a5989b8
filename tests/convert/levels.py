"""Adds the events of levels to a made-up trace, as docs/store-format.md has them."""

import struct
from collections.abc import Mapping

from convert.traces import MS, PID, Trace, uleb

MIB = 1 << 20
IN_UNIT, IN_CONTAINER, OF_CGROUP = 1, 2, 4


def _text(text: str) -> bytes:
    return struct.pack("<H", len(text.encode())) + text.encode()


def _numbers(numbers: list[int]) -> bytes:
    return struct.pack("<H", len(numbers)) + b"".join(map(uleb, numbers))


def holder(trace: Trace, key: int, name: str, cgroup: str = "", program: str = "") -> None:
    trace.event("Nettraced", 12, "LevelHolder", uleb(key) + _text(name) + _text(program) + _text(cgroup), 0)


def resident(trace: Trace, at_ms: float, key: int, by_pid: Mapping[int, int], groups: int = 0) -> None:
    pids = sorted(by_pid)
    steps = [pid - before for before, pid in zip([0, *pids], pids, strict=False)]
    payload = _text("resident") + uleb(key) + uleb(groups) + bytes(7)
    trace.now_ms = at_ms
    trace.event("Nettraced", 13, "Level", payload + _numbers(steps) + _numbers([by_pid[p] for p in pids]), 0)


def own(trace: Trace, at_ms: float, name: str, value: int, lasts_ms: int = 0, pid: int = PID) -> None:
    payload = _text(name) + bytes(2) + uleb(lasts_ms * MS) + bytes(6) + _numbers([0]) + _numbers([value])
    trace.now_ms = at_ms
    trace.event("Nettraced", 13, "Level", payload, pid)


def recorded(start_s: int = 0, end_s: int = 10, host: str = "web") -> Trace:
    """A chunk that was recorded with resident memory, of which nobody holds any yet."""
    trace = Trace(start_s, end_s, format="2", host=host)
    holder(trace, 99, "")
    resident(trace, start_s * 1000, 99, {0: 0})
    return trace
