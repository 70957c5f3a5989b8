"""Processes that are gone 20 ms after they began still have names and whole stacks."""

import pytest

from harness.tolerances import between
from harness.workloads import Workload

pytestmark = pytest.mark.lengthy

PROCESSES = 500
WHOLE_AND_NAMED = ("brief!main", "brief!timed_work", "brief!brief_work")
AS_SHIPPED = ("-O2", "-fomit-frame-pointer")

# Each reads a count from its input, and starts that many processes, two at a time.
SERVE = 'echo ready; while read count; do seq "$count" | xargs -P 2 -I NUMBER {start}; echo ready; done'
SAME_FILE = SERVE.format(start='"$0" "$1"')
OWN_FILE_EACH = (
    'mount -t tmpfs none "$2" && '
    f'for number in $(seq {PROCESSES}); do mkdir "$2/$number" && cp "$0" "$2/$number/"; done && '
    + SERVE.format(start='env "$2/NUMBER/brief" "$1" delete')
    + '; test -z "$(find "$2" -type f)"'
)


@pytest.mark.parametrize(
    "shell",
    [("sh", "-c", SAME_FILE), ("unshare", "--mount", "sh", "-c", OWN_FILE_EACH)],
    ids=["one binary", "deleted binaries in a mount namespace"],
)
def test_processes_that_live_20_ms_are_named_and_whole(
    daemon, compiled, cleanup, new_folder, tmp_path, shell
):
    # A sanitizer's start-up alone would take longer than the process is to live.
    program, log = compiled("brief", flags=AS_SHIPPED, sanitize=False), tmp_path / "worked"
    starter = cleanup.enter_context(Workload(*shell, program, log, new_folder()))
    daemon.record(starter.pid)
    starter.work(PROCESSES)
    daemon.tracectl("stop")

    worked_ns = [int(line) for line in log.read_text().split()]
    assert len(worked_ns) == PROCESSES
    profile = daemon.tracectl.folded("export", "--last", "1h")
    good_ns = sum(
        weight
        for stack, weight in profile.stacks.items()
        if stack[:2] == ("brief", "brief!_start") and stack[4:7] == WHOLE_AND_NAMED
    )
    assert good_ns / sum(worked_ns) == between(0.95, 1.1)


def test_parent_of_many_short_processes_keeps_its_own_time(daemon, compiled, cleanup):
    parent = cleanup.enter_context(Workload(compiled("swarm", sanitize=False), "/bin/true"))
    daemon.record(parent.pid)
    before_ns = parent.cpu_ns()
    parent.work(2000)
    used_ns = parent.cpu_ns() - before_ns

    # Its turns are far shorter than a period, and the switch at each end of them is not sampled.
    # So 0.4 to 2 times the charge passes.
    recorded_ns = daemon.tracectl.json("report", f"--pid={parent.pid}")["totalNs"]
    assert recorded_ns == pytest.approx(1.2 * used_ns, rel=2 / 3)
