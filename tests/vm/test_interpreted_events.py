"""A user event that an interpreter writes has that interpreter's frames."""

import json
from collections import Counter

import pytest

from harness.daemon import BACKENDS
from harness.guest_daemon import GuestDaemon
from harness.workloads import SOURCES

pytestmark = pytest.mark.vm

SCRIPT = SOURCES / "emit_events.py"
TURNS = 20


def record(guest, tracectl, backend):
    with GuestDaemon(guest) as daemon:
        guest.run("[[ -e /sys/kernel/tracing/events ]] || mount -t tracefs tracefs /sys/kernel/tracing")
        daemon.launch(Backend=backend, UserEvents="order_done")
        guest.run(f"""
            cp {SCRIPT} /opt/
            /usr/bin/python3 -S /opt/emit_events.py {TURNS}
            tracectl status; rm -rf "$SHARE/store"; cp -r /var/lib/nettraced "$SHARE/store"
        """)
    lines = tracectl("events", guest.share / "store", "--name", "order_done", "--json").stdout.splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize("backend", BACKENDS)
def test_event_has_the_frames_of_its_own_write_or_is_not_whole(user_events_vm, tracectl, backend):
    events = record(user_events_vm, tracectl, backend)
    lines = SCRIPT.read_text().splitlines()
    found = Counter(
        (
            lines[event["fields"]["line"] - 2],
            "[truncated]" in event["stack"],
            *[frame.removeprefix("emit_events.py!") for frame in event["stack"] if ".py!" in frame][:3],
        )
        for event in events
    )

    assert found == {
        (f"def {name}() -> None:", *((False, "emit", name, "serve") if backend == "bpf" else (True,))): 2
        * TURNS
        for name in ("pay", "refund")
    }
