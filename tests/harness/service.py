"""The package, and the service that it installs in a guest."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from harness import dotnet, folded, needs
from harness.commands import run, wait_until
from harness.paths import BUILD, ROOT
from harness.systemd_vm import SystemdVm

AS_USER = "setpriv --reuid=1000 --regid=1000 --clear-groups"
AS_MEMBER = "setpriv --reuid=1001 --regid=1001 --groups=nettraced"
CONTAINER_ID = "c0ffee" + "0" * 58
# As Docker does it: a scope, a root and a /tmp of its own, other pids, and here a user who is not root.
_CONTAIN = f"""#!/bin/bash -e
exec systemd-run --quiet --scope --unit=docker-{CONTAINER_ID} unshare --mount --pid --fork bash -ec '
    mkdir -p /run/image; mount -t tmpfs -o mode=755 image /run/image; cd /run/image
    mkdir -p app dev proc usr sys old; mkdir -m 1777 tmp; cp -a /lib /lib64 .; cp /opt/shares app/inner
    for folder in dev usr sys; do mount --rbind /$folder $folder; done
    mkdir opt; mount --rbind /opt opt; mount -t proc proc proc
    pivot_root . old; umount --lazy old
    exec {AS_USER} "$@"' - "$@"
"""
_WAIT_S = 240


def build_package(folder: Path) -> Path:
    needs.program("dh")
    return Path(run(ROOT / "tools" / "package.sh", BUILD, folder, timeout_s=_WAIT_S).stdout.strip())


def next_version(package: Path, folder: Path) -> Path:
    """The same files as a later version."""
    tree, later = folder / "tree", folder / "later.deb"
    run("dpkg-deb", "--raw-extract", package, tree)
    control = tree / "DEBIAN" / "control"
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>.1", control.read_text()))
    run("dpkg-deb", "-Znone", "--root-owner-group", "--build", tree, later)
    shutil.rmtree(tree)
    return later


class Service:
    def __init__(self, vm: SystemdVm) -> None:
        self.vm = vm
        (vm.share / "contain").write_text(_CONTAIN)
        vm.run('install "$SHARE/contain" /opt/')

    def property(self, name: str, unit: str = "nettraced") -> str:
        return self.vm.run(f"systemctl show --value --property={name} {unit}").stdout.strip()

    def process(self, pid: int | str) -> dict[str, str]:
        lines = self.vm.run(f"cat /proc/{pid}/status").stdout.splitlines()
        return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}

    def status(self) -> Any:
        return self.vm.run("tracectl status --json").json()

    def export(self, selection: str = "") -> folded.Profile:
        """Asked for by a member of the group."""
        command = f"{AS_MEMBER} tracectl export --last 1h {selection} --format folded -o -"
        return folded.parse(self.vm.run(command).stdout)

    def refill_savings(self) -> None:
        """Gives the daemon the burst of a fresh one, by setting MaxCPU lower and then back to its default.

        One daemon serves many tests, on a slow CPU that is hardly ever idle.
        """
        drop_in = "/etc/nettraced/nettraced.conf.d/lower.conf"
        self.vm.run(f"echo MaxCPU=0.99% >{drop_in}; tracectl reload; rm {drop_in}; tracectl reload")

    def work(self, name: str, launcher: str = "") -> int:
        """Runs `shares` under a name that is new, and gives the nanoseconds that were recorded of it."""
        self.refill_savings()
        self.vm.run(f"cp /opt/shares /opt/{name}; echo 200 | {launcher} {name}")
        recorded_ns = self.recorded_ns(name)
        assert recorded_ns, f"{name} was not recorded with its names:\n{self.status()}"
        return recorded_ns

    def recorded_ns(self, name: str) -> int:
        return self.export(f"--comm {name}").inclusive_ns(f"{name}!read_request", f"{name}!parse_json")

    def journal(self, *matches: str) -> list[Any]:
        text = self.vm.run(f"journalctl --sync; journalctl --boot --output=json {' '.join(matches)}").stdout
        return [json.loads(line) for line in text.splitlines()]

    def await_oom_kill(self, name: str) -> Any:
        """The journal's entry for a service that is killed once."""
        matches = ("NETTRACED_EVENT=oom-kill", f"NETTRACED_CGROUP=/system.slice/{name}.service")
        wait_until(lambda: self.journal(*matches), f"the OOM kill of {name}", _WAIT_S)
        (entry,) = self.journal(*matches)
        return entry

    def await_new_process(self, old_pid: str, unit: str = "nettraced") -> None:
        def has_restarted() -> bool:
            shown = self.vm.run(f"sleep 1; systemctl show -p MainPID -p SubState {unit}").stdout.split()
            return "SubState=running" in shown and f"MainPID={old_pid}" not in shown

        wait_until(has_restarted, f"systemd to restart {unit}", _WAIT_S)


class ContainedSpinner:
    """The .NET workload in a container, for a `with` block."""

    def __init__(self, vm: SystemdVm) -> None:
        self._vm = vm
        shutil.copytree(dotnet.build("Spinner"), vm.share / "spinner")
        program = dotnet.runtime_for_any_user(vm.share / "spinner")
        if program.is_relative_to(vm.share):
            program = "/opt" / program.relative_to(vm.share)
        # `sleep` keeps both pipes open between scripts.
        started = vm.run(f"""
            cp -r "$SHARE/spinner" /opt/; chmod -R a+rX /opt/spinner
            mkfifo /run/spinner.{{in,out}}
            sleep infinity <>/run/spinner.in 3<>/run/spinner.out &>/dev/null &
            echo $!
            contain {program} /opt/spinner/Spinner.dll </run/spinner.in >/run/spinner.out &
            read -r -t {_WAIT_S} </run/spinner.out
            grep -vx $! /sys/fs/cgroup/system.slice/docker-{CONTAINER_ID}.scope/cgroup.procs
        """)
        self._holder, self.pid = map(int, started.stdout.split())

    def __enter__(self) -> "ContainedSpinner":
        return self

    def __exit__(self, *_: object) -> None:
        self._vm.run(f"kill -KILL {self._holder} {self.pid}; systemctl stop docker-{CONTAINER_ID}.scope || :")

    def ask(self, amount: int, task: str = "") -> None:
        line = f"{amount} {task}".strip()
        self._vm.run(f"echo {line} >/run/spinner.in; read -r -t {_WAIT_S} </run/spinner.out")
