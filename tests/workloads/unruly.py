"""Speaks the protocol of workload.h, and does what its argument names. It damages CPython 3.11's memory."""

import ctypes
import mmap
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType

# Offsets in PyFrameObject, _PyInterpreterFrame and PyASCIIObject.
INNER_FRAME, PREVIOUS_FRAME, TEXT_LENGTH = 24, 48, 16
FLOOD = iter(range(1, 10_000))
LONGEST_STEP_S = 0.005  # as in workload.h


def spin(cpu_ms: int) -> None:
    left_s, now_s = cpu_ms / 1000, time.thread_time()
    while left_s > 0:
        for _ in range(1000):
            pass
        before_s, now_s = now_s, time.thread_time()
        left_s -= min(now_s - before_s, LONGEST_STEP_S)


def plain(cpu_ms: int) -> None:
    spin(cpu_ms)


def sleep(milliseconds: int) -> None:
    time.sleep(milliseconds / 1000)


def renamed(name: str, file: str, line_table_bytes: int = 0) -> Callable[[int], None]:
    code = plain.__code__
    lines = code.co_linetable + b"\xf8" * line_table_bytes  # each says that an instruction has no line
    return FunctionType(code.replace(co_qualname=name, co_filename=file, co_linetable=lines), globals())


def word_at(address: int) -> ctypes.c_uint64:
    return ctypes.c_uint64.from_address(address)


@contextmanager
def overwritten(address: int, value: int) -> Iterator[None]:
    word = word_at(address)
    saved, word.value = word.value, value
    try:
        yield
    finally:
        word.value = saved


def link_to(target: int | None, cpu_ms: int) -> None:
    frame = word_at(id(sys._getframe()) + INNER_FRAME).value
    with overwritten(frame + PREVIOUS_FRAME, target or frame):
        spin(cpu_ms)


def cycle(cpu_ms: int) -> None:
    link_to(None, cpu_ms)


def wild_pointer(cpu_ms: int) -> None:
    link_to(1 << 40, cpu_ms)


def huge_length(cpu_ms: int) -> None:
    name = "x" * 20_000
    function = renamed(name, "huge.py")
    with overwritten(id(name) + TEXT_LENGTH, 1 << 62):
        function(cpu_ms)


def bad_text(cpu_ms: int) -> None:
    renamed("a\udc80\0\n\x1b[2Jz", "bad.py")(cpu_ms)


def long_table(cpu_ms: int) -> None:
    renamed("long", "long.py", 100_000)(cpu_ms)


def endless_code(cpu_ms: int) -> None:
    for turn in range(cpu_ms):
        renamed(f"made_{turn}", "made.py", 30_000)(1)


def descend(depth: int, cpu_ms: int) -> None:
    if depth:
        descend(depth - 1, cpu_ms)
    else:
        spin(cpu_ms)


def abyss(cpu_ms: int) -> None:
    sys.setrecursionlimit(10_000)
    descend(5000, cpu_ms)


def flood(_cpu_ms: int) -> None:
    """Only once: far more mappings than a ring has room to tell of."""
    while next(FLOOD, None):
        mmap.mmap(-1, 1, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC).close()


def execute(_cpu_ms: int) -> None:
    os.execv(sys.argv[2], sys.argv[2:])


def serve() -> None:
    parts = sys.argv[1].split()
    os.write(1, b"ready\n")
    while line := os.read(0, 100):
        for part in parts:
            globals()[part](int(line))
        os.write(1, b"ready\n")


serve()
