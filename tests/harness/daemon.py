"""A private nettraced, with its own socket and store. It records only the processes it is given."""

import signal
import subprocess
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from harness import sanitizers, varlink
from harness.commands import TIMEOUT_S, Argument, Tracectl, wait_until
from harness.paths import BUILD
from harness.ticks import FREQUENCY_HZ as FREQUENCY_HZ

BACKENDS = ("bpf", "perf")
# The daemon's own default. A test's chunks are short, so that its recording spans several.
SHIPPED_CHUNK_S = 60


class Daemon:
    """Runs inside a `with` block, and must end cleanly. `settings` are config keys."""

    niceness = 0

    def __init__(
        self,
        folder: Path,
        *,
        program: Path = BUILD / "nettraced",
        wrapper: Sequence[Argument] = (),
        **settings: Argument,
    ) -> None:
        self.settings = {"Autostart": "no", "ChunkSec": 1, **settings}
        assert self.settings["Autostart"] == "no" or "Pids" in settings, "record the whole host in the VM"
        self.socket = folder / "control"
        self.store = folder / "store"
        self.tracectl = Tracectl(global_flags=("--socket", self.socket))
        self._log = folder / "nettraced.log"
        # An empty config keeps the settings of an installed nettraced out of the test.
        self.config = folder / "nettraced.conf"
        self.config.touch()
        self.command = [*wrapper, program, "--config", self.config]
        self.command += ["--socket", self.socket, "--store", self.store]
        for key, value in self.settings.items():
            self.command += ["-o", f"{key}={value}"]
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "Daemon":
        self.launch()
        return self

    def __exit__(self, *_: object) -> None:
        if self._process is not None:
            self.terminate()

    @property
    def pid(self) -> int:
        return self._running().pid

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def launch(self) -> None:
        with self._log.open("ab") as log:
            argv = [str(argument) for argument in ("nice", "-n", self.niceness, *self.command)]
            self._process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            wait_until(self._answers, "the daemon's socket")
        except BaseException:
            self.kill()
            raise

    def terminate(self) -> None:
        code = self._end(signal.SIGTERM)
        assert code == 0, f"nettraced exited with {code}:\n{self.log}"

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def record(self, *pids: int, frequency_hz: int = FREQUENCY_HZ) -> None:
        assert pids, "record the whole host in the VM"
        self.tracectl("start", "--frequency", frequency_hz, *(f"--pid={pid}" for pid in pids))

    def status(self) -> Any:
        return self.tracectl.json("status")

    def closed_chunks(self) -> list[Path]:
        return sorted(self.store.glob("*.nettrace.zst"))

    def _running(self) -> "subprocess.Popen[bytes]":
        assert self._process is not None, "the daemon is not running"
        return self._process

    def _answers(self) -> bool:
        assert self._running().poll() is None, f"nettraced ended as it started:\n{self.log}"
        try:
            varlink.call(self.socket, "org.varlink.service.GetInfo")
        except (FileNotFoundError, ConnectionError):
            return False
        return True

    def _end(self, signal_number: int) -> int:
        process, self._process = self._running(), None
        process.send_signal(signal_number)
        try:
            process.wait(TIMEOUT_S)
        finally:
            process.kill()
        sanitizers.assert_no_report(self.log)
        return process.returncode


def chunk_span(chunk: Path) -> tuple[datetime, datetime]:
    """The start and the end that a closed chunk's name gives."""
    start, end = chunk.name.removesuffix(".nettrace.zst").split("--")
    return datetime.fromisoformat(start), datetime.fromisoformat(end)
