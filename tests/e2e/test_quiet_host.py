"""A daemon whose processes are all asleep."""

import time
from collections.abc import Callable

from harness import processes, resident
from harness.commands import wait_until
from harness.daemon import FREQUENCY_HZ, Daemon
from harness.workloads import Workload

# Some of the daemon's ticks, and many times ChunkSec.
QUIET_S = 2.5


def test_sleeping_scope_causes_no_write_and_no_new_chunk(
    new_daemon: Callable[..., Daemon], launch: Callable[..., Workload], backend: str
) -> None:
    daemon, workload = new_daemon(Backend=backend, ChunkSec="100ms"), launch("shares")
    daemon.record(workload.pid)
    workload.work(50)
    workload.await_sleep()
    resident.await_reading(daemon, workload.pid)

    def all_is_in_closed_chunks() -> bool:
        chunks = daemon.closed_chunks()
        closed_ns = daemon.tracectl.folded("convert", *chunks).total_ns if chunks else 0
        return bool(0 < round(closed_ns * FREQUENCY_HZ / 1e9) == daemon.status()["samples"])

    def traces() -> object:
        files = {path: path.stat().st_ctime_ns for path in (daemon.store, *daemon.store.iterdir())}
        return files, processes.write_calls(daemon.pid)

    wait_until(all_is_in_closed_chunks, "the chunks with the work to close")
    before = traces()
    time.sleep(QUIET_S)
    assert traces() == before
