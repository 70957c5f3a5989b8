"""Ways to measure what a program costs."""

import ctypes
import os
import platform
import resource
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.commands import Argument

_SYS_BPF = {"x86_64": 321, "aarch64": 280}
_BPF_ENABLE_STATS = 32


@dataclass(frozen=True)
class Usage:
    wall_s: float
    peak_bytes: int
    cpu_ns: int
    # To any file, also one that is removed at once.
    written_bytes: int


def _ended_children_cpu_ns() -> int:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return round((usage.ru_utime + usage.ru_stime) * 1e9)


def run_to_file(output: Path, *command: Argument) -> Usage:
    # A child of Python would inherit Python's own peak; GNU time is small.
    meter = output.with_suffix(".peak")
    argv = ["/usr/bin/time", "--format=%M %O", f"--output={meter}", *map(str, command)]
    with output.open("wb") as file:
        start_s, before_ns = time.monotonic(), _ended_children_cpu_ns()
        result = subprocess.run(argv, stdout=file, stderr=subprocess.PIPE, check=False)
        wall_s = time.monotonic() - start_s
    assert result.returncode == 0, result.stderr
    peak_kib, written_blocks = map(int, meter.read_text().split())
    return Usage(wall_s, 1024 * peak_kib, _ended_children_cpu_ns() - before_ns, 512 * written_blocks)


@contextmanager
def bpf_run_time_counted() -> Iterator[None]:
    """The kernel times BPF programs only while someone holds this descriptor."""
    libc, run_time = ctypes.CDLL(None, use_errno=True), ctypes.c_uint32(0)
    fd = libc.syscall(_SYS_BPF[platform.machine()], _BPF_ENABLE_STATS, ctypes.byref(run_time), 4)
    if fd < 0:
        raise OSError(ctypes.get_errno(), "the kernel will not time BPF programs")
    try:
        yield
    finally:
        os.close(fd)
