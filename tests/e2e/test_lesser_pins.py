"""Pins by the read group take neither the history's room nor that of other pins."""

import os
from datetime import datetime
from pathlib import Path

import pytest

from harness import needs
from harness.commands import NOBODY, now, run, wait_until
from harness.daemon import Daemon, chunk_span

KIB = 1024
# The daemon has a disk of 1M to itself, and finds `nobody` in the read group.
OWN_WORLD = (
    'mkdir "$0/store" && mount -t tmpfs -o size=1m none "$0/store" && mount --bind "$0/group" /etc/group'
)


class Scene:
    def __init__(self, daemon, workload, tracectl):
        self.daemon, self.workload, self._tracectl = daemon, workload, tracectl
        self.disk = Path(f"/proc/{daemon.pid}/root{daemon.store}")

    def configure(self, text):
        self.daemon.config.write_text("MaxUse=256K\n" + text)
        self.daemon.tracectl("reload")

    def pin_as_reader(self, *flags, expect=0):
        return run(self._tracectl, "--socket", self.daemon.socket, "pin", *flags, user=NOBODY, expect=expect)

    def pins(self):
        return {pin["name"]: pin for pin in self.daemon.tracectl.json("pin", "--list")["pins"]}

    def chunks(self):
        return sorted(self.disk.glob("*.zst"))

    def record_windows(self, count):
        """Each is that of a chunk of one block."""
        self.daemon.record(self.workload.pid)
        wait_until(lambda: self.workload.work(100) and len(self._small_chunks()) >= count, "the chunks")
        self.daemon.tracectl("stop")
        spans = map(chunk_span, self._small_chunks())
        return [("--since", start.isoformat(), "--until", end.isoformat()) for start, end in spans]

    def _small_chunks(self):
        return [chunk for chunk in self.chunks() if chunk.stat().st_size <= 4 * KIB]


@pytest.fixture
def scene(new_folder, cleanup, installed, launch):
    needs.root("mounting")
    folder = new_folder()
    (folder / "group").write_text(f"nettraced:x:{NOBODY}:\n")
    wrapper = ("unshare", "--mount", "sh", "-c", OWN_WORLD + ' && exec "$@"', folder)
    daemon = cleanup.enter_context(Daemon(folder, wrapper=wrapper, ChunkSec="100ms"))
    scene = Scene(daemon, launch("phases"), installed["tracectl"])
    scene.configure("")
    return scene


def disk_bytes(*files):
    return sum(file.stat().st_blocks * 512 for file in files)


def next_hour():
    return ("--since", now(), "--until", f"@{float(now()[1:]) + 3600:.0f}")


@pytest.mark.parametrize("flags", [(), ("--automatic",)], ids=["root's", "automatic"])
def test_they_make_way_for_other_pins(scene, flags):
    windows = scene.record_windows(3)
    scene.configure("MaxPinUse=8K\n")
    scene.pin_as_reader(*windows[0], "--name", "first")
    scene.pin_as_reader(*windows[1], "--name", "second")
    assert "no room" in scene.pin_as_reader(*windows[2], "--name", "third", expect=1).stderr

    scene.daemon.tracectl("pin", *windows[2], "--name", "incident", *flags)
    assert [(name[:8], pin["lesser"]) for name, pin in scene.pins().items()] == [
        ("first", True),
        ("incident", False),
    ]
    assert "the lesser pin second has made way" in scene.daemon.log


def test_one_that_grows_evicts_no_automatic_pin(scene):
    scene.configure("MaxPinUse=16K\n")
    scene.daemon.tracectl("pin", *scene.record_windows(1)[0], "--name", "failed", "--automatic")
    scene.pin_as_reader(*next_hour(), "--name", "greedy")
    scene.daemon.record(scene.workload.pid)

    wait_until(lambda: scene.workload.work(200) and "greedy ends early" in scene.daemon.log, "its end")
    assert [name[:6] for name in scene.pins()] == ["failed", "greedy"]


def test_they_do_not_cut_short_a_pin_that_grows(scene):
    scene.configure("MaxPinUse=16K\n")
    for number, window in enumerate(scene.record_windows(4)[:4]):
        scene.pin_as_reader(*window, "--name", f"hoard{number}")
    scene.daemon.tracectl("pin", *next_hour(), "--name", "incident")
    scene.daemon.record(scene.workload.pid)

    wait_until(lambda: scene.workload.work(200) and "incident ends early" in scene.daemon.log, "its end")
    assert scene.pins()["incident"]["bytes"] > 8 * KIB


def test_one_that_grows_leaves_the_history_all_of_max_use_and_outlasts_a_small_write(scene):
    scene.configure("MaxUse=64K\nKeepFree=928K\nMaxPinUse=1M\n")
    scene.pin_as_reader(*next_hour(), "--name", "greedy")
    scene.daemon.record(scene.workload.pid)
    wait_until(lambda: scene.workload.work(200) and "greedy ends early" in scene.daemon.log, "its end")

    pin = scene.pins()["greedy"]
    [refused] = [c for c in scene.chunks() if chunk_span(c)[0] == datetime.fromisoformat(pin["until"])]
    saved_files = [file for file in scene.disk.iterdir() if ".zst" not in file.name]
    spare_bytes = (1024 - 928 - 64) * KIB - disk_bytes(*saved_files)
    assert pin["bytes"] <= 3 / 4 * spare_bytes < pin["bytes"] + disk_bytes(refused)
    assert "it would take the history's room" in scene.daemon.log

    (scene.disk / "other").write_bytes(bytes(4 * KIB))
    wait_until(lambda: scene.workload.work(200) and not refused.exists(), "the history to turn over")
    assert scene.daemon.tracectl.json("stop")["pinnedBytes"] == pin["bytes"]
    assert disk_bytes(*scene.chunks()) - pin["bytes"] > 48 * KIB


def test_they_go_before_the_history_when_the_disk_fills(scene):
    windows = scene.record_windows(12)  # more than the part of the history that stays in any case
    scene.configure("KeepFree=400K\n")
    scene.pin_as_reader(*windows[0], "--name", "hoard")
    scene.daemon.tracectl("pin", *windows[1], "--name", "incident")

    disk = os.statvfs(scene.disk)
    (scene.disk / "other").write_bytes(bytes(disk.f_bavail * disk.f_frsize - 396 * KIB))
    scene.daemon.tracectl("reload")
    assert list(scene.pins()) == ["incident"]
    assert "the history's room" in scene.pin_as_reader(*next_hour(), "--name", "again", expect=1).stderr


def test_they_follow_a_lower_quota(scene):
    for number, window in enumerate(scene.record_windows(2)[:2]):
        scene.pin_as_reader(*window, "--name", f"pin{number}")
    scene.configure("MaxPinUse=4K\n")
    assert list(scene.pins()) == ["pin0"]
