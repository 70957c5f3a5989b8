"""Packs what the test VM starts from: static busybox, kernel modules and the guest's few files."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import needs
from harness.commands import run

_GUEST = Path(__file__).parent / "guest"
AGENT = "/agent.sh"


@dataclass(frozen=True)
class Mount:
    """A folder of the host, which the guest sees at the same path."""

    tag: str
    path: Path
    writable: bool = False
    # The guest may change it, and the changes stay in the guest.
    overlaid: bool = False


def pack(
    tree: Path, modules: Sequence[Path], mounts: Sequence[Mount], files: Mapping[str, str], pid1: str
) -> bytes:
    """`files` gives the text of each path in the guest's root. `tree` is a scratch folder to be made."""
    for folder in ("bin", "modules", "overlay/etc"):
        (tree / folder).mkdir(parents=True)
    shutil.copy(needs.program("busybox"), tree / "bin")
    shutil.copy(_GUEST / "init.sh", tree / "init")
    shutil.copy(_GUEST / "agent.sh", f"{tree}/overlay{AGENT}")
    shutil.copy("/etc/ld.so.cache", tree / "overlay" / "etc")
    for position, module in enumerate(modules):
        shutil.copy(module, tree / "modules" / f"{position:02}-{module.name}")
    for path, text in files.items():
        file = Path(f"{tree}/overlay{path}")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    (tree / "mounts").write_text("".join(map(_mount_line, mounts)))
    (tree / "pid1").write_text(pid1)

    names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
    command = ("busybox", "cpio", "-o", "-H", "newc", "-R", "0:0")
    return run(*command, stdin=names.encode(), cwd=tree).stdout_bytes


def _mount_line(mount: Mount) -> str:
    options = "rw" if mount.writable else "ro,cache=loose"
    return f"{mount.tag} {options} {'overlaid' if mount.overlaid else 'plain'} {mount.path}\n"
