"""All the CPU time between the first sample and a named profile, with symbols read from scratch."""

import statistics
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import loads, meters, recorders
from bench.loads import LOADS, Load
from bench.recorders import DWARF
from bench.table import Plan, Row, alternate, render
from harness import processes, stacks
from harness.commands import Tracectl
from harness.daemon import FREQUENCY_HZ

_OURS, _FALLBACK, _PEER = "nettraced, BPF", "nettraced, perf_event", "`perf record --call-graph dwarf`"
# perf names no managed code without these.
_PERF_MAP = ("DOTNET_PerfMapEnabled=3", "DOTNET_EnableWriteXorExecute=0")


@dataclass(frozen=True)
class Cost:
    samples: int
    recording_ns: int
    bpf_ns: int
    memory_bytes: int
    profile: meters.Usage
    whole_percent: float

    @property
    def sample_us(self) -> float:
        return (self.recording_ns + self.profile.cpu_ns) / self.samples / 1000


def _percent_whole(trace: Path) -> float:
    return stacks.percent_of(Tracectl().folded("convert", trace), stacks.is_whole)


def _with_nettraced(backend: str, name: str, seconds: int, scratch: Path) -> Cost:
    with (
        LOADS[name]() as load,
        meters.bpf_run_time_counted(),
        recorders.nettraced(scratch, load.pid, FREQUENCY_HZ, backend) as daemon,
    ):
        before = recorders.spent_by(daemon)
        load.work(seconds)
        # The programs' time goes with them, so it is taken before `stop`.
        bpf_ns = (recorders.spent_by(daemon) - before).bpf_ns
        memory_bytes = recorders.nettraced_memory_bytes(daemon)
        daemon.tracectl("stop")
        after = recorders.spent_by(daemon)

    daemon_ns = (after.cpu_ns - after.bpf_ns) - (before.cpu_ns - before.bpf_ns)
    # The daemon's converter is out of the meter's reach; this is the same code on the same chunks.
    profile = meters.run_to_file(scratch / "profile", daemon.tracectl.program, "convert", daemon.store, "-o-")
    return Cost(
        after.samples, daemon_ns + bpf_ns, bpf_ns, memory_bytes, profile, _percent_whole(daemon.store)
    )


def _load_for_perf(name: str) -> AbstractContextManager[Load]:
    return loads.web_app(*_PERF_MAP) if name == loads.WEB_APP else LOADS[name]()


def _with_perf(name: str, seconds: int, scratch: Path) -> Cost:
    data, text = scratch / "perf.data", scratch / "perf.txt"
    # perf script reads the program, so that must still be there.
    with _load_for_perf(name) as load:
        with recorders.perf_sampling(data, load.pid, FREQUENCY_HZ, DWARF) as perf:
            before_ns = processes.cpu_ns(perf)
            load.work(seconds)
            cpu_ns, memory_bytes = processes.cpu_ns(perf) - before_ns, recorders.perf_memory_bytes(perf)
        script = meters.run_to_file(text, "perf", "script", "--no-inline", "--input", data)

    for leftover in f"perf-{load.pid}.map", f"perfinfo-{load.pid}.map":
        Path("/tmp", leftover).unlink(missing_ok=True)
    return Cost(
        text.read_bytes().count(b" cpu-clock:"), cpu_ns, 0, memory_bytes, script, _percent_whole(text)
    )


_RECORDERS: dict[str, Callable[[str, int, Path], Cost]] = {
    _OURS: partial(_with_nettraced, "bpf"),
    _FALLBACK: partial(_with_nettraced, "perf"),
    _PEER: _with_perf,
}
_ROWS: list[Row[Cost]] = [
    Row("CPU a sample in all, µs", lambda cost: cost.sample_us, 1),
    Row("of that, in BPF", lambda cost: cost.bpf_ns / cost.samples / 1000, 1),
    Row("of that, for the profile", lambda cost: cost.profile.cpu_ns / cost.samples / 1000, 1),
    Row("whole stacks, %", lambda cost: cost.whole_percent, 1),
    Row("recorder's peak RSS and kernel buffers, MB", lambda cost: cost.memory_bytes / 1e6, 1),
    Row("peak memory for the profile, MB", lambda cost: cost.profile.peak_bytes / 1e6, 1),
]


def _measure_load(name: str, plan: Plan) -> str:
    contenders = {title: partial(recorder, name, plan.seconds) for title, recorder in _RECORDERS.items()}
    if name != loads.NATIVE:
        del contenders[_FALLBACK]
    runs = alternate(contenders, plan.rounds)
    ours, peer = (statistics.median(cost.sample_us for cost in runs[title]) for title in (_OURS, _PEER))
    return f"{name}: 1/{peer / ours:.1f} of perf's CPU time\n\n{render(_ROWS, runs)}"


def measure(plan: Plan) -> str:
    setup = f"{FREQUENCY_HZ} Hz; {plan.rounds} runs of {plan.seconds} s"
    return "\n\n".join([setup, *(_measure_load(name, plan) for name in LOADS)])
