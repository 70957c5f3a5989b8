"""Records a running workload and makes a profile of it, with nettraced or with perf."""

import os
import re
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench import meters
from harness import processes
from harness.daemon import FREQUENCY_HZ, Daemon
from harness.workloads import Workload

_PERF = ("perf", "record", "--quiet", "-N", "--no-bpf-event")
_CPU_CLOCK = ("-ecpu-clock", f"--freq={FREQUENCY_HZ}")
PERF_RECORD = (*_PERF, *_CPU_CLOCK)


@dataclass(frozen=True)
class Cost:
    samples: int
    cpu_ns: int
    bpf_ns: int
    peak_resident_bytes: int
    kernel_buffer_bytes: int
    stored_bytes: int
    profile_s: float
    profile_peak_bytes: int


def with_nettraced(backend: str, workload: Workload, cpu_ms: int, scratch: Path) -> Cost:
    with meters.bpf_run_time_counted(), Daemon(scratch, Backend=backend, ChunkSec=60) as daemon:
        daemon.record(workload.pid)
        before, before_ns = daemon.status(), processes.cpu_ns(daemon.pid)
        workload.work(cpu_ms)
        after = daemon.status()
        # Closing the chunk is part of the cost.
        stopped = daemon.tracectl.json("stop")
        daemon_ns = processes.cpu_ns(daemon.pid) - before_ns
        peak_bytes = processes.peak_resident_bytes(daemon.pid)
        assert stopped["lost"] == 0, "samples were lost; the machine is too busy"

        tracectl, profile = daemon.tracectl.program, scratch / "profile"
        export = meters.run_to_file(
            profile, tracectl, "--socket", daemon.socket, "export", "--last=1h", "-o", "-"
        )
        # The daemon's converter is out of the meter's reach; this is the same code on the same chunks.
        convert = meters.run_to_file(profile, tracectl, "convert", daemon.store, "-o", "-")

    bpf_ns = after["bpfNs"] - before["bpfNs"] if backend == "bpf" else 0
    return Cost(
        samples=stopped["samples"],
        cpu_ns=daemon_ns + bpf_ns,
        bpf_ns=bpf_ns,
        peak_resident_bytes=peak_bytes,
        kernel_buffer_bytes=after["kernelBufferBytes"],
        stored_bytes=stopped["storeBytes"],
        profile_s=export.wall_s,
        profile_peak_bytes=convert.peak_bytes,
    )


def with_perf(mode: Sequence[str], workload: Workload, cpu_ms: int, scratch: Path) -> Cost:
    data, text = scratch / "perf.data", scratch / "perf.txt"
    with perf_record(*_CPU_CLOCK, *mode, f"--pid={workload.pid}", f"--output={data}") as pid:
        before_ns = processes.cpu_ns(pid)
        workload.work(cpu_ms)
        cpu_ns = processes.cpu_ns(pid) - before_ns
        peak_bytes, buffer_bytes = processes.peak_resident_bytes(pid), _perf_buffer_bytes(pid)

    script = meters.run_to_file(text, "perf", "script", "--no-inline", "--input", data)
    return Cost(
        samples=text.read_bytes().count(b" cpu-clock:"),
        cpu_ns=cpu_ns,
        bpf_ns=0,
        peak_resident_bytes=peak_bytes,
        kernel_buffer_bytes=buffer_bytes,
        stored_bytes=data.stat().st_size,
        profile_s=script.wall_s,
        profile_peak_bytes=script.peak_bytes,
    )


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


def _perf_buffer_bytes(pid: int) -> int:
    spans = re.findall(r"^(\w+)-(\w+) .*\[perf_event\]$", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    return sum(int(end, 16) - int(start, 16) for start, end in spans)
