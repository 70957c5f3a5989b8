"""Cgroups of a test's own, named as systemd and container runtimes name theirs."""

import secrets
from pathlib import Path

import pytest

from harness.commands import Argument

ROOTS = (Path("/sys/fs/cgroup"), Path("/sys/fs/cgroup/unified"))


class Cgroups:
    """A slice that is removed, with all in it, at the end of a `with` block."""

    def __init__(self) -> None:
        roots = [root for root in ROOTS if (root / "cgroup.controllers").exists()]
        if not roots:
            pytest.skip("cgroup v2 is not mounted")
        self._root = roots[0]
        self.slice = f"/{self.unique('nettraced_test')}.slice"

    def __enter__(self) -> "Cgroups":
        self.folder_of(self.slice).mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        self.remove(self.slice)

    @staticmethod
    def unique(name: str) -> str:
        """No pattern of a test may match anything else on the machine."""
        return f"{name}_{secrets.token_hex(6)}"

    def make(self, name: str) -> str:
        """Returns the path as /proc shows it."""
        path = f"{self.slice}/{name}"
        self.folder_of(path).mkdir(parents=True)
        return path

    def remove(self, path: str) -> None:
        top = self.folder_of(path)
        for folder in sorted([top, *top.rglob("*")], reverse=True):
            if folder.is_dir():
                folder.rmdir()

    def move(self, pid: int, path: str) -> None:
        (self.folder_of(path) / "cgroup.procs").write_text(str(pid))

    def command(self, path: str, *command: Argument) -> list[Argument]:
        """A command that joins the group just before its exec, as a service does."""
        return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', self.folder_of(path), *command]

    def folder_of(self, path: str) -> Path:
        return self._root / path.lstrip("/")
