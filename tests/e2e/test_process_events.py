"""ProcessCreate is in the chunk in which a process began, and in no later one."""

import json

from harness.workloads import Workload

START_ONE = 'echo ready; while read ms; do echo "$ms" | "$0" >/dev/null; echo ready; done'


def announcements(daemon, program):
    """Of the child that lived longest."""
    with Workload("sh", "-c", START_ONE, program) as starter:
        daemon.record(starter.pid)
        starter.work(600)
        daemon.tracectl("stop")
    pid = daemon.tracectl.json("report")["processes"][0]["pid"]
    flags = ("--json", f"--pid={pid}", "--name=*ProcessCreate", "--name=*ExistingProcess")
    return [json.loads(line)["name"] for line in daemon.tracectl("events", *flags).stdout.splitlines()]


def test_start_is_told(new_daemon, compiled):
    assert announcements(new_daemon(), compiled("shares"))[0] == "ProcessCreate"


def test_start_is_not_told_again(new_daemon, compiled):
    _, *later = announcements(new_daemon(ChunkSec="100ms"), compiled("shares"))
    assert set(later) == {"ExistingProcess"}
