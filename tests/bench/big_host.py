"""Whether the daemon keeps up with a big host, by a replay of captured samples."""

import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.table import Plan, Row, alternate, render
from harness import processes, replay, stacks, workloads
from harness.commands import wait_until
from harness.daemon import SHIPPED_CHUNK_S
from harness.replay import FREQUENCY_HZ, Host, Program

_MIB = 1 << 20
_CPUS = 256
_CAPTURE_MS = 500
_PYTHON = """
import json, os, re, sys, time
os.write(1, b"ready\\n")
for request in sys.stdin:
    end = time.process_time() + int(request) / 1000
    while time.process_time() < end:
        rows = [{"id": j, "l": sorted(range(j % 9), key=lambda x: -x)} for j in range(1000)]
        re.findall(r"\\d+", json.dumps(json.loads(json.dumps(rows))))
    os.write(1, b"ready\\n")
"""
_BASH = """
f() { if (($1 > 0)); then f $(($1 - 1)); x="${x:0:40}$1"; fi; }
while echo ready && read -r ms; do
    for ((end = ${EPOCHREALTIME/.} + ms * 1000; ${EPOCHREALTIME/.} < end; )); do f 5; done
done
"""


@dataclass(frozen=True)
class Run:
    replayed: int
    stored: int
    lost: int
    cpus_used: float
    cpu_ns: int
    start_s: float
    peak_bytes: int
    kernel_buffer_bytes: int
    descriptors: int
    stored_bytes: int
    whole_percent: float


_ROWS: list[Row[Run]] = [
    Row("samples put in", lambda run: run.replayed, 0),
    Row("samples in an export", lambda run: run.stored, 0),
    Row("samples lost", lambda run: run.lost, 0),
    Row("whole stacks, %", lambda run: run.whole_percent, 1),
    Row("CPU, % of one", lambda run: 100 * run.cpus_used, 1),
    Row("CPU a sample, µs", lambda run: run.cpu_ns / run.replayed / 1000, 1),
    Row("time to start, s", lambda run: run.start_s, 2),
    Row("peak resident memory, MiB", lambda run: run.peak_bytes / _MIB, 0),
    Row("kernel buffers, MiB", lambda run: run.kernel_buffer_bytes / _MIB, 0),
    Row("descriptors", lambda run: run.descriptors, 0),
    Row("bytes a sample", lambda run: run.stored_bytes / run.replayed, 1),
]
_NOTES = """\
This is a replay: the daemon is the real one, and its samples come from a file. CPU is the daemon's and the
opener's, from the end of `start` to the end of `stop`. The BPF program does not run. Resident memory leaves
out the file of samples."""


def programs(folder: Path) -> list[Program]:
    call_tree, shapes = (
        workloads.compile_to(folder, name, flags=(*stacks.NO_FRAME_POINTERS, "-fno-optimize-sibling-calls"))
        for name in ("call_tree", "stack_shapes")
    )
    return [
        Program([call_tree], 3000),
        Program([shapes, "library_calls"], 1000),
        Program(["/usr/bin/bash", "-c", _BASH], 800),
        Program(["/usr/bin/python3", "-c", _PYTHON], 200),
    ]


def _replay(host: Host, cpus: int, seconds: int, scratch: Path) -> Run:
    replayed = cpus * FREQUENCY_HZ * seconds
    with host.daemon(scratch, cpus, seconds, ChunkSec=SHIPPED_CHUNK_S, MaxCPU="100%") as daemon:
        pids = [daemon.pid, *processes.children(daemon.pid)]
        began_s = time.monotonic()
        host.start(daemon)
        start_s, before_ns = time.monotonic() - began_s, sum(map(processes.cpu_ns, pids))
        time.sleep(seconds + 1)
        wait_until(lambda: (now := daemon.status())["samples"] + now["lost"] >= replayed, "the replay's end")
        buffer_bytes, descriptors = daemon.status()["kernelBufferBytes"], processes.descriptors(daemon.pid)
        stopped = daemon.tracectl.json("stop")
        cpu_ns = sum(map(processes.cpu_ns, pids)) - before_ns
        peak_bytes = sum(map(processes.peak_resident_bytes, pids)) - host.captured.stat().st_size
        profile = daemon.tracectl.folded("export", "--native", "--last=1h")

    return Run(
        replayed=replayed,
        stored=round(profile.total_ns * FREQUENCY_HZ / 1e9),
        lost=stopped["lost"],
        cpus_used=cpu_ns / 1e9 / seconds,
        cpu_ns=cpu_ns,
        start_s=start_s,
        peak_bytes=peak_bytes,
        kernel_buffer_bytes=buffer_bytes,
        descriptors=len(descriptors),
        stored_bytes=stopped["storeBytes"],
        whole_percent=stacks.percent_of(profile, stacks.is_whole),
    )


def measure(plan: Plan) -> str:
    with tempfile.TemporaryDirectory() as folder:
        chosen = programs(Path(folder))
        with replay.host(Path(folder), chosen, _CAPTURE_MS) as host:
            runs = alternate({f"{_CPUS} CPUs": partial(_replay, host, _CPUS, plan.seconds)}, plan.rounds)

    process_count = sum(program.process_count for program in chosen)
    setup = f"{process_count:,} processes; {FREQUENCY_HZ} Hz; {plan.rounds} runs of {plan.seconds} s"
    return f"{setup}\n\n{render(_ROWS, runs)}\n\n{_NOTES}"
