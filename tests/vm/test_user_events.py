"""User events, on a kernel that has them, come back with their values, threads and stacks."""

import json
import random
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from harness import emitter, traceevent
from harness.commands import run
from harness.daemon import BACKENDS
from harness.emitter import EVENT_HEADER, MULTI_FORMAT, Emitter
from harness.guest_daemon import GuestDaemon
from harness.paths import ROOT
from harness.vm import Vm

pytestmark = pytest.mark.vm

NUMBERED = (
    "register 0 numbered u32 number; s8 s8; u8 u8; short s16; unsigned short u16; int s32; s64 s64; u64 u64; "
    "char[12] label; unsigned char[3] bytes; struct pair pair 2; __data_loc char[] data_text; "
    "__rel_loc char[] rel_text; __data_loc u16[] data_numbers; __rel_loc s32[] rel_numbers"
)
# The worst case for the rings. It also keeps the order when a busy host leaves the guest a coarse clock.
ONE_CPU = "taskset 1"
DAEMON = '"$(</tmp/nettraced.pid)"'
# Fewer events than this always find room for their whole stacks.
WHOLE_STACKS = 200
CONTAINER = """
cat >/opt/contain <<'END'
#!/bin/bash -e
mkdir -p /sys/fs/cgroup/system.slice/shop.service /tmp/image/{app,usr,sys/kernel/tracing}
echo $$ >/sys/fs/cgroup/system.slice/shop.service/cgroup.procs
exec unshare --mount --pid --fork bash -ec '
    mount -t tmpfs app /tmp/image/app
    cp /opt/emitter /tmp/image/app/
    cp -a /lib /lib64 /tmp/image/
    mount --rbind /usr /tmp/image/usr
    mount --bind /sys/kernel/tracing /tmp/image/sys/kernel/tracing
    exec chroot /tmp/image /app/emitter'
END
chmod +x /opt/contain
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
"""


def numbered(n: int) -> dict[str, Any]:
    return {
        "number": n,
        "s8": -(n % 128),
        "u8": n % 256,
        "s16": -n,
        "u16": 65535 - n,
        "s32": -100000 * n,
        "s64": -(2**63) + n,
        "u64": 2**64 - 1 - n,
        "label": f"n{n}",
        "bytes": [0, 255, n % 256],
        "pair": [n % 256, 7],
        "data_text": f"data {n}",
        "rel_text": f"größe {n} 😀",
        "data_numbers": [n, 65535],
        "rel_numbers": [-1, n, 2][: n % 4],
    }


@pytest.fixture(scope="module")
def guest(user_events_vm: Vm) -> Vm:
    emitter.install(user_events_vm)
    return user_events_vm


@pytest.fixture
def recorder(guest: Vm) -> Iterator[GuestDaemon]:
    with GuestDaemon(guest) as daemon:
        yield daemon


@pytest.fixture
def new_emitter(guest: Vm, recorder: GuestDaemon) -> Iterator[Callable[..., Emitter]]:
    with ExitStack() as stack:
        yield lambda launcher="": stack.enter_context(Emitter(guest, launcher))


@pytest.fixture
def recorded(guest: Vm, tracectl: Any) -> Callable[[], list[Any]]:
    """All user events so far. The store is read outside the guest, which is much quicker."""

    def read() -> list[Any]:
        guest.run('tracectl status; rm -rf "$SHARE/store"; cp -r /var/lib/nettraced "$SHARE/store"')
        lines = tracectl("events", guest.share / "store", "--json").stdout.splitlines()
        events = map(json.loads, lines)
        return [event for event in events if not event["provider"].startswith(("Universal.", "Nettraced"))]

    return read


def by_traceevent(guest: Vm, folder: Path) -> list[Any]:
    """The user events in the store's own chunks. It stops the recording, which ends the last one."""
    guest.run('tracectl stop; rm -rf "$SHARE/store"; cp -r /var/lib/nettraced "$SHARE/store"')
    run("zstd", "-d", "--output-dir-flat", folder, *guest.share.glob("store/*.nettrace.zst"))
    events = traceevent.events("with-stacks", 20_000, *sorted(folder.glob("*.nettrace")))
    return [event for event in events if event["provider"] != "Nettraced"]


def while_daemon_is_stopped(guest: Vm, script: str) -> str:
    return guest.run(f"kill -STOP {DAEMON}; trap 'kill -CONT {DAEMON}' EXIT\n{script}").stdout


def until_removed(name: str) -> str:
    return f"while [[ -e /sys/kernel/tracing/events/user_events/{name}/id ]]; do sleep 0.05; done"


def assert_stack(event: Any, expected: list[str], must_be_whole: bool) -> None:
    """It is whole, or says that it is not, and has the emitting function and no wrong frame."""
    own = [frame.partition("!")[2] for frame in event["stack"] if frame.startswith("emitter!")]
    is_cut = any("truncated" in frame for frame in event["stack"])
    assert not (is_cut and must_be_whole)
    assert own == (expected[: max(len(own), 1)] if is_cut else expected)


def assert_numbered(events: list[Any], count: int, tids: list[int]) -> None:
    assert [event["fields"]["number"] for event in events] == list(range(count))
    for n, event in enumerate(events):
        callers = ["write_numbered", "main", "_start"] if n < count // 2 else ["second_half"]
        assert event["fields"] == numbered(n)
        assert (event["pid"], event["tid"]) == (tids[0], tids[n >= count // 2])
        assert_stack(event, ["emit_odd" if n % 2 else "emit_even", "emit_range", *callers], n < WHOLE_STACKS)


def test_unread_burst_of_ten_thousand_events_of_every_field_kind_comes_back_from_both_readers(
    guest, recorder, new_emitter, recorded, tracectl, tmp_path
):
    recorder.launch(Autostart="no")
    program = new_emitter(ONE_CPU)
    assert program.ask(NUMBERED, "state") == "0"
    guest.run(f"tracectl start --pid {program.pid} --user-event 'numb*'")
    assert program.ask("state") == "1"
    tids = [int(tid) for tid in while_daemon_is_stopped(guest, program.script("numbered 10000")).split()]

    assert_numbered(recorded(), 10_000, tids)
    summed = tracectl.json("report", guest.share / "store", "--event=numbered", "--weight=number")
    assert {row["name"]: (row["samples"], row["value"]) for row in summed["sites"]["rows"]} == {
        "emitter!emit_even": (5000, sum(range(0, 10_000, 2))),
        "emitter!emit_odd": (5000, sum(range(1, 10_000, 2))),
    }
    tracectl("convert", guest.share / "store", "-o", tmp_path / "all.nettrace")
    theirs = traceevent.events("with-stacks", 20_000, tmp_path / "all.nettrace")
    assert_numbered([event for event in theirs if event["name"] == "numbered"], 10_000, tids)

    guest.run("tracectl stop")
    assert program.ask("state") == "0"


def test_events_that_differ_only_deep_in_the_stack_never_get_each_others(
    guest, recorder, new_emitter, recorded
):
    recorder.launch(Autostart="no", Backend="perf")
    program = new_emitter(ONE_CPU)
    program.ask("register 0 twin u8 n")
    guest.run(f"tracectl start --pid {program.pid} --user-event twin")
    while_daemon_is_stopped(guest, program.script("first_twin 300 07", "second_twin 50 07"))
    recorder.status()
    program.ask("second_twin 50 07")

    events = recorded()
    assert len(events) == 400
    assert any("truncated" in frame for frame in events[300]["stack"])
    for n, event in enumerate(events):
        twin = "first_twin" if n < 300 else "second_twin"
        expected = ["write_bytes", "descend", "descend", twin, "main", "_start"]
        assert_stack(event, expected, n < WHOLE_STACKS or n >= 350)


def test_redeployed_program_can_change_its_fields_and_those_that_remain_lose_nothing(
    guest, recorder, new_emitter, recorded
):
    recorder.launch(UserEvents="deploy_*", Backend="perf")
    staying, quiet, new = new_emitter(), new_emitter(), new_emitter()
    with Emitter(guest) as old:
        shared = "register 0 deploy_shared u32 n"
        staying.ask(shared, "enabled")
        old.ask(shared, "register 0 deploy_changed u8 a", "enabled")
        quiet.ask("register 0 deploy_quiet u8 q", "enabled")
        guest.run(f"""
            tracectl status
            {old.script("write 1 01")}
            {staying.send("pulse 0 /tmp/redeployed")}
            until tracectl events --name deploy_shared 2>/dev/null | grep -c .; do :; done
        """)
    guest.run(f"""
        {until_removed("deploy_changed")}
        {new.script("register 0 deploy_changed u8 a; u8 b", "enabled")}
        until tracectl events --name deploy_changed --json | grep '"b"'; do
            {new.script("write 1 0203")}
        done
        until tracectl events --name deploy_quiet 2>/dev/null | grep .; do
            {quiet.script("write 1 04")}
        done
    """)
    pulses = int(guest.run(f"touch /tmp/redeployed; {staying.receive()}").stdout)

    events = recorded()
    changed = [(event["pid"], event["fields"]) for event in events if event["name"] == "deploy_changed"]
    assert (changed[0], changed[-1]) == ((old.pid, {"a": 1}), (new.pid, {"a": 2, "b": 3}))
    assert [event["fields"]["n"] for event in events if event["pid"] == staying.pid] == list(range(pulses))


@pytest.mark.parametrize("backend_name", BACKENDS)
def test_pid_scope_takes_a_later_childs_later_event_and_no_strangers(
    guest, recorder, new_emitter, recorded, backend_name
):
    recorder.launch(Autostart="no", Backend=backend_name)
    program, stranger = new_emitter(ONE_CPU), new_emitter()
    started = guest.run(f"tracectl start --pid {program.pid} --user-event numbered --json")
    assert "no user event with such a name" in started.json()["note"]

    program.ask("fork", "fork", NUMBERED, "enabled")
    status = recorder.status()
    assert status["note"] is None
    assert {loss["reason"]: loss["otherRecords"] for loss in status["losses"]}["not-enabled"] >= 1
    tids = [int(tid) for tid in program.ask("numbered 100").split()]
    stranger.ask(NUMBERED, "numbered 100")
    assert tids[0] != program.pid
    assert_numbered(recorded(), 100, tids)


def test_equal_events_from_a_thread_that_changes_its_cpu_are_all_kept(guest, recorder, new_emitter, recorded):
    recorder.launch(Autostart="no")
    program = new_emitter(ONE_CPU)
    program.ask("register 0 beat u32 number")
    guest.run(f"tracectl start --pid {program.pid} --user-event beat")

    masks = [1, 2, 1, 2]
    write = program.script("write 1 07000000")
    guest.run("\n".join(f"taskset -p {mask} {program.pid}\n{write}" for mask in masks))
    assert [event["fields"] for event in recorded()] == [{"number": 7}] * len(masks)


def test_container_that_starts_later_is_recorded_once_under_the_hosts_ids(
    guest, recorder, new_emitter, recorded
):
    recorder.launch(Autostart="no", Backend="perf")
    guest.run(f"{CONTAINER}\ntracectl start --unit shop --user-event numbered")
    program = new_emitter(f"{ONE_CPU} contain")
    program.ask(NUMBERED, "enabled")
    new_emitter().ask(NUMBERED, "numbered 100")
    members = guest.run("tracectl status >&2; cat /sys/fs/cgroup/system.slice/shop.service/cgroup.procs")
    (pid,) = {int(member) for member in members.stdout.split()} - {program.pid}
    assert program.ask("numbered 100").split()[0] == "1"

    # A scope that takes it twice over.
    guest.run(f"tracectl start --replace --cgroup /system.slice --pid {pid}")
    program.ask("numbered 100")

    events = recorded()
    for batch in events[:100], events[100:]:
        assert batch[-1]["tid"] > pid
        assert_numbered(batch, 100, [pid, batch[-1]["tid"]])


def test_formats_of_one_name_event_headers_and_nonsense_are_each_kept(
    guest, recorder, new_emitter, recorded, tmp_path
):
    order, values = emitter.every_header_field()
    other_order = emitter.event_header("Order", [(b"n\0\x02", b"\5")], event_id=12)
    writes = [
        (f"{MULTI_FORMAT} job u8 a", [b"\1"]),
        (f"{MULTI_FORMAT} job u16 b; char[2] c", [b"\2\0xy"]),
        ("0 job s8 d", [b"\xff"]),
        ("0 job_without_fields", [b""]),
        (f"0 Shop_L4K1f {EVENT_HEADER}", [order, other_order, order[:40]]),
        ('0 job_odd u32 a"(', [b"\1\2\3\4"]),
    ]
    recorder.launch(Autostart="no", Backend="perf")
    program = new_emitter()
    guest.run(f"tracectl start --pid {program.pid} --user-event 'job*' --user-event Shop")
    registrations = [f"register {definition}" for definition, _ in writes]
    program.ask("register 0 unwanted u32 id; __rel_loc char[] path", *registrations, "enabled")
    listed = guest.run("tracectl events --list").stdout.splitlines()
    for definition, payloads in writes:
        program.ask(f"register {definition}", *(f"write 1 {payload.hex()}" for payload in payloads))

    expected = [
        ("user_events", "job", {"a": 1}),
        ("user_events", "job", {"b": 2, "c": "xy"}),
        ("user_events", "job", {"d": -1}),
        ("user_events", "job_without_fields", {}),
        ("Shop", "Order", values),
        ("Shop", "Order", {"n": 5}),
        ("user_events", "Shop_L4K1f", {"undecoded": [*order[:40], 0, 0, 0, 0]}),
        ("user_events", "job_odd", {"undecoded": [1, 2, 3, 4]}),
    ]
    for events in recorded(), by_traceevent(guest, tmp_path):
        assert [(event["provider"], event["name"], event["fields"]) for event in events] == expected
    assert sorted(listed) == [
        "  unwanted  u32 id; __rel_loc char[] path",
        "* Shop_L4K1f  EventHeader events of Shop",
        "* job  s8 d",
        "* job  u16 b; char[2] c",
        "* job  u8 a",
        "* job_odd  (its format cannot be read)",
        "* job_without_fields  ",
    ]


def test_flood_is_counted_to_the_last_event_and_spares_samples_and_a_deep_event(
    guest, recorder, new_emitter, recorded
):
    recorder.launch(Autostart="no", MaxEventUse="64K")
    # The daemon gets the CPU whenever it wants it, so that it reads enough to see a flood.
    guest.run(f"taskset -ap 1 {DAEMON}")
    flooder, other = new_emitter(f"{ONE_CPU} chrt --idle 0"), new_emitter()
    flooder.ask("register 0 flood unsigned char[1000] noise")
    other.ask("register 0 calm u32 n")
    guest.run(f"tracectl start --pid {flooder.pid} --pid {other.pid} --user-event flood --user-event calm")
    other.ask("deep 1 07000000")
    # Once stored, these have used up the source's bytes, so the rest is a flood however slow the guest is.
    flooder.ask(*(f"write 1 {random.Random(n).randbytes(1000).hex()}" for n in range(40)))
    recorder.status()
    flood_ns = int(flooder.ask(f"write 10000 {bytes(8000).hex()}"))

    calm, *flood = recorded()
    losses = {loss["reason"]: loss for loss in recorder.status()["losses"]}
    assert len(flood) + sum(loss["otherRecords"] for loss in losses.values()) == 10_040
    assert losses["flood"]["otherRecords"] > 0
    assert not any(loss["samples"] for loss in losses.values())
    assert recorder.export().inclusive_ns("emitter!write_bytes") > flood_ns / 2
    assert calm["stack"].count("emitter!descend") == 20
    assert calm["stack"][-1] == "emitter!_start"


def test_example_emits_as_a_user_who_is_let_in_as_the_manual_says(guest, recorder, recorded):
    run("gcc", "-O2", "-o", guest.share / "request-events", ROOT / "examples" / "request-events.c")
    recorder.launch(UserEvents="request_done", Backend="perf")
    as_nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups"
    refused = guest.run(f'cp "$SHARE/request-events" /opt/; {as_nobody} request-events 1', expect=1)
    assert "Permission denied" in refused.stderr
    guest.run(f"""
        chgrp nogroup /sys/kernel/tracing/user_events_data
        chmod o+x /sys/kernel/tracing
        chmod g+w /sys/kernel/tracing/user_events_data
        {as_nobody} request-events &
        until tracectl events --name request_done 2>/dev/null | grep /search; do kill -0 $!; done
        kill $!
    """)

    assert "Permission denied" in guest.run(f"{as_nobody} cat /sys/kernel/tracing/trace", expect=1).stderr

    slow = next(event for event in recorded() if event["fields"]["path"] == "/search")
    assert slow["fields"]["id"] % 10 == 9
    assert slow["fields"]["duration_us"] >= 300_000
    assert "request-events!serve" in slow["stack"]


@pytest.mark.any_kernel
def test_kernel_that_cannot_says_why_and_recording_goes_on(vm, guest_daemon, cleanup):
    start = "tracectl start --user-event other --frequency 50"
    guest_daemon.launch(UserEvents="job", Frequency=101, Backend="perf")
    assert "mount -t tracefs" in vm.run(start, expect=1).stderr

    vm.run("mount -t tracefs tracefs /sys/kernel/tracing")
    cleanup.callback(vm.run, "umount /sys/kernel/tracing")
    assert "CONFIG_USER_EVENTS" in vm.run(start, expect=1).stderr
    assert "CONFIG_USER_EVENTS" in vm.run("tracectl events --list", expect=1).stderr

    status = guest_daemon.status()
    assert (status["recording"], status["frequency"]) == (True, 101)
    assert "mount -t tracefs" in status["note"]
