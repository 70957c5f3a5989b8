"""Keeps downloads, and what is built from them, outside the checkout."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from harness.paths import CACHE


def entry(name: str, fill: Callable[[Path], object]) -> Path:
    """The cache's folder of that name, filled on first use. The name must say which version it holds."""
    folder = CACHE / name
    complete = folder / ".complete"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            complete.touch()
    return folder


def digest(*files: Path) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:12]
