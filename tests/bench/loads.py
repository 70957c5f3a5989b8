"""The three loads that recorders are measured on. Each keeps every CPU of a small machine busy."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import processes, stacks, workloads
from harness.dotnet import WebShop
from harness.paths import ROOT
from harness.workloads import Workload

# About a second of each.
_LAPS = 100
_SOURCES = "common/nettrace/*.c"
_COMPILE = """
cd "$0"
while echo ready && read -r; do
    printf '%s\\n' $1 | xargs -P "$(nproc)" -n 1 /usr/bin/gcc -O2 -D_GNU_SOURCE -I. -c -o /dev/null || exit
done
"""


@dataclass(frozen=True)
class Load:
    pid: int
    step: Callable[[], int]  # works for about a second, and returns how much it did

    def cpu_ns(self) -> int:
        """With that of its children that have ended."""
        ticks = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[13:15]
        return processes.cpu_ns(self.pid) + sum(map(int, ticks)) * 10**9 // os.sysconf("SC_CLK_TCK")

    def work(self, seconds: float) -> int:
        """Returns the CPU time that it took."""
        before_ns, deadline_s = self.cpu_ns(), time.monotonic() + seconds
        while time.monotonic() < deadline_s:
            self.step()
        return self.cpu_ns() - before_ns


def of_workload(workload: Workload, amount: int) -> Load:
    def step() -> int:
        workload.work_unwatched(amount)
        return amount

    return Load(workload.pid, step)


@contextmanager
def native(flags: Sequence[str] = stacks.NO_FRAME_POINTERS) -> Iterator[Load]:
    with tempfile.TemporaryDirectory() as folder:
        # As tail calls, the 30 frames would be one.
        program = workloads.compile_to(
            Path(folder), "call_tree", flags=(*flags, "-fno-optimize-sibling-calls")
        )
        with Workload(program, "laps") as workload:
            yield of_workload(workload, _LAPS)


@contextmanager
def compiling() -> Iterator[Load]:
    with Workload("bash", "-c", _COMPILE, ROOT, _SOURCES) as workload:
        yield of_workload(workload, 1)


@contextmanager
def web_app(*environment: str) -> Iterator[Load]:
    with WebShop(*environment) as shop:
        # Until the JIT has settled.
        shop.load(8)
        yield Load(shop.pid, lambda: shop.load(1))


NATIVE, COMPILE, WEB_APP = "native", "compile", "ASP.NET"
LOADS: dict[str, Callable[[], AbstractContextManager[Load]]] = {
    NATIVE: native,
    COMPILE: compiling,
    WEB_APP: web_app,
}
