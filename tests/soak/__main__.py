"""Runs a private daemon at the default rate under process churn, a .NET app, exports and retention, all at
once. Prints a table over time and a verdict, and exits with 1 if that is bad."""

import argparse
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from harness import processes
from harness.commands import Tracectl, now
from harness.daemon import BACKENDS, Daemon
from harness.dotnet import HOT_LOOP
from harness.paths import BUILD
from soak.load import Load
from soak.verdict import MIB, Reading, judge

SECONDS_BETWEEN_EXPORTS = 5
CHUNK_SEC = 5
# Small enough that retention is at work after a minute or so.
MAX_USE_BYTES = 128 << 10
TABLE_ROWS = 12
FORMATS = ("speedscope", "pprof", "nettrace", "chromium")
COLUMNS: dict[str, Callable[[Reading], str]] = {
    "minute": lambda reading: f"{reading.seconds / 60:.1f}",
    "processes": lambda reading: f"{reading.processes:,}",
    "samples": lambda reading: f"{reading.samples:,}",
    "lost": lambda reading: f"{reading.lost:,}",
    "own MiB": lambda reading: f"{reading.memory_bytes / MIB:.1f}",
    "kernel MiB": lambda reading: f"{reading.kernel_bytes / MIB:.1f}",
    "descriptors": lambda reading: f"{reading.descriptors}",
    "threads": lambda reading: f"{reading.threads}",
    "store KiB": lambda reading: f"{reading.store_bytes >> 10}",
    "chunks removed": lambda reading: f"{reading.chunks_removed:,}",
    "CPU seconds": lambda reading: f"{reading.daemon_cpu_ns / 1e9:.1f}",
}


def copy_programs(folder: Path) -> Path:
    """So that a rebuild does not disturb the run."""
    folder.mkdir()
    for path in BUILD.iterdir():
        if path.is_file() and os.access(path, os.X_OK):
            shutil.copy(path, folder)
    return folder


class Observer:
    """Exports each stretch of the run once, and reads the daemon's size from /proc and from its store."""

    def __init__(self, daemon: Daemon, load: Load) -> None:
        self._daemon, self._load = daemon, load
        self._began_s, self._exported_until = time.monotonic(), now()
        self._steady_before_ns = load.steady.cpu_ns()
        self._chunks_seen: set[Path] = set()
        self._exports = self._exports_named = self._steady_exported_ns = 0

    def _export(self) -> None:
        since, self._exported_until = self._exported_until, now()
        profile = self._daemon.tracectl.folded("export", "--since", since, "--until", self._exported_until)
        self._exports += 1
        self._exports_named += HOT_LOOP in profile.frames
        self._steady_exported_ns += sum(ns for stack, ns in profile.stacks.items() if stack[0] == "shares")
        self._daemon.tracectl("export", "--format", FORMATS[self._exports % len(FORMATS)], "-o", "-")

    def _store_bytes(self) -> int:
        total = 0
        for path in self._daemon.store.glob("*.nettrace*"):
            with suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    def read(self) -> Reading:
        descriptors = len(processes.descriptors(self._daemon.pid))
        self._export()
        status, process = self._daemon.status(), processes.status(self._daemon.pid)
        chunks = set(self._daemon.closed_chunks())
        self._chunks_seen |= chunks
        return Reading(
            seconds=time.monotonic() - self._began_s,
            processes=self._load.processes,
            samples=status["samples"],
            lost=status["lost"],
            memory_bytes=1024 * int(process["RssAnon"].removesuffix("kB")),
            kernel_bytes=status["kernelBufferBytes"],
            descriptors=descriptors,
            threads=int(process["Threads"]),
            store_bytes=self._store_bytes(),
            chunks_removed=len(self._chunks_seen - chunks),
            exports=self._exports,
            exports_named=self._exports_named,
            daemon_cpu_ns=status["cpuNs"],
            steady_worked_ns=self._load.steady.cpu_ns() - self._steady_before_ns,
            steady_exported_ns=self._steady_exported_ns,
        )


def print_row(cell: Callable[[str], str]) -> None:
    print(f"| {' | '.join(cell(title).rjust(len(title)) for title in COLUMNS)} |", flush=True)


def observe(daemon: Daemon, load: Load, duration_s: float) -> list[Reading]:
    observer, readings, rows = Observer(daemon, load), list[Reading](), 0
    print_row(str)
    print_row(lambda title: "-" * len(title))
    while len(readings) < 2 or readings[-1].seconds < duration_s:
        for _ in range(SECONDS_BETWEEN_EXPORTS):
            next_s = time.monotonic() + 1
            load.work_for_a_second()
            time.sleep(max(next_s - time.monotonic(), 0))
        readings.append(observer.read())
        if readings[-1].seconds >= duration_s * (rows + 1) / TABLE_ROWS:
            rows += 1
            print_row(lambda title: COLUMNS[title](readings[-1]))
    return readings


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument(
        "--minutes", type=float, default=60, help="how long (default: 60; at least 3 to pass)"
    )
    parser.add_argument("--backend", choices=("auto", *BACKENDS), default="auto")
    arguments = parser.parse_args()

    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="nettraced-soak-")))
        folder.chmod(0o755)
        programs = copy_programs(folder / "bin")
        load = Load(folder, cleanup)
        daemon = Daemon(
            folder,
            program=programs / "nettraced",
            Backend=arguments.backend,
            ChunkSec=CHUNK_SEC,
            MaxUse=MAX_USE_BYTES,
            KeepFree=0,
        )
        daemon.tracectl = Tracectl(programs / "tracectl", daemon.tracectl.global_flags)
        cleanup.enter_context(daemon)
        daemon.tracectl("start", *(f"--pid={pid}" for pid in load.pids))
        status = daemon.status()
        print(f"The {status['backend']} back end at {status['frequency']} Hz, on {os.cpu_count()} CPUs\n")
        findings = judge(
            observe(daemon, load, 60 * arguments.minutes), MAX_USE_BYTES, 1e9 / status["frequency"]
        )

    print("", *(f"{'ok    ' if holds else 'FAILED'} {text}" for holds, text in findings), sep="\n")
    return 0 if all(holds for holds, _ in findings) else 1


sys.exit(main())
