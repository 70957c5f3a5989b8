"""Directs a daemon whose clocks and ticks are made up; see tests/tools/replay/script.h."""

import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.commands import TIMEOUT_S, Argument
from harness.daemon import Daemon
from harness.paths import BUILD

SECOND_NS = 10**9


@dataclass(frozen=True)
class Tick:
    wall_ns: int
    pid: int
    period_ns: int
    is_lost: bool


def window(since_ns: int, until_ns: int) -> tuple[str, ...]:
    since, until = (f"@{ns // SECOND_NS}.{ns % SECOND_NS:09}" for ns in (since_ns, until_ns))
    return "--since", since, "--until", until


class Script:
    """Runs its daemon inside a `with` block. Each command returns the daemon's wall time."""

    def __init__(self, folder: Path, **settings: Argument) -> None:
        self._address, self._ledger = folder / "script", folder / "ledger"
        self.daemon = Daemon(
            folder,
            program=BUILD / "nettraced-scripted",
            wrapper=["env", f"SCRIPT_SOCKET={self._address}", f"SCRIPT_LEDGER={self._ledger}"],
            Backend="perf",
            **settings,
        )
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)

    def __enter__(self) -> "Script":
        self._socket.settimeout(TIMEOUT_S)
        self._socket.bind("")
        self.daemon.launch()
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()
        self.daemon.terminate()

    def crash_and_restart(self) -> None:
        self.daemon.kill()
        self._address.unlink()
        self.daemon.launch()

    def let(self, pid: int, action: Literal["compute", "block", "wake"]) -> int:
        """A process that is woken waits for a CPU, until it computes."""
        return self._command(action, pid)

    def run(self, duration_ns: int) -> int:
        return self._command("run", duration_ns)

    def run_without_daemon(self, duration_ns: int) -> int:
        return self._command("skip", duration_ns)

    def step_wall_clock(self, by_ns: int) -> int:
        return self._command("step", by_ns)

    def set_cost_of_tick(self, cpu_ns: int) -> int:
        return self._command("cost", cpu_ns)

    def set_ring_size(self, ticks: int) -> int:
        return self._command("ring", ticks)

    def ticks(self) -> list[Tick]:
        """All that the made-up kernel has taken, each with the period that was in force."""
        rows = (map(int, line.split()) for line in self._ledger.read_text().splitlines())
        return [Tick(wall_ns, pid, period_ns, bool(lost)) for wall_ns, pid, period_ns, lost in rows]

    def _command(self, verb: str, number: int) -> int:
        self._socket.sendto(f"{verb} {number}".encode(), str(self._address))
        return int(self._socket.recv(64))
