"""The kernels that the test VM boots."""

import lzma
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from harness import cache, debian
from harness.commands import run

# In CI it gets only the CPU time that the tests leave.
_BUILD_TIMEOUT_S = 7200
_CONFIG = Path(__file__).parent / "guest" / "kernel.config"
# For tests to load and unload.
VHOST_MODULES = ("tun", "tap", "vhost_iotlb", "vhost", "vhost_net")
_SPARE_MODULES = ("brd", "fuse", "loop", *VHOST_MODULES)
# For a guest that has a disk, and packages to install over the host's /usr.
_STORAGE_MODULES = ("virtio_blk", "crc16", "crc32c_generic", "mbcache", "jbd2", "ext4", "overlay")


@dataclass(frozen=True)
class BootFiles:
    image: Path
    # What the guest needs to mount the host's folders, in the order of loading.
    modules: tuple[Path, ...]
    storage_modules: tuple[Path, ...] = ()


class Kernel(Protocol):
    def fetch(self) -> BootFiles: ...


@dataclass(frozen=True)
class DebianKernel:
    """Unpacked from Debian's package, which is never installed."""

    package: str
    # Debian withdraws old kernels; this package then names the series' current one.
    series_package: str
    modules: tuple[str, ...]

    def fetch(self) -> BootFiles:
        modules, storage = (
            tuple(map(self.spare_module, names)) for names in (self.modules, _STORAGE_MODULES)
        )
        return BootFiles(self._folder() / "vmlinuz", modules, storage)

    def spare_module(self, name: str) -> Path:
        return self._folder() / f"{name}.ko"

    def _folder(self) -> Path:
        return cache.entry("+".join((self.package, *_SPARE_MODULES, *_STORAGE_MODULES)), self._unpack)

    def _available_package(self) -> str:
        if run("apt-get", "download", "--print-uris", self.package, expect=None).returncode == 0:
            return self.package
        dependencies = run("apt-cache", "depends", self.series_package).stdout
        return str(re.findall(r"linux-image-\d\S+-amd64", dependencies)[-1])

    def _unpack(self, folder: Path) -> None:
        scratch = debian.extract(self._available_package(), folder / "package")
        next(scratch.glob("boot/vmlinuz-*")).rename(folder / "vmlinuz")
        for name in (*self.modules, *_SPARE_MODULES, *_STORAGE_MODULES):
            module = next(scratch.rglob(f"{name}.ko*"), None)
            if module is None and name in _SPARE_MODULES:
                continue  # It is built into this kernel.
            assert module, f"{self.package} has no module {name}"
            content = module.read_bytes()
            (folder / f"{name}.ko").write_bytes(
                lzma.decompress(content) if module.suffix == ".xz" else content
            )
        shutil.rmtree(scratch)


@dataclass(frozen=True)
class OwnKernel:
    """Built from Debian's source with guest/kernel.config: no kernel of Debian 12 has user_events."""

    source_package: str

    def fetch(self) -> BootFiles:
        folder = cache.entry(f"{self.source_package}-{cache.digest(_CONFIG)}", self._build)
        return BootFiles(folder / "vmlinuz", ())

    def _build(self, folder: Path) -> None:
        scratch = debian.extract(self.source_package, folder / "package")
        archive = scratch / "usr" / "src" / f"{self.source_package}.tar.xz"
        run("tar", "--extract", "--file", archive, cwd=scratch, timeout_s=_BUILD_TIMEOUT_S)
        tree = scratch / self.source_package
        # At the lowest priority, since other tests may run meanwhile.
        make = ("nice", "-n", "19", "make", f"-j{os.cpu_count()}")
        run(*make, "tinyconfig", cwd=tree, timeout_s=_BUILD_TIMEOUT_S)
        run("scripts/kconfig/merge_config.sh", ".config", _CONFIG, cwd=tree, timeout_s=_BUILD_TIMEOUT_S)
        run(*make, "bzImage", cwd=tree, timeout_s=_BUILD_TIMEOUT_S)
        (tree / "arch" / "x86" / "boot" / "bzImage").rename(folder / "vmlinuz")
        shutil.rmtree(scratch)


_VIRTIO = ("virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev", "virtio_pci")
_NINE_P = ("9pnet", "9pnet_virtio", "9p")

DEBIAN_KERNELS = {
    "6.1": DebianKernel(
        "linux-image-6.1.0-59-amd64", "linux-image-amd64", (*_VIRTIO, "netfs", "fscache", *_NINE_P)
    ),
    "6.12": DebianKernel("linux-image-6.12.122+deb12-amd64", "linux-image-6.12-amd64", ("netfs", *_NINE_P)),
}
KERNELS: dict[str, Kernel] = {**DEBIAN_KERNELS, "own": OwnKernel("linux-source-6.12")}

if __name__ == "__main__":
    for kernel_name, kernel in KERNELS.items():
        print(f"{kernel_name}: {kernel.fetch().image}")
