"""A QEMU guest, for what must not be done to the machine that runs the tests.

It has no network. It sees /usr, the checkout and the build folder read-only and `share` writable, each at
the host's own path. It is emulated, so tests in it assert behaviour and never speed.
"""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

from harness import initramfs, needs, sanitizers
from harness.commands import Result, run, wait_until
from harness.initramfs import Mount
from harness.kernels import DEBIAN_KERNELS, KERNELS
from harness.paths import BUILD, ROOT

_TIMEOUT_S = 300
_DISK_SIZE = "1G"
# A plain CPU, since copying bytes one by one and AVX are slow to emulate. The guest's clock counts a
# nanosecond for each instruction, so that the shipped limits of time mean there what they do on a real host.
_PROCESSORS = "-cpu Nehalem,+rdrand -smp 2,sockets=2 -icount shift=0"
_KERNEL_ARGUMENTS = "console=ttyS0 quiet panic=-1 tsc=reliable mitigations=off norandmaps"
# While one CPU is busy and the other patches the kernel for a perf event, QEMU 7.2 now and then runs stale
# code, and the guest panics on an int3. Our own kernel has no jump labels to patch.
_ONE_CPU_ONLINE = " maxcpus=1"
SECOND_CPU_SWITCH = "/sys/devices/system/cpu/cpu1/online"
_MACHINE = "-accel tcg -m 1024 -nic none -nodefaults -display none -no-reboot"
_ACCOUNTS = {
    "/etc/passwd": "root:x:0:0::/root:/bin/bash\nnobody:x:65534:65534::/:/usr/sbin/nologin\n",
    "/etc/group": "root:x:0:\nnogroup:x:65534:\n",
}


class Vm:
    """Runs inside a `with` block.

    `files` are added to the guest's root. Another `pid1`, such as systemd, must start initramfs.AGENT.
    `processors` are QEMU's options for them. With `own_usr`, the guest can install into its /usr. With
    `disk`, which takes one of Debian's kernels, its root outlasts a boot.
    """

    def __init__(
        self,
        kernel: str,
        files: Mapping[str, str] | None = None,
        pid1: str = initramfs.AGENT,
        processors: str = _PROCESSORS,
        *,
        own_usr: bool = False,
        disk: bool = False,
    ) -> None:
        self._boot_files = KERNELS[kernel].fetch()
        self._kernel_arguments = _KERNEL_ARGUMENTS + (_ONE_CPU_ONLINE if kernel in DEBIAN_KERNELS else "")
        self._qemu = needs.program("qemu-system-x86_64")
        self._folder = Path(tempfile.mkdtemp(prefix="nettraced-vm-"))
        self._console = self._folder / "console"
        self.share = self._folder / "share"
        self.share.mkdir()
        self._files = {**_ACCOUNTS, "/etc/environment": self._environment(), **(files or {})}
        self._pid1 = pid1
        self._processors = processors
        self._own_usr = own_usr
        self._disk = self._folder / "disk" if disk else None
        if self._disk:
            run(needs.program("mke2fs"), "-q", "-t", "ext4", self._disk, _DISK_SIZE)

    def __enter__(self) -> Self:
        self._arguments = self._command()
        try:
            self._boot()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()
        shutil.rmtree(self._folder)

    def cut_power(self) -> None:
        """Loses all that the guest has not written to its disk, and boots again."""
        self._process.kill()
        self._process.communicate()
        self._boot()

    def reboot(self, command: str) -> None:
        """`command` makes the guest shut down."""
        self._submit(command)
        wait_until(lambda: self._process.poll() is not None, "the guest to shut down", _TIMEOUT_S)
        self._process.communicate()
        self._boot()

    def run(self, script: str, expect: int | None = 0, timeout_s: float = _TIMEOUT_S) -> Result:
        """Runs a bash script as root, with -euo pipefail and the built programs on PATH."""
        job = self._submit(script)
        try:
            self._await(job / "status", timeout_s)
        except AssertionError as error:
            error.add_note("".join(log.read_text(errors="replace") for log in sorted(job.glob("std*"))))
            raise

        stderr = (job / "stderr").read_text(errors="replace")
        result = Result(int((job / "status").read_text()), (job / "stdout").read_bytes(), stderr)
        sanitizers.assert_no_report(stderr)
        assert expect in (None, result.returncode), f"{script}\nexited with {result.returncode}:\n{stderr}"
        return result

    def _boot(self) -> None:
        (self.share / "booted").unlink(missing_ok=True)
        with self._console.open("wb") as console:
            self._process = subprocess.Popen(
                self._arguments, stdin=subprocess.PIPE, stdout=console, stderr=console
            )
        self._await(self.share / "booted", _TIMEOUT_S)

    def _submit(self, script: str) -> Path:
        job = Path(tempfile.mkdtemp(dir=self.share))
        (job / "script").write_text(script)
        assert self._process.stdin is not None
        # A serial console loses input when it is reset, as systemd does.
        for _ in range(_TIMEOUT_S):
            os.write(self._process.stdin.fileno(), f"{job}\n".encode())
            with suppress(AssertionError):
                self._await(job / "stdout", 1)
            if (job / "stdout").exists() or self._process.poll() is not None:
                break
        return job

    def _search_path(self) -> str:
        return f"{BUILD}:/opt:/usr/sbin:/usr/bin"

    def _environment(self) -> str:
        variables = {"PATH": self._search_path(), "HOME": "/root", "SHARE": str(self.share)}
        return "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items())

    def _command(self) -> list[str]:
        # A folder comes after the one that holds it.
        read_only = sorted(
            path for path in (Path("/usr"), Path("/etc/alternatives"), ROOT, BUILD) if path.exists()
        )
        mounts = [
            Mount(f"host{index}", path, overlaid=self._own_usr and path == Path("/usr"))
            for index, path in enumerate(read_only)
        ]
        mounts.append(Mount("share", self.share, writable=True))

        initrd = self._folder / "initrd"
        modules = self._boot_files.modules
        if self._own_usr or self._disk:
            modules += self._boot_files.storage_modules
        initrd.write_bytes(initramfs.pack(self._folder / "tree", modules, mounts, self._files, self._pid1))

        command = [self._qemu, *_MACHINE.split(), "-serial", "stdio", "-append", self._kernel_arguments]
        command += self._processors.split()
        command += ["-kernel", str(self._boot_files.image), "-initrd", str(initrd)]
        if self._disk:
            command += ["-drive", f"file={self._disk},format=raw,if=virtio,cache=unsafe"]
        for mount in mounts:
            options = f"security_model=none,multidevs=remap,readonly={'off' if mount.writable else 'on'}"
            command += ["-virtfs", f"local,path={mount.path},mount_tag={mount.tag},{options}"]
        return command

    def _await(self, file: Path, timeout_s: float) -> None:
        wait_until(lambda: file.exists() or self._process.poll() is not None, "the guest", timeout_s)
        assert file.exists(), f"the guest stopped:\n{self._console.read_text(errors='replace')}"
