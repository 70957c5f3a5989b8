"""Drives tests/workloads/leaker.c, and reads what nettraced has of it."""

import os
import signal
import subprocess
from collections import Counter
from typing import Any

from harness.commands import TIMEOUT_S, Argument

# Unwound by its tables, as a distribution builds it.
FLAGS = ("-O2", "-g")


class Leaker:
    """Use it in a `with` block. `allocated` and `live` are its own count of bytes, by function."""

    def __init__(self, *command: Argument) -> None:
        self._process = subprocess.Popen(
            [str(argument) for argument in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            process_group=0,
        )
        self.pid = self._process.pid
        self.allocated: Counter[str] = Counter()
        self.live: Counter[str] = Counter()
        self._await_ready()

    def __enter__(self) -> "Leaker":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is not None and self._process.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
        self._process.communicate(timeout=TIMEOUT_S)

    def do(self, command: str, rounds: int = 1) -> None:
        assert self._process.stdin is not None
        print(command, rounds, file=self._process.stdin, flush=True)
        self._await_ready()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait(TIMEOUT_S)

    def _await_ready(self) -> None:
        assert self._process.stdout is not None
        while (line := self._process.stdout.readline()) != "ready\n":
            assert line, "the workload ended early"
            match line.split():
                case [function, allocated, live] if allocated.isdigit():
                    self.allocated[function], self.live[function] = int(allocated), int(live)


def own_bytes(report: Any) -> Counter[str]:
    """Of the workload's functions that a report has as leaves, the biggest first."""
    rows = [row for row in report["functions"] if row["name"].startswith("leaker!") and row["exclusive"]]
    return Counter({row["name"].removeprefix("leaker!"): row["exclusive"] for row in rows})
