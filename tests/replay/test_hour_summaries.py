"""An hour's summary stands for its chunks only where it gives the same figures as they do."""

import shutil
from collections import Counter

import pytest

from harness import needs
from harness.daemon import Daemon, chunk_span
from harness.script import SECOND_NS, Script, window

STEP_NS = 300 * SECOND_NS


@pytest.fixture
def recorded(new_folder, launch):
    """From 00:54:58 to past 01:00, with a loss. Gives the script, and the pid of `phases`."""
    needs.root("the daemon")
    steady, late = launch("shares").pid, launch("phases").pid
    with Script(new_folder(), ChunkSec=2) as script:
        script.daemon.record(steady, frequency_hz=100)
        script.step_wall_clock((54 * 60 + 57) * SECOND_NS - script.run(SECOND_NS) % (3600 * SECOND_NS))
        script.run(SECOND_NS)
        script.daemon.record(steady, late, frequency_hz=50)
        script.let(steady, "compute")
        script.run(7 * SECOND_NS)
        script.let(late, "compute")
        script.set_ring_size(500)
        script.run_without_daemon(290 * SECOND_NS)
        script.run(9 * SECOND_NS)
        script.daemon.tracectl("stop")
    assert any(tick.is_lost for tick in script.ticks())
    return script, late


def span_ns(chunk):
    return [round(edge.timestamp() * 1000) * 10**6 for edge in chunk_span(chunk)]


def chunks_of_hour(script):
    """Those of the second recording, up to the one in which the hour ends."""
    chunks = [chunk for chunk in script.daemon.closed_chunks() if chunk_span(chunk)[0].hour == 0]
    since_ns = script.ticks()[0].wall_ns
    return [chunk for chunk in chunks if span_ns(chunk)[1] > since_ns]


def charted(tracectl, *arguments):
    found = tracectl.json("timeline", "--step=5m", *arguments)
    return [bucket["cpuNs"] for bucket in found["buckets"] if bucket["cpuNs"]]


def ticked(script, is_wanted=lambda tick: True):
    steps = Counter()
    for tick in script.ticks():
        if is_wanted(tick) and not tick.is_lost:
            steps[tick.wall_ns // STEP_NS] += tick.period_ns
    return [steps[step] for step in sorted(steps)]


def test_timeline_reads_only_the_last_chunk_of_an_hour(recorded, tracectl, new_folder):
    script, late = recorded
    *earlier, _ = chunks_of_hour(script)
    assert len(earlier) >= 3
    for chunk in earlier:
        chunk.write_bytes(b"destroyed")

    store = script.daemon.store
    assert len(ticked(script)) == 3
    assert charted(tracectl, store) == ticked(script)
    assert charted(tracectl, store, "--comm=phases") == ticked(script, lambda tick: tick.pid == late)
    assert tracectl.json("timeline", "--step=5m", store)["lost"] == sum(t.is_lost for t in script.ticks())

    folder = new_folder()
    shutil.copytree(store, folder / "store", ignore=shutil.ignore_patterns("[!0-9]*"))
    with Daemon(folder) as daemon:
        assert charted(daemon.tracectl, *window(0, 2_000_000_000 * SECOND_NS)) == ticked(script)


def test_hour_that_is_cut_by_the_window_or_lacks_a_chunk_is_read_from_its_chunks(recorded, tracectl):
    script, _ = recorded
    first, second, *_ = chunks_of_hour(script)
    store, since_ns = script.daemon.store, span_ns(first)[0] + SECOND_NS
    flags = window(since_ns, 2_000_000_000 * SECOND_NS)
    assert charted(tracectl, store, *flags) == ticked(script, lambda tick: tick.wall_ns >= since_ns)

    for chunk in (first, second):
        content, gone = chunk.read_bytes(), range(*span_ns(chunk))
        chunk.unlink()
        assert charted(tracectl, store) == ticked(script, lambda tick, gone=gone: tick.wall_ns not in gone)
        chunk.write_bytes(content)
