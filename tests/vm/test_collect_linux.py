"""The waits that the real `dotnet-trace collect-linux` writes. It has them only for a whole machine."""

import shlex
import shutil
from pathlib import Path

import pytest

from harness import dotnet, traceevent
from harness.commands import Tracectl
from harness.script import SECOND_NS, window
from harness.vm import Vm

pytestmark = pytest.mark.vm

NAP_S = 8
# The tool reads and writes in small pieces, which is too slow on a shared folder.
RECORD = """
mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
cp /usr/bin/sleep /opt/napper
cp -r "$SHARE"/dotnet-trace /opt/
set -m
{tool} collect-linux --profile thread-time -o /tmp/waits.nettrace </dev/null >&2 &
until ls -l /proc/$!/fd | grep -q perf_event; do kill -0 $!; sleep 1; done
sleep 3
date +%s%N
napper {nap_s}
sleep 1
kill -INT $!
wait $!
mv /tmp/waits.nettrace "$SHARE"/
rm -r /opt/dotnet-trace /opt/napper
"""


def test_a_wait_has_its_length_and_lies_where_it_was(user_events_vm: Vm, tracectl: Tracectl) -> None:
    *settings, _, library = traceevent.dotnet_trace_command(traceevent.COLLECT_LINUX_VERSION)
    shutil.copytree(Path(library).parent, user_events_vm.share / "dotnet-trace")
    runtime = dotnet.runtime_for_any_user(user_events_vm.share)
    tool = shlex.join([*settings, str(runtime), "/opt/dotnet-trace/dotnet-trace.dll"])
    result = user_events_vm.run(RECORD.format(tool=tool, nap_s=NAP_S))
    start_ns = int(result.stdout)

    def waited_s(*flags: str) -> float:
        path = user_events_vm.share / "waits.nettrace"
        report = tracectl.json("report", path, "--time=blocked", "--comm=napper", *flags)
        return float(report["totalNs"] / SECOND_NS)

    # An emulated program is slow to start, and waits a little for its files.
    assert NAP_S <= waited_s() < NAP_S + 2
    assert waited_s(*window(start_ns + 3 * SECOND_NS, start_ns + 7 * SECOND_NS)) == pytest.approx(4, abs=0.01)
