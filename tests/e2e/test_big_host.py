"""A daemon on a host of 256 CPUs, whose samples are replayed."""

from collections.abc import Callable
from pathlib import Path

from harness import needs, processes, replay, stacks
from harness.commands import wait_until

CPUS = 256
PROCESSES = 32


def test_every_sample_of_256_cpus_is_stored_with_its_own_process_and_its_names(
    compiled: Callable[..., Path], new_folder: Callable[[], Path]
) -> None:
    needs.root("sampling")
    # Its stacks are so shallow that the whole replay fits the ring, however slow the daemon is.
    program = replay.Program([compiled("shares", flags=stacks.NO_FRAME_POINTERS, sanitize=False)], PROCESSES)
    replayed = CPUS * replay.FREQUENCY_HZ

    with replay.host(new_folder(), [program], 100) as host, host.daemon(new_folder(), CPUS, 1) as daemon:
        host.start(daemon)
        wait_until(lambda: (now := daemon.status())["samples"] + now["lost"] >= replayed, "the replay's end")
        status = daemon.status()
        whole = daemon.tracectl.folded("export", "--last=1h")
        copy = daemon.tracectl.folded("export", "--last=1h", "--pid", processes.children(host.roots[-1])[0])

    period_ns = round(1e9 / replay.FREQUENCY_HZ)
    assert (status["samples"], status["lost"]) == (replayed, 0)
    assert (whole.total_ns, copy.total_ns) == (replayed * period_ns, replayed // PROCESSES * period_ns)
    assert stacks.percent_of(whole, stacks.is_whole) > 99, stacks.worst(whole, stacks.is_whole)
    assert copy.percent("shares!main") > 90
    assert status["maxMemoryBytes"] == CPUS * (8 << 20)
