"""OOM kills in cgroups that the tests make, beside the kernel's own log. See also test_service.py."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from harness import workloads
from harness.commands import wait_until
from harness.guest_daemon import GuestDaemon
from harness.kernels import DEBIAN_KERNELS
from harness.vm import Vm

OLDEST_KERNEL, *NEWER_KERNELS = DEBIAN_KERNELS
KERNELS = [OLDEST_KERNEL, *(pytest.param(kernel, marks=pytest.mark.matrix) for kernel in NEWER_KERNELS)]
pytestmark = [pytest.mark.vm, pytest.mark.parametrize("vm", KERNELS, indirect=True)]

HOSTILE_NAME = "$(reboot)\n'`;"
HOSTILE_CGROUP = "in.slice/a b;'$(reboot)'"
OWN_LIMIT = {"bpf": "report --tree --memory growth", "perf": "timeline --memory --by program"}
LOOPS = 32  # more than the log takes of any other message
SCENES = f"""
cd /sys/fs/cgroup; echo -999 >/proc/self/oom_score_adj
# Runs the rest in that cgroup.
within() {{ (echo $BASHPID >"$1/cgroup.procs"; shift; exec "$@") || :; }}
limit() {{ mkdir -p "$1"; echo 4M >"$1/memory.max"; }}
# Moves one in as it sleeps. Its parent never reaps it, so the perf back end always finds its cgroup.
sleeper() {{
    read -r pid < <(sleep 1000 & echo $!; exec sleep 1000); parents+=($!)
    until [[ $(</proc/$pid/stat) == *"(sleep) S"* ]]; do :; done; echo $pid >"$1/cgroup.procs"
}}

limit out.service; within out.service hungry gulp outsider

limit in.slice/loop.service
for _ in $(seq {LOOPS}); do within in.slice/loop.service hungry gulp looper; done

limit in.slice/thread.service; within in.slice/thread.service hungry thread

limit {shlex.quote(HOSTILE_CGROUP)}
within {shlex.quote(HOSTILE_CGROUP)} hungry gulp {shlex.quote(HOSTILE_NAME)}

# These never run in their cgroup before they die.
limit in.slice/group.service; echo 1 >in.slice/group.service/memory.oom.group
for _ in 1 2 3; do sleeper in.slice/group.service; done
sleep 0.3; within in.slice/group.service hungry gulp grouped

limit in.slice/shared.slice; echo +memory >in.slice/shared.slice/cgroup.subtree_control
mkdir in.slice/shared.slice/{{innocent,guilty}}.service
sleeper in.slice/shared.slice/innocent.service; echo 1000 >/proc/$pid/oom_score_adj
sleep 0.3; within in.slice/shared.slice/guilty.service hungry gulp guilty

# One that is dying, but held up by the old freezer, is chosen and marked as a victim, and not killed.
limit in.slice/dying.service; sleeper in.slice/dying.service; echo 1000 >/proc/$pid/oom_score_adj
mkdir /tmp/freezer; mount -t cgroup -o freezer freezer /tmp/freezer; mkdir /tmp/freezer/cold
echo $pid >/tmp/freezer/cold/cgroup.procs; echo FROZEN >/tmp/freezer/cold/freezer.state
until [[ $(</tmp/freezer/cold/freezer.state) == FROZEN ]]; do sleep 0.05; done
tracing=/sys/kernel/tracing; echo 1 >$tracing/events/oom/mark_victim/enable
kill -KILL $pid; within in.slice/dying.service hungry gulp last
echo 0 >$tracing/events/oom/mark_victim/enable; grep "mark_victim: pid=$pid" $tracing/trace
echo THAWED >/tmp/freezer/cold/freezer.state; kill ${{parents[@]}}
while grep -q . /tmp/freezer/cold/cgroup.procs; do sleep 0.05; done
rmdir /tmp/freezer/cold; umount /tmp/freezer; rmdir /tmp/freezer
"""
SET_UP = """
cp "$SHARE/hungry" /opt/; cd /sys/fs/cgroup; dmesg --clear
mountpoint -q /sys/kernel/tracing || { mount -t tracefs tracefs /sys/kernel/tracing; touch /tmp/unmount; }
echo +memory >cgroup.subtree_control; mkdir in.slice; echo +memory >in.slice/cgroup.subtree_control
echo 0 >/proc/sys/vm/oom_dump_tasks; cp /proc/sys/kernel/printk /tmp/printk; echo 1 >/proc/sys/kernel/printk
"""
TEAR_DOWN = """
find /sys/fs/cgroup/{in.slice,out.service} -depth -type d -delete; cat /tmp/printk >/proc/sys/kernel/printk
[[ ! -e /tmp/unmount ]] || { umount /sys/kernel/tracing; rm /tmp/unmount; }
"""


@dataclass
class Aftermath:
    backend: str
    daemon: GuestDaemon
    killed: dict[int, str]  # by the kernel's log, with the name that it gives
    messages: list[str]

    def told(self, word: str) -> list[str]:
        return [message for message in self.messages if word in message.partition(". ")[0]]


def command_of(message: str) -> str:
    return message[message.rindex(": tracectl ") + 2 :]


@pytest.fixture(scope="module", params=["bpf", "perf"])
def aftermath(request, vm: Vm) -> Iterator[Aftermath]:
    def read_messages():
        return [line for line in vm.run("cat /tmp/nettraced.log").stdout.splitlines() if "killed" in line]

    workloads.compile_to(vm.share, "hungry", sanitize=False)
    vm.run(SET_UP)
    try:
        with GuestDaemon(vm) as daemon:
            daemon.launch(Backend=request.param, Cgroups="/in.slice")
            vm.run(SCENES, timeout_s=120)
            wait_until(lambda: any("killed last" in line for line in read_messages()), "the last kill")
            log = vm.run("dmesg").stdout
            killed = {int(pid): name for pid, name in re.findall(r"Killed process (\d+) \(([^)\n]*)", log)}
            yield Aftermath(request.param, daemon, killed, read_messages())
    finally:
        vm.run(TEAR_DOWN)


def test_each_kill_in_scope_is_logged_marked_and_counted_once(vm, aftermath):
    names = list(aftermath.killed.values())
    assert (names.count("outsider"), names.count("looper"), names.count("sleep")) == (1, LOOPS, 3 + 1)
    # The kernel names the thread that it found, which was started next after its process.
    expected = [pid - (name == "hungry") for pid, name in aftermath.killed.items() if name != "outsider"]

    assert sorted(int(re.findall(r"\(pid (\d+)\)", line)[0]) for line in aftermath.messages) == sorted(
        expected
    )
    assert f"\nnettraced_oom_kills_total {len(expected)}\n" in vm.run("tracectl metrics").stdout
    # From the open chunk, and then from its summary.
    for command in (
        "tracectl timeline --json --step 1s",
        "tracectl start --frequency 98 >&2; tracectl timeline --json --step 10s",
    ):
        marks = [mark for mark in vm.run(command).json()["marks"] if mark["kind"] == "oom"]
        assert sum(mark["count"] for mark in marks) == len(expected)
        assert [mark["label"] for mark in marks].count("OOM kill of looper") == LOOPS


def test_crash_loop_and_group_get_one_pin_each_and_hide_no_other_kill(vm, aftermath):
    pins = vm.run("tracectl pin --list --json").json()["pins"]
    owners = {re.sub(r"(-[0-9a-f]{8})?-\d{8}T\d{6}Z$", "", pin["name"]): pin["selection"] for pin in pins}

    assert len(pins) == len(owners)
    assert owners == {
        "oom-loop.service": {"cgroups": ["/in.slice/loop.service"]},
        "oom-thread.service": {"cgroups": ["/in.slice/thread.service"]},
        "oom-in.slice_a_b____reboot__": {"cgroups": [f"/{HOSTILE_CGROUP}"]},
        "oom-group.service": {"cgroups": ["/in.slice/group.service"]},
        "oom-innocent.service": {"cgroups": ["/in.slice/shared.slice"]},
        "oom-guilty.service": {"cgroups": ["/in.slice/shared.slice"]},
        "oom-dying.service": {"cgroups": ["/in.slice/dying.service"]},
    }
    assert len(aftermath.told("/in.slice/group.service")) == 3 + 1


def test_message_names_the_limit_and_suspects_the_neighbours_under_a_shared_one(vm, aftermath):
    own, shared = aftermath.told("looper")[0], aftermath.told("innocent.service")[0]

    assert command_of(own).startswith(f"tracectl {OWN_LIMIT[aftermath.backend]} --pin oom-loop.service-")
    assert command_of(shared).startswith("tracectl timeline --memory --by unit --pin oom-innocent.service-")
    if aftermath.backend == "bpf":
        assert re.search(r"loop\.service at the memory limit of 4\.0 MiB\.", own)
        assert re.search(r"at the memory limit of 4\.0 MiB for /in\.slice/shared\.slice\.", shared)
    else:
        assert "at a cgroup's memory limit." in own


def test_names_that_a_process_chose_stay_words_in_one_line(vm, aftermath):
    (message,) = aftermath.told("reboot")
    quoted = re.findall(r"killed (.*) \(pid \d+\) in (.*) at ", message)[0]

    assert vm.run(f"printf '%s|' {' '.join(quoted)}").stdout == f"{HOSTILE_NAME}|/{HOSTILE_CGROUP}|"
    assert re.fullmatch(rf"tracectl {OWN_LIMIT[aftermath.backend]} --pin [\w.-]+", command_of(message))
