"""What it costs to record a busy program with frame pointers, and to get its profile."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.recorders import Cost, with_nettraced, with_perf
from bench.table import Plan, Row, alternate, render
from harness import workloads
from harness.daemon import FREQUENCY_HZ
from harness.workloads import Workload

Recorder = Callable[[Workload, int, Path], Cost]

_MIB = 1 << 20
_RECORDERS: dict[str, Recorder] = {
    "nettraced, BPF": partial(with_nettraced, "bpf"),
    "nettraced, perf_event": partial(with_nettraced, "perf"),
    "`perf record -g`": partial(with_perf, ["-g"]),
    "`perf record -g -z`": partial(with_perf, ["-g", "-z"]),
}
_ROWS: list[Row[Cost]] = [
    Row("samples", lambda cost: cost.samples, 0),
    Row("CPU a sample, µs", lambda cost: cost.cpu_ns / cost.samples / 1000, 2),
    Row("of that, in BPF", lambda cost: cost.bpf_ns / cost.samples / 1000, 2),
    Row("recorder's peak resident memory, MiB", lambda cost: cost.peak_resident_bytes / _MIB, 1),
    Row("kernel buffers, MiB", lambda cost: cost.kernel_buffer_bytes / _MIB, 1),
    Row("bytes a sample", lambda cost: cost.stored_bytes / cost.samples, 1),
    Row("time to a profile, ms", lambda cost: cost.profile_s * 1000, 0),
    Row("peak memory for the profile, MiB", lambda cost: cost.profile_peak_bytes / _MIB, 1),
]
_NOTES = """\
CPU leaves out each recorder's start and the timer interrupt. It counts the BPF programs, which walk the
stack; the same walk by perf_event is charged to the workload, and is not counted. Resident memory may include
the mapped pages of the kernel buffers. A profile is `tracectl export` to speedscope, or `perf script`."""


def measure(plan: Plan) -> str:
    with tempfile.TemporaryDirectory() as folder:
        program = workloads.compile_to(Path(folder), "call_tree")

        def run(recorder: Recorder, scratch: Path) -> Cost:
            with Workload(program) as workload:
                return recorder(workload, plan.seconds * 1000, scratch)

        runs = alternate({name: partial(run, recorder) for name, recorder in _RECORDERS.items()}, plan.rounds)

    setup = f"2 threads, 30 frames, 512 paths; {FREQUENCY_HZ} Hz; {plan.rounds} runs of {plan.seconds} s"
    return f"{setup}\n\n{render(_ROWS, runs)}\n\n{_NOTES}"
