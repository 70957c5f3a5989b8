"""Runs programs to their end, and checks how they ended."""

import json
import os
import shlex
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import folded, sanitizers
from harness.paths import BUILD

Argument = str | int | Path

# Reached only by a hang: the machine may be busy, so no deadline here measures speed.
TIMEOUT_S = 120
NOBODY = 65534


@dataclass(frozen=True)
class Result:
    returncode: int
    stdout_bytes: bytes
    stderr: str

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode()

    def json(self) -> Any:
        return json.loads(self.stdout)


def run(
    *command: Argument,
    expect: int | None = 0,
    stdin: bytes = b"",
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    user: int | None = None,
    timeout_s: float = TIMEOUT_S,
) -> Result:
    """Fails unless the exit code is `expect` (None takes any). `env` adds to the environment."""
    argv = [str(argument) for argument in command]
    process = subprocess.run(
        argv,
        input=stdin,
        capture_output=True,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        user=user,
        group=user,
        extra_groups=None if user is None else [],
        timeout=timeout_s,
        check=False,
    )
    result = Result(process.returncode, process.stdout, process.stderr.decode(errors="replace"))
    sanitizers.assert_no_report(result.stderr)
    assert expect in (None, result.returncode), (
        f"{shlex.join(argv)} exited with {result.returncode}, not {expect}:\n"
        f"{process.stdout[-2000:].decode(errors='replace')}{result.stderr}"
    )
    return result


@dataclass(frozen=True)
class Tracectl:
    """`tracectl("status")` runs a verb; the keyword arguments are those of `run`."""

    program: Path = BUILD / "tracectl"
    global_flags: Sequence[Argument] = ()

    def __call__(self, *arguments: Argument, **options: Any) -> Result:
        return run(self.program, *self.global_flags, *arguments, **options)

    def json(self, *arguments: Argument, **options: Any) -> Any:
        return self("--json", *arguments, **options).json()

    def folded(self, *arguments: Argument, **options: Any) -> folded.Profile:
        """Runs `export` or `convert`, and parses its output."""
        return folded.parse(self(*arguments, "--format", "folded", "-o", "-", **options).stdout)


def wait_until(condition: Callable[[], object], what: str, timeout_s: float = TIMEOUT_S) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, f"waited {timeout_s} s in vain for {what}"
        time.sleep(0.02)


def now() -> str:
    """This moment, as --since and --until take it."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    return f"@{seconds}.{nanoseconds // 1000:06}"
