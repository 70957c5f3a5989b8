"""A file system that hangs when it is told to."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from harness import needs
from harness.commands import Argument, wait_until
from harness.workloads import Workload


class Fuse:
    """A FUSE mount in a namespace of its own. The kernel asks its server at every step of a path."""

    def __init__(self, new_folder: Callable[[], Path], cleanup: ExitStack) -> None:
        needs.root("mounting")
        needs.path("/dev/fuse", "nothing for it: the kernel lacks FUSE")
        self.source, self.mount, self._cleanup = new_folder(), new_folder(), cleanup
        (self.source / "mounted").touch()
        options = "entry_timeout=0,attr_timeout=0"
        command = ["unshare", "--mount", needs.program("bindfs"), "-f", "-o", options]
        self._server = cleanup.enter_context(subprocess.Popen([*command, self.source, self.mount]))
        cleanup.callback(self._server.kill)
        wait_until(Path(f"/proc/{self._server.pid}/root{self.mount}/mounted").exists, "the mount")
        self.enter = ("nsenter", "--mount", "--target", self._server.pid)

    def launch(self, *command: Argument) -> Workload:
        """It has run once, so it needs the server no more."""
        workload = self._cleanup.enter_context(Workload(*self.enter, *command))
        workload.work(1)
        return workload

    def hang(self) -> None:
        self._server.send_signal(signal.SIGSTOP)
        self._cleanup.callback(self.answer)
        os.waitid(os.P_PID, self._server.pid, os.WSTOPPED)

    def answer(self) -> None:
        self._server.send_signal(signal.SIGCONT)
