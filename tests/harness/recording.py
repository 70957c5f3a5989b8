"""A finished recording of one workload, beside what an independent sampler found in it."""

from dataclasses import dataclass

from harness.commands import Argument, now
from harness.daemon import Daemon
from harness.folded import Profile
from harness.workloads import Workload

# How tests/workloads/shares.c is built: each function's caller, and its percent of the CPU time.
SHARES = {
    "shares!parse_json": ("shares!read_request", 60),
    "shares!scan_rows": ("shares!run_query", 30),
    "shares!compress_body": ("shares!send_reply", 10),
}


@dataclass(frozen=True)
class Recording:
    daemon: Daemon
    pid: int
    ticked_ns: int
    since: str
    until: str

    @staticmethod
    def make(daemon: Daemon, workload: Workload, cpu_ms: int) -> "Recording":
        daemon.record(workload.pid)
        since = now()
        ticked_ns = workload.work(cpu_ms)
        until = now()
        daemon.tracectl("stop")
        return Recording(daemon, workload.pid, ticked_ns, since, until)

    @property
    def window(self) -> tuple[Argument, ...]:
        return "--since", self.since, "--until", self.until

    def profile(self) -> Profile:
        return self.daemon.tracectl.folded("export", *self.window)
