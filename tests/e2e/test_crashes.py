"""kill -9 at any moment costs at most the last two seconds."""

import json
import random
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import needs
from harness.commands import now, wait_until
from harness.daemon import Daemon
from harness.ticks import Ticks
from harness.tolerances import between

DAEMONS, KILLS_EACH = 10, 10
PROMISED_S = 2
FREQUENCY_HZ = 499
# The workload runs in short turns among the daemons, and each turn may get a tick more or less.
CHANCE_NS = 50e6


def kill_while_starting(daemon, chance):
    with subprocess.Popen([str(part) for part in daemon.command], stderr=subprocess.DEVNULL) as process:
        time.sleep(chance.uniform(0, 0.1))
        process.kill()


def kill_while_recording(daemon, workload, chance):
    """Returns a window that ended two seconds before the kill, and the least and most CPU time used in it."""
    daemon.launch()
    try:
        # Ten daemons that all read the kernel's symbols at once would starve each other for seconds.
        wait_until(lambda: daemon.status()["samples"] > FREQUENCY_HZ / 20, "the first samples")
        with Ticks(workload.pid, FREQUENCY_HZ) as ticks:
            since, before_ns = now(), workload.cpu_ns()
            time.sleep(chance.uniform(0.2, 1.2))
            after_ns, until = workload.cpu_ns(), now()
        time.sleep(PROMISED_S)
    finally:
        daemon.kill()
    return ("--since", since, "--until", until), after_ns - before_ns, ticks.ns_by_pid[workload.pid]


def crash_and_check(folder, workload, seed):
    chance = random.Random(seed)
    # Short chunks put kills between a chunk's last write and its new name.
    chunk_span = chance.choice(["100ms", "1s", "60"])
    settings = {"Frequency": FREQUENCY_HZ, "ChunkSec": chunk_span}
    daemon = Daemon(folder, Autostart="yes", Pids=workload.pid, **settings)
    daemon.niceness = 0  # or so many would leave the workload no CPU time
    windows = []
    for _ in range(KILLS_EACH // 2):
        windows.append(kill_while_recording(daemon, workload, chance))
        kill_while_starting(daemon, chance)

    with daemon:
        daemon.tracectl("stop")
        daemon.tracectl("verify")
        assert not list(daemon.store.glob("*.open"))
        stored_ns = [daemon.tracectl.json("report", *window)["totalNs"] for window, _, _ in windows]
        for found_ns, (_, least_ns, most_ns) in zip(stored_ns, windows, strict=True):
            assert found_ns == between(0.85 * least_ns - CHANCE_NS, 1.15 * most_ns + CHANCE_NS), (
                f"seed {seed}"
            )
        assert sum(stored_ns) > 0.85 * sum(least_ns for _, least_ns, _ in windows), f"seed {seed}"

        lines = daemon.tracectl("events", "--json", "--last", "1h", "--name", "cpu").stdout.splitlines()
    samples = Counter((event["time"], event["tid"]) for event in map(json.loads, lines))
    assert samples
    assert [sample for sample, count in samples.items() if count > 1] == [], f"seed {seed}"


@pytest.mark.lengthy
def test_kill_9_at_100_random_moments_loses_nothing_older_than_2_s_and_doubles_nothing(new_folder, launch):
    needs.root("the daemon")
    workload, done = launch("shares"), threading.Event()

    def keep_busy():
        while not done.is_set():
            workload.work_unwatched(200)

    with ThreadPoolExecutor(DAEMONS + 1) as pool:
        pool.submit(keep_busy)
        try:
            list(pool.map(lambda seed: crash_and_check(new_folder(), workload, seed), range(DAEMONS)))
        finally:
            done.set()
