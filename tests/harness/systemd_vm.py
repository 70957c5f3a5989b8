"""A guest whose PID 1 is systemd, and into which apt can install. The built programs are not on its PATH."""

import re
import shutil
from pathlib import Path

from harness import initramfs, needs
from harness.kernels import DEBIAN_KERNELS
from harness.vm import Vm

_AGENT_UNIT = f"""
[Unit]
DefaultDependencies=no
After=multi-user.target
[Service]
ExecStart={initramfs.AGENT}
OOMPolicy=continue
"""
# Slow under emulation, or after the console. An empty file masks a unit.
_MASKED = """
    dbus.service dbus.socket getty.target kmod-static-nodes.service systemd-ask-password-console.path
    systemd-binfmt.service systemd-firstboot.service systemd-logind.service systemd-modules-load.service
    systemd-random-seed.service systemd-sysusers.service systemd-tmpfiles-setup.service
    systemd-tmpfiles-setup-dev.service systemd-update-utmp.service systemd-update-utmp-runlevel.service
    systemd-udevd.service systemd-udev-trigger.service timers.target modprobe@.service systemd-sysctl.service
    systemd-journal-flush.service systemd-user-sessions.service dev-hugepages.mount dev-mqueue.mount
    sys-kernel-debug.mount proc-sys-fs-binfmt_misc.automount
""".split()  # noqa: SIM905 - a list would take a line for each
_QUIETEN = "grep -v 'files list file for package'"
_PREPARE_APT = """
mkdir -p /var/lib/dpkg/{info,updates} /var/{lib/apt/lists,cache/apt/archives}/partial /var/log/apt \
    /etc/apt/{apt.conf,preferences,sources.list}.d
echo 1 >/var/lib/dpkg/info/format
# A container image has this to keep services from starting.
rm -f /usr/sbin/policy-rc.d
"""


def _dpkg_status() -> str:
    """The host's libraries, whose files the guest sees under /usr, with only what satisfies a dependency."""
    entries = needs.path("/var/lib/dpkg/status", "dpkg").read_text().strip().split("\n\n")
    wanted = re.compile(r"^(?:Package|Status|Version|Architecture|Multi-Arch|Provides): .*\n", re.MULTILINE)
    return "".join(
        "".join(wanted.findall(entry)) + "Maintainer: -\nDescription: -\n\n"
        for entry in entries
        if re.match(r"Package: (lib|zlib|systemd\n)", entry) and " ok installed\n" in entry
    )


class SystemdVm(Vm):
    """On Debian's kernels it has a disk."""

    def __init__(self, kernel: str) -> None:
        files = {
            "/etc/machine-id": "6e6574747261636564746573747669aa\n",
            "/etc/os-release": Path("/etc/os-release").read_text(),
            "/etc/systemd/system/agent.service": _AGENT_UNIT,
            "/etc/systemd/system/multi-user.target.d/agent.conf": "[Unit]\nWants=agent.service\n",
            **{f"/etc/systemd/system/{unit}": "" for unit in _MASKED},
            "/var/lib/dpkg/status": _dpkg_status(),
        }
        systemd = needs.path("/lib/systemd/systemd", "systemd")
        super().__init__(kernel, files, str(systemd), own_usr=True, disk=kernel in DEBIAN_KERNELS)

    def install(self, package: Path) -> None:
        shutil.copy(package, self.share / "package.deb")
        self.run(f"{_PREPARE_APT}cd $SHARE; apt install --yes ./package.deb 2>&1 | {_QUIETEN}")

    def _search_path(self) -> str:
        return "/opt:/usr/sbin:/usr/bin"
