"""The kernels that the test VM boots."""

import lzma
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from harness import cache
from harness.commands import run

_DOWNLOAD_TIMEOUT_S = 900
# For tests to load and unload.
_SPARE_MODULES = ("brd", "loop")


@dataclass(frozen=True)
class BootFiles:
    image: Path
    # What the guest needs to mount the host's folders, in the order of loading.
    modules: tuple[Path, ...]


class Kernel(Protocol):
    def fetch(self) -> BootFiles: ...
    def spare_module(self, name: str) -> Path: ...


@dataclass(frozen=True)
class DebianKernel:
    """Unpacked from Debian's package, which is never installed."""

    package: str
    # Debian withdraws old kernels; this package then names the series' current one.
    series_package: str
    modules: tuple[str, ...]

    def fetch(self) -> BootFiles:
        folder = self._folder()
        return BootFiles(folder / "vmlinuz", tuple(folder / f"{name}.ko" for name in self.modules))

    def spare_module(self, name: str) -> Path:
        return self._folder() / f"{name}.ko"

    def _folder(self) -> Path:
        return cache.entry("+".join((self.package, *_SPARE_MODULES)), self._unpack)

    def _available_package(self) -> str:
        if run("apt-get", "download", "--print-uris", self.package, expect=None).returncode == 0:
            return self.package
        dependencies = run("apt-cache", "depends", self.series_package).stdout
        return str(re.findall(r"linux-image-\d\S+-amd64", dependencies)[-1])

    def _unpack(self, folder: Path) -> None:
        scratch = folder / "package"
        scratch.mkdir()
        run("apt-get", "download", self._available_package(), cwd=scratch, timeout_s=_DOWNLOAD_TIMEOUT_S)
        run("dpkg-deb", "--extract", *scratch.glob("*.deb"), scratch, timeout_s=_DOWNLOAD_TIMEOUT_S)
        next(scratch.glob("boot/vmlinuz-*")).rename(folder / "vmlinuz")
        for name in (*self.modules, *_SPARE_MODULES):
            module = next(scratch.rglob(f"{name}.ko*"))
            content = module.read_bytes()
            (folder / f"{name}.ko").write_bytes(
                lzma.decompress(content) if module.suffix == ".xz" else content
            )
        shutil.rmtree(scratch)


_VIRTIO = ("virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci")
_NINE_P = ("9pnet", "9pnet_virtio", "9p")

KERNELS: dict[str, Kernel] = {
    "6.1": DebianKernel(
        "linux-image-6.1.0-59-amd64", "linux-image-amd64", (*_VIRTIO, "netfs", "fscache", *_NINE_P)
    ),
    "6.12": DebianKernel("linux-image-6.12.122+deb12-amd64", "linux-image-6.12-amd64", ("netfs", *_NINE_P)),
}
