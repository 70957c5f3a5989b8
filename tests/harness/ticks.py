"""An independent count of sampled time: the tests' own cpu-clock events, which tick beside the daemon's.

The kernel's account of CPU time leaves out what a hypervisor took, and the sampling clock does not. So on a
virtual machine only another sampler can say what the daemon should have found.
"""

import ctypes
import mmap
import os
import platform
import struct
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

FREQUENCY_HZ = 999
_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
_TYPE_SOFTWARE, _CPU_CLOCK, _SAMPLE_TID, _INHERIT, _CLOEXEC = 1, 0, 1 << 1, 1 << 1, 1 << 3
_PID_IS_CGROUP = 1 << 2
_SET_OUTPUT = 0x2405
_ATTRIBUTES = struct.Struct("IIQQQQQ16x")
_HEAD_OFFSET = 1024
_HEADER, _RECORD_SAMPLE = struct.Struct("IHH"), 9
_RING_BYTES = 1 << 20  # a minute of one CPU at the usual rate

_libc = ctypes.CDLL(None, use_errno=True)


def _open_clock(target: int, cpu: int, period_ns: int = 0, options: int = 0, flags: int = 0) -> int:
    fields = (_TYPE_SOFTWARE, _ATTRIBUTES.size, _CPU_CLOCK, period_ns, _SAMPLE_TID, 0, options)
    numbers = map(ctypes.c_long, (target, cpu, -1, _CLOEXEC | flags))
    fd: int = _libc.syscall(_PERF_EVENT_OPEN[platform.machine()], _ATTRIBUTES.pack(*fields), *numbers)
    if fd < 0:
        raise OSError(ctypes.get_errno(), "perf_event_open")
    return fd


def _clocked_ns(fds: list[int], work: Callable[[], object]) -> int:
    with ExitStack() as opened:
        clocks = [opened.enter_context(open(fd, "rb", buffering=0)) for fd in fds]
        work()
        counts = [clock.read(8) for clock in clocks]
    return sum(int.from_bytes(count, sys.byteorder) for count in counts)


def clocked_in_cgroup_ns(folder: Path, work: Callable[[], object]) -> int:
    """How long the sampling clock runs there meanwhile. Unlike `Ticks`, it misses no short task."""
    group = os.open(folder, os.O_DIRECTORY)
    fds = [_open_clock(group, cpu, flags=_PID_IS_CGROUP) for cpu in os.sched_getaffinity(0)]
    os.close(group)
    return _clocked_ns(fds, work)


def clocked_in_tasks_ns(tid: int, work: Callable[[], object]) -> int:
    """The same for a thread and all that it starts. A task's clock stops early in its exit."""
    return _clocked_ns([_open_clock(tid, -1, options=_INHERIT)], work)


class Ticks:
    """Counts within a `with` block, in a process and all that it starts meanwhile.

    Each task begins a period afresh, so one that lives for only a few is counted short.
    """

    def __init__(self, pid: int, frequency_hz: int = FREQUENCY_HZ) -> None:
        self._pid = pid
        self._period_ns = 10**9 // frequency_hz
        self._rings: list[mmap.mmap] = []
        self._events = ExitStack()
        self.ns_by_pid: Counter[int] = Counter()

    def __enter__(self) -> "Ticks":
        tids = [int(task.name) for task in Path(f"/proc/{self._pid}/task").iterdir()]
        for cpu in os.sched_getaffinity(0):
            first, *others = [fd for tid in tids if (fd := self._open(tid, cpu)) is not None]
            self._rings.append(self._events.enter_context(mmap.mmap(first, mmap.PAGESIZE + _RING_BYTES)))
            for fd in others:
                assert _libc.ioctl(fd, ctypes.c_ulong(_SET_OUTPUT), first) == 0
        return self

    def __exit__(self, *_: object) -> None:
        with self._events:
            for ring in self._rings:
                self._count(ring)

    def _open(self, tid: int, cpu: int) -> int | None:
        """None for a thread that has ended."""
        try:
            fd = _open_clock(tid, cpu, self._period_ns, _INHERIT)
        except ProcessLookupError:
            return None
        self._events.callback(os.close, fd)
        return fd

    def _count(self, ring: mmap.mmap) -> None:
        [head] = struct.unpack_from("Q", ring, _HEAD_OFFSET)
        assert head < 0.99 * _RING_BYTES, "too many ticks to count"
        offset = mmap.PAGESIZE
        while offset < mmap.PAGESIZE + head:
            kind, _, size = _HEADER.unpack_from(ring, offset)
            if kind == _RECORD_SAMPLE:
                [pid] = struct.unpack_from("I", ring, offset + _HEADER.size)
                self.ns_by_pid[pid] += self._period_ns
            offset += size
