"""Damage to a chunk is found, is told of, and costs nothing that lies before it or in another chunk."""

import shutil

import pytest

from harness import needs
from harness.daemon import Daemon
from harness.workloads import Workload

FLUSHES = 8


@pytest.fixture(scope="module")
def recorded(compiled, new_folder):
    """A store of three chunks; and at each flush of the middle one, its size and its samples."""
    needs.root("the daemon")
    with Daemon(new_folder(), ChunkSec=3600) as daemon, Workload(compiled("shares")) as workload:
        flushes = []
        for chunk in range(3):
            daemon.record(workload.pid)
            before = daemon.status()["samples"]
            for _ in range(FLUSHES if chunk == 1 else 1):
                workload.work(40)
                samples = daemon.status()["samples"] - before
                if chunk == 1:
                    flushes.append((next(daemon.store.glob("*.open")).stat().st_size, samples))
            total = daemon.tracectl.json("stop")["samples"]
            if chunk == 1:
                middle_samples = total - before
    return daemon, flushes, total - middle_samples


@pytest.fixture
def store(recorded, new_folder):
    return shutil.copytree(recorded[0].store, new_folder() / "store")


def middle_of(store):
    return sorted(store.glob("*.zst"))[1]


def overwrite(chunk, offset, content):
    with chunk.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def test_whole_store_verifies(recorded, store, tracectl):
    found = tracectl.json("verify", store)
    assert (found["chunks"], found["damaged"]) == (3, [])
    assert found["samples"] == tracectl.json("report", store)["samples"]


@pytest.mark.parametrize("damage", [b"\xff" * 64, bytes(4096), None], ids=["overwritten", "zeroed", "cut"])
def test_damage_costs_only_the_rest_of_its_chunk(recorded, store, tracectl, damage):
    _, flushes, in_other_chunks = recorded
    chunk, whole = middle_of(store), middle_of(store).read_bytes()

    for offset, samples_before in [(0, 0), *flushes[:-1]]:
        chunk.write_bytes(whole[:offset] if damage is None else whole)
        overwrite(chunk, offset, damage or b"")
        report = tracectl("--json", "report", store)
        assert report.json()["samples"] == in_other_chunks + samples_before
        assert chunk.name in report.stderr

        found = tracectl.json("verify", store, expect=1)
        assert [damaged["name"] for damaged in found["damaged"]] == [chunk.name]
        assert found["samples"] == in_other_chunks + samples_before


def test_one_wrong_bit_anywhere_is_found_and_spares_the_other_chunks(recorded, store, tracectl):
    chunk, whole = middle_of(store), middle_of(store).read_bytes()
    expected = tracectl.folded("convert", store)

    for offset in range(0, len(whole), len(whole) // 60):
        chunk.write_bytes(whole)
        overwrite(chunk, offset, bytes([whole[offset] ^ 0x10]))
        report = tracectl("--json", "report", store)
        assert report.json()["samples"] >= recorded[2]
        # A few bits of zstd's change nothing.
        assert chunk.name in report.stderr or tracectl.folded("convert", store) == expected


def test_daemon_starts_on_a_damaged_store_and_verifies_it_for_its_clients(recorded, store):
    chunk = middle_of(store)
    overwrite(chunk, recorded[1][3][0], b"\xff" * 64)

    with Daemon(store.parent) as daemon:
        result = daemon.tracectl("verify", expect=1)
    assert result.stdout.startswith(f"{chunk.name}: is damaged")
    assert "2 of 3 chunks are whole" in result.stdout
    assert "journalctl -k" in result.stderr
