"""Records a small store in the VM, and keeps it with what TraceEvent and the workloads say it holds."""

import json
import re
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from harness import dotnet, emitter, traceevent, waiter, workloads
from harness.commands import run, wait_until
from harness.emitter import Emitter
from harness.guest_daemon import GuestDaemon
from harness.paths import CACHE, ROOT
from harness.vm import Vm
from released.stores import FOLDER, SINCE, UNTIL

_HOST = "shop-1"
# Low rates keep the store small.
_FREQUENCY_HZ, _BOOST_HZ = 10, 100
_SETTINGS = {
    "Frequency": str(_FREQUENCY_HZ),
    "OffCpu": "yes",
    "UserEvents": "order",
    "Dotnet": "gc jit exceptions Troubles-Shop:0x1:4",
    "Units": "shop.service",
}
_COLLECTIONS, _EXCEPTIONS, _ORDERS, _FLOOD = 3, 4, 5, 2500
# So few of them overflow a ring.
_FLOOD_EVENT_BYTES = 4000
_END_MARK = bytes(4)

_PREPARE = f"""
hostname {_HOST}
cp -r "$SHARE"/{{shares,waiter,troubles}} /opt/
cp /opt/shares /opt/boosted
mkdir -p /sys/fs/cgroup/system.slice/shop.service
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
cat >/opt/in-shop <<'END'
#!/bin/bash
echo $$ >/sys/fs/cgroup/system.slice/shop.service/cgroup.procs
exec "$@"
END
chmod +x /opt/in-shop
"""
_WHILE_FROZEN = 'kill -STOP "$(</tmp/nettraced.pid)"\n{}\nkill -CONT "$(</tmp/nettraced.pid)"'
# The store as a crash leaves it, but with the settings of a `stop`, so that opening it records nothing.
_COPY_STORE = f"""
{_WHILE_FROZEN.format('cp -r /var/lib/nettraced "$SHARE/store"')}
tracectl stop
cp /var/lib/nettraced/started.conf "$SHARE/store/"
chmod -R a+rX "$SHARE/store"
"""


class _Program:
    """A workload in the guest's shop.service."""

    def __init__(self, vm: Vm, name: str, command: str) -> None:
        self._vm, self._pipes = vm, f"/tmp/{name}"
        started = vm.run(f"""
            mkfifo {self._pipes}.{{in,out}}
            in-shop {command} <>{self._pipes}.in 1<>{self._pipes}.out &
            echo $!
            read -r <{self._pipes}.out
        """)
        self.pid = int(started.stdout)

    def ask(self, line: object) -> None:
        self._vm.run(f"echo {line} >{self._pipes}.in; read -r <{self._pipes}.out")


def _record(vm: Vm, daemon: GuestDaemon) -> int:
    """Leaves the store in the share. Gives the pid that was sampled faster than the others."""
    shares, boosted = _Program(vm, "shares", "shares"), _Program(vm, "boosted", "boosted")
    waits = _Program(vm, "waiter", "waiter thirds")
    troubles = _Program(vm, "troubles", "taskset 1 dotnet /opt/troubles/Troubles.dll /tmp/account.json")
    orders = Emitter(vm, "in-shop taskset 1")
    orders.ask("register 0 order u32 number; char[4] item")

    def is_ready() -> bool:
        troubles.ask("0 emit")
        names = vm.run("tracectl report -n0 --inclusive --time wall", expect=None).stdout
        return "Troubles.Program::Main" in names and vm.run("cat /tmp/account.json").json()["isHeard"]

    daemon.launch(Autostart="no", ChunkSec=600, MaxCPU="100%")
    vm.run(
        f"tracectl start --frequency {_FREQUENCY_HZ} --off-cpu --unit shop.service --user-event order "
        f"--dotnet {_SETTINGS['Dotnet'].replace(' ', ',')}"
    )
    wait_until(is_ready, "the .NET program's session and names")
    # The step closes the chunk of the warm-up, which is left out. Open waits reach back before it.
    vm.run(f"date -s '{SINCE} + 30 minutes'; tracectl status")
    for task in (f"{_COLLECTIONS} collect", f"{_EXCEPTIONS} throw", f"{_ORDERS} emit"):
        troubles.ask(task)
    orders.ask("enabled", f"write {_ORDERS} {(bytes([7, 0, 0, 0]) + b'teas').hex()}")
    shares.ask(3000)
    waits.ask(1000)
    vm.run(f"tracectl pin --name outage --since {SINCE} --until {UNTIL} --comm shares")

    # A boost gives samples of two weights, and a burst that the rings cannot hold a loss.
    daemon.terminate()
    vm.run(f"kill {troubles.pid}; find /var/lib/nettraced -name '*.zst' ! -name '{SINCE[:4]}*' -delete")
    daemon.launch(ChunkSec=600)
    vm.run(f"tracectl start --pid {boosted.pid} --frequency {_BOOST_HZ} --duration 1h")
    boosted.ask(500)
    shares.ask(500)
    orders.ask("enabled")
    vm.run(_WHILE_FROZEN.format(orders.script(f"write {_FLOOD} {bytes(_FLOOD_EVENT_BYTES).hex()}")))
    vm.run("tracectl report")

    daemon.terminate()
    daemon.launch(ChunkSec=600)
    shares.ask(1000)
    vm.run("tracectl report")
    vm.run(_COPY_STORE)
    return boosted.pid


def _unpack(store: Path, folder: Path) -> list[Path]:
    for chunk in store.glob("*.nettrace.zst*"):
        is_open = chunk.suffix == ".open"
        content = run("zstd", "-dc", stdin=chunk.read_bytes(), expect=1 if is_open else 0).stdout_bytes
        (folder / f"{chunk.name}.nettrace").write_bytes(content + _END_MARK if is_open else content)
    return sorted(folder.iterdir())


def _describe(traces: list[Path], boosted_pid: int) -> dict[str, Any]:
    """Nanoseconds by process and its own native frames, and the count of each kind of event."""
    stacks: dict[str, Counter[str]] = {"cpu": Counter(), "cswitch": Counter()}
    samples = 0
    for name, sample, value in traceevent.universal_events(*traces):
        own_frames = [frame for frame in sample.stack if frame.startswith(f"{sample.process}!")]
        period_ns = 10**9 // (_BOOST_HZ if sample.pid == boosted_pid else _FREQUENCY_HZ)
        stacks[name][";".join([sample.process, *own_frames])] += value * (period_ns if name == "cpu" else 1)
        samples += value if name == "cpu" else 0

    events = traceevent.events("with-stacks", _FLOOD + _ORDERS, *traces)
    kinds = Counter(f"{event['provider']}/{event['id']}" for event in events)
    return {
        "host": _HOST,
        "settings": {"Autostart": "no", **_SETTINGS},
        "pin": {"name": "outage", "since": SINCE, "until": UNTIL, "selection": {"comms": ["shares"]}},
        "induced_collections": _COLLECTIONS,
        "exceptions": _EXCEPTIONS,
        "orders": _ORDERS,
        "flood": _FLOOD,
        "samples": samples,
        "cpu_ns": stacks["cpu"],
        "blocked_ns": stacks["cswitch"],
        "events": {kind: count for kind, count in kinds.items() if not kind.startswith("Nettraced/")},
    }


def main() -> int:
    with Vm("own") as vm, GuestDaemon(vm) as daemon, tempfile.TemporaryDirectory() as scratch:
        emitter.install(vm)
        workloads.compile_to(vm.share, "shares", sanitize=False)
        workloads.compile_to(vm.share, "waiter", flags=waiter.NO_FRAME_POINTERS, sanitize=False)
        shutil.copytree(dotnet.build("Troubles"), vm.share / "troubles")
        vm.run(_PREPARE)
        boosted_pid = _record(vm, daemon)

        traces = _unpack(vm.share / "store", Path(scratch))
        content = b"".join(trace.read_bytes() for trace in traces)
        for path in (ROOT, CACHE, vm.share):
            assert bytes(path) not in content, f"the store tells of {path}"
        version = re.search(rb"nettraced\.format.(\d+)", content, re.DOTALL)
        assert version is not None
        folder = FOLDER / f"format-{int(version[1])}"
        if folder.exists():
            sys.exit(f"{folder} is there already, and a released store is never replaced.")

        expected = _describe(traces, boosted_pid)
        shutil.copytree(vm.share / "store", folder / "store")
        (folder / "expected.json").write_text(json.dumps(expected, indent=2, sort_keys=True) + "\n")
    print(f"Wrote {folder}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
