"""Attaches nettraced or perf to a running process, and tells what each has cost so far."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import processes
from harness.daemon import FREQUENCY_HZ, SHIPPED_CHUNK_S, Daemon

DEFAULT_HZ = 99
DWARF = "--call-graph=dwarf"
_PERF = ("perf", "record", "--quiet", "-N", "--no-bpf-event")
PERF_RECORD = (*_PERF, "-ecpu-clock", f"--freq={FREQUENCY_HZ}")


@dataclass(frozen=True)
class Spent:
    samples: int
    cpu_ns: int  # with bpf_ns
    bpf_ns: int
    stored_bytes: int

    def __sub__(self, earlier: "Spent") -> "Spent":
        return Spent(
            *(now - then for now, then in zip(vars(self).values(), vars(earlier).values(), strict=True))
        )


@contextmanager
def nettraced(scratch: Path, pid: int, frequency_hz: int, backend: str = "bpf") -> Iterator[Daemon]:
    """To compare equal work with perf, the rate is never lowered, and every sample waits for its names."""
    with Daemon(scratch, Backend=backend, ChunkSec=SHIPPED_CHUNK_S, MaxCPU="100%", MaxDelaySec=8) as daemon:
        daemon.record(pid, frequency_hz=frequency_hz)
        yield daemon


def spent_by(daemon: Daemon) -> Spent:
    """The BPF programs' time is whole only within meters.bpf_run_time_counted()."""
    status = daemon.status()
    assert status["lost"] == 0, "samples were lost; the machine is too busy"
    # Only the daemon's own account has the line helpers that have ended.
    return Spent(status["samples"], status["cpuNs"], status["bpfNs"] or 0, status["storeBytes"])


def mapped_ring_bytes(pid: int) -> int:
    """Some kernels count a mapped ring as resident, and the BPF ring is mapped twice."""
    pattern = r"anon_inode:(?:bpf-map|\[perf_event\])\n(?:.*\n)*?Rss: +(\d+) kB"
    return 1024 * sum(map(int, re.findall(pattern, Path(f"/proc/{pid}/smaps").read_text())))


def nettraced_memory_bytes(daemon: Daemon) -> int:
    peak_bytes = processes.peak_resident_bytes(daemon.pid) - mapped_ring_bytes(daemon.pid)
    return peak_bytes + int(daemon.status()["kernelBufferBytes"])


def perf_memory_bytes(pid: int) -> int:
    spans = re.findall(r"^(\w+)-(\w+) .*\[perf_event\]$", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    return processes.peak_resident_bytes(pid) + sum(int(end, 16) - int(start, 16) for start, end in spans)


def perf_sampling(data: Path, pid: int, frequency_hz: int, *mode: str) -> AbstractContextManager[int]:
    return perf_record("-ecpu-clock", f"--freq={frequency_hz}", *mode, f"--pid={pid}", f"--output={data}")


@contextmanager
def perf_record(*flags: str) -> Iterator[int]:
    """Gives perf's pid once it samples."""
    (control_reader, control), (ack, ack_writer) = os.pipe(), os.pipe()
    command = [*_PERF, "--delay=-1", f"--control=fd:{control_reader},{ack_writer}", *flags]
    with subprocess.Popen(command, pass_fds=(control_reader, ack_writer)) as perf:
        os.close(control_reader)
        os.close(ack_writer)
        try:
            os.write(control, b"enable\n")
            assert os.read(ack, 16).startswith(b"ack"), "perf record did not start"
            yield perf.pid
        finally:
            perf.send_signal(signal.SIGINT)
            perf.wait()
            os.close(control)
            os.close(ack)
