"""Where the kernel has user_events, .NET's events come through them, with the same result as on a stream."""

import json
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from harness import dotnet, dotnet_events, needs
from harness.commands import wait_until
from harness.dotnet_events import CHOICE, TASKS, listed
from harness.guest_daemon import GuestDaemon
from harness.vm import Vm

pytestmark = pytest.mark.vm

# `sleep` keeps both pipes open between scripts. The guest's clock ticks each 4 ms, so only the order of one
# CPU's ring tells the order of events.
LAUNCH = """
mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
cp -r "$SHARE"/troubles /opt/
mkfifo /tmp/troubles.in /tmp/troubles.out
sleep infinity <>/tmp/troubles.in 3<>/tmp/troubles.out &>/dev/null &
echo $!
DOTNET_TC_CallCounting=0 taskset 1 {dotnet} /opt/troubles/Troubles.dll /tmp/account.json \
    </tmp/troubles.in >/tmp/troubles.out 2>/dev/null &
echo $!
read -r </tmp/troubles.out
"""
TRACEPOINTS = "ls /sys/kernel/tracing/events/user_events | grep -c nettraced_dotnet || true"


@dataclass
class Guest:
    vm: Vm
    pid: int

    def tracectl(self, *arguments: str) -> str:
        return self.vm.run(shlex.join(["tracectl", *arguments])).stdout

    def do(self, count: int, task: str) -> Any:
        """Returns the program's account."""
        script = f"echo {count} {task} >/tmp/troubles.in; read -r </tmp/troubles.out; cat /tmp/account.json"
        return json.loads(self.vm.run(script).stdout)


@pytest.fixture(scope="module")
def recorded(user_events_vm: Vm) -> Iterator[tuple[Guest, Any]]:
    shutil.copytree(dotnet.build("Troubles"), user_events_vm.share / "troubles")
    program = Path(needs.program("dotnet")).resolve()
    if not program.is_relative_to("/usr"):
        program = shutil.copytree(program.parent, user_events_vm.share / "dotnet", ignore=unused) / "dotnet"

    holder, pid = map(int, user_events_vm.run(LAUNCH.format(dotnet=program)).stdout.split())
    guest = Guest(user_events_vm, pid)
    try:
        with GuestDaemon(user_events_vm) as daemon:
            daemon.launch(Autostart="no", ChunkSec=600)
            guest.tracectl("start", f"--pid={pid}", f"--dotnet={CHOICE}")
            wait_until(lambda: guest.do(0, "emit")["isHeard"], "the daemon's session")
            accounts = [guest.do(count, task) for task, count in TASKS.items()]
            guest.tracectl("stop")
            yield guest, accounts[-1]
    finally:
        user_events_vm.run(f"kill {holder} {pid}")


def unused(_: str, names: list[str]) -> set[str]:
    return set(names) & {"sdk", "sdk-manifests", "packs", "templates", "Microsoft.AspNetCore.App"}


def test_the_events_came_through_the_kernel(recorded: tuple[Guest, Any]) -> None:
    """A stream's stacks have only managed frames."""
    for event in listed(recorded[0].tracectl, "Exception/Start"):
        assert any(frame.startswith("libcoreclr.so!") for frame in event["stack"])


def test_the_counts_and_stacks_are_the_programs(recorded: tuple[Guest, Any]) -> None:
    guest, account = recorded
    dotnet_events.check_exceptions(guest.tracectl, guest.pid)
    dotnet_events.check_contention(guest.tracectl, account)
    dotnet_events.check_collections(guest.tracectl, account)
    dotnet_events.check_compilations(guest.tracectl)
    dotnet_events.check_own_events(guest.tracectl)
    dotnet_events.check_sums(guest.tracectl)


def test_traceevent_decodes_them(recorded: tuple[Guest, Any]) -> None:
    guest, account = recorded
    trace = guest.vm.share / "troubles.nettrace"
    guest.tracectl("export", "--last=1h", "-o", str(trace))
    dotnet_events.check_with_traceevent(trace, guest.pid, account)


def test_stop_ends_the_session_and_leaves_no_tracepoint(recorded: tuple[Guest, Any]) -> None:
    guest = recorded[0]
    wait_until(lambda: not guest.do(0, "emit")["isHeard"], "the session to end")
    wait_until(lambda: guest.vm.run(TRACEPOINTS).stdout == "0\n", "the tracepoints to go")


def test_exception_counts_are_the_programs_and_traceevents(recorded: tuple[Guest, Any]) -> None:
    """It adds to what the other tests count, so it comes last."""
    guest = recorded[0]
    trace = guest.vm.share / "storm.nettrace"
    guest.tracectl("start", f"--pid={guest.pid}", f"--dotnet={CHOICE}")
    wait_until(lambda: guest.do(0, "emit")["isHeard"], "the daemon's session")
    thrown = guest.do(3, "storm")["thrownByType"]
    guest.tracectl("stop")
    guest.tracectl("export", "--last=1h", "-o", str(trace))

    assert sorted(thrown.values()) == [3, 6, 9, 24, dotnet_events.EXCEPTIONS]
    assert dotnet_events.exceptions_by_type(guest.tracectl, "--last=1h") == thrown
    assert dotnet_events.exceptions_by_traceevent(trace) == thrown
