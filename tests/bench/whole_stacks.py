"""The share of samples whose stack reaches the thread's entry, in programs without frame pointers."""

import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.recorders import PERF_RECORD
from bench.table import Plan
from harness import stacks, workloads
from harness.commands import run
from harness.daemon import FREQUENCY_HZ, Daemon
from harness.folded import Profile, Stack
from harness.stacks import HeldCommand

_REQUEST = b"1000\n"  # milliseconds of work, for our own workloads
_PERIOD_NS = 10**9 // FREQUENCY_HZ
_PERF_FRAME = re.compile(r"^\s*[0-9a-f]+ (.*) \((.*)\)$", re.MULTILINE)
_NOTES = """\
Each cell is the share of samples whose outermost frames are a thread's entry, lost samples counted, and in
brackets our profile's total as a share of the CPU time that the kernel charged. A program is recorded once
with each recorder, from its exec to its exit. perf runs with its default limits, 8 KiB of stack and 127
frames."""


@dataclass(frozen=True)
class Outcome:
    profile: Profile
    lost_samples: int
    charged_ns: float | None = None

    def cell(self) -> str:
        whole = stacks.percent_of(self.profile, stacks.is_whole, self.lost_samples * _PERIOD_NS)
        total = f" ({100 * self.profile.total_ns / self.charged_ns:.0f}%)" if self.charged_ns else ""
        return f"{whole:.1f}%{total}"


def _with_nettraced(backend: str, command: Sequence[str], scratch: Path) -> Outcome:
    with Daemon(scratch, Backend=backend) as daemon, HeldCommand(command) as held:
        daemon.record(held.pid)
        charged_ns = held.run(_REQUEST)
        return Outcome(daemon.tracectl.folded("export", "--native"), daemon.status()["lost"], charged_ns)


def _frame_of_perf(function: str, path: str) -> str:
    module = "vmlinux" if path.startswith("[kernel") else Path(path).name
    return f"{module}!{'?' if function == '[unknown]' else function}"


def _with_perf(mode: Sequence[str], command: Sequence[str], scratch: Path) -> Outcome:
    data = scratch / "perf.data"
    # perf starts the program itself: attached before an exec, it often unwinds by the old mappings.
    run(*PERF_RECORD, *mode, f"--output={data}", "--", *command, stdin=_REQUEST)

    script = ("perf", "script", "--no-inline", "--show-lost-events", "--fields=comm,ip,sym,dso")
    text = run(*script, "--input", data).stdout
    samples: Counter[Stack] = Counter()
    for sample in filter(str.strip, text.split("\n\n")):
        frames = [_frame_of_perf(*frame) for frame in _PERF_FRAME.findall(sample)]
        samples["process", *reversed(frames)] += _PERIOD_NS
    lost = sum(map(int, re.findall(r"PERF_RECORD_LOST lost (\d+)", text)))
    return Outcome(Profile(samples), lost)


_RECORDERS: dict[str, Callable[[Sequence[str], Path], Outcome]] = {
    "nettraced, BPF": partial(_with_nettraced, "bpf"),
    "nettraced, perf_event": partial(_with_nettraced, "perf"),
    "`perf record -g`": partial(_with_perf, ["-g"]),
    "`perf record --call-graph dwarf`": partial(_with_perf, ["--call-graph=dwarf"]),
}


def _programs(folder: Path) -> dict[str, list[str]]:
    programs = {}
    for compiler in ("gcc", "clang"):
        (folder / compiler).mkdir()
        shapes = workloads.compile_to(folder / compiler, "stack_shapes", compiler, stacks.NO_FRAME_POINTERS)
        for title, shape in (("calls into libc", "library_calls"), ("200 frames", "deep")):
            programs[f"{compiler}, {title}"] = [str(shapes), shape]
    return programs | {name: stacks.debian_command(name, folder) for name in stacks.DEBIAN_PROGRAMS}


def _record(title: str, command: Sequence[str], recorder: str) -> str:
    print(f"{title}: {recorder}", file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="nettraced-bench-") as scratch:
        return _RECORDERS[recorder](command, Path(scratch)).cell()


def measure(_plan: Plan) -> str:
    lines = [["whole stacks", *_RECORDERS], ["---"] * (len(_RECORDERS) + 1)]
    with tempfile.TemporaryDirectory() as folder:
        for title, command in _programs(Path(folder)).items():
            lines.append([title, *(_record(title, command, recorder) for recorder in _RECORDERS)])

    table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    setup = f"C at `{' '.join(stacks.NO_FRAME_POINTERS)}`, and Debian's programs; {FREQUENCY_HZ} Hz"
    return f"{setup}\n\n{table}\n\n{_NOTES}"
