"""A file system that hangs under mapped files costs their names, and nothing else."""

import os
import shutil
import signal
import time

import pytest

from harness import elves
from harness.commands import now, wait_until
from harness.daemon import FREQUENCY_HZ
from harness.fuse import Fuse

# More than the daemon ever has workers.
HUNG_FILES = 40
PROMISED_S = 2


@pytest.fixture
def fuse(new_folder, cleanup):
    return Fuse(new_folder, cleanup)


@pytest.fixture
def no_leak_check(monkeypatch):
    """LeakSanitizer must stop every thread as the daemon ends, and would wait for those that hang."""
    monkeypatch.setenv("ASAN_OPTIONS", f"{os.environ.get('ASAN_OPTIONS', '')}:detect_leaks=0")


@pytest.fixture
def launch_on_fuse(fuse, compiled):
    def launch(name):
        shutil.copy(compiled("shares", sanitize=False), fuse.source / name)
        return fuse.launch(fuse.mount / name)

    return launch


def test_recording_goes_on_beside_many_hung_files_and_they_get_names_once_they_answer(
    new_daemon, fuse, launch_on_fuse, launch
):
    stuck = [launch_on_fuse(f"stuck{number}") for number in range(HUNG_FILES)]
    # The hung files hold the workers at first, and the healthy one must be waited for that long.
    healthy, daemon = launch("shares"), new_daemon(MaxDelaySec=8)
    fuse.hang()
    daemon.record(healthy.pid, *(workload.pid for workload in stuck))

    stuck_ns = sum(workload.work(10) for workload in stuck)
    healthy_ns = healthy.work(300)
    profile, status = daemon.tracectl.folded("export"), daemon.status()
    assert profile.inclusive_ns("shares!main") == pytest.approx(healthy_ns, rel=0.2)
    assert profile.total_ns == pytest.approx(stuck_ns + healthy_ns, rel=0.2)
    assert "stuck0!?" in profile.frames
    assert status["lost"] == 0
    assert "does not answer" in status["note"]

    fuse.answer()
    wait_until(lambda: daemon.status()["note"] is None, "the note to go")
    since = now()
    stuck[0].work(100)
    assert "stuck0!parse_json" in daemon.tracectl.folded("export", "--since", since).frames


@pytest.mark.usefixtures("no_leak_check")
def test_daemon_ends_on_sigterm_while_a_file_hangs(new_daemon, fuse, launch_on_fuse, tracectl):
    stuck, daemon = launch_on_fuse("stuck"), new_daemon()
    fuse.hang()
    daemon.record(stuck.pid)
    worked_ns = stuck.work(300)

    daemon.terminate()
    assert tracectl.folded("convert", daemon.store).total_ns == pytest.approx(worked_ns, rel=0.2)


@pytest.mark.usefixtures("no_leak_check")
def test_path_into_a_hung_file_system_does_not_hold_up_the_daemon(new_daemon, fuse, compiled, launch):
    """Once its process has gone, only the path leads to a file."""
    elves.plugin(fuse.source / "libplugin.so")
    script = 'echo ready; while read ms; do echo 1 | "$0" "$1" >/dev/null; echo ready; done'
    host = compiled("plugin_host", sanitize=False)
    starter = fuse.launch("sh", "-c", script, host, fuse.mount / "libplugin.so")
    healthy, daemon = launch("shares"), new_daemon(wrapper=fuse.enter)
    daemon.record(starter.pid, healthy.pid)

    os.kill(daemon.pid, signal.SIGSTOP)
    starter.work(1)
    fuse.hang()
    os.kill(daemon.pid, signal.SIGCONT)

    wait_until(lambda: "does not answer" in (daemon.status()["note"] or ""), "the note")
    healthy.work(200)
    assert "shares!parse_json" in daemon.tracectl.folded("export").frames
    daemon.terminate()


def test_kill_9_costs_no_more_than_2_s_while_one_file_after_another_hangs(
    new_daemon, fuse, launch_on_fuse, tracectl
):
    stuck = [launch_on_fuse(f"stuck{number}") for number in range(3)]
    daemon = new_daemon(MaxDelaySec=PROMISED_S, ChunkSec=60)
    fuse.hang()
    daemon.record(*(workload.pid for workload in stuck))

    worked_ns = sum(workload.work(100) for workload in stuck)
    time.sleep(PROMISED_S)
    daemon.kill()
    stored_ns = tracectl.folded("convert", daemon.store).total_ns
    assert stored_ns == pytest.approx(worked_ns, rel=0.15, abs=10e9 / FREQUENCY_HZ)


def test_samples_that_wait_for_a_hung_file_stay_within_their_share_of_memory(
    new_daemon, fuse, launch_on_fuse
):
    stuck, daemon = launch_on_fuse("stuck"), new_daemon(MaxMemory=(32 + os.cpu_count()) << 20)
    # Only the samples of one second wait, so other tests must not take its CPU time.
    os.setpriority(os.PRIO_PROCESS, stuck.pid, -10)
    daemon.record(stuck.pid, frequency_hz=8 * FREQUENCY_HZ)
    fuse.hang()
    worked_ns = stuck.work(1500)

    assert daemon.tracectl.folded("export").total_ns == pytest.approx(worked_ns, rel=0.2)
    assert "the samples that waited for names did not fit MaxMemory" in daemon.log


def test_hung_jitdump_does_not_hold_up_the_daemon(new_daemon, fuse, compiled):
    (fuse.source / "jit-1.dump").touch()
    workload, daemon = fuse.launch(compiled("jit_writer"), fuse.mount / "jit-1.dump"), new_daemon()
    daemon.record(workload.pid)
    workload.work(100)
    assert "[anon]!?" in daemon.tracectl.folded("export").frames

    fuse.hang()
    workload.work(100)
    daemon.tracectl("stop")
    assert not daemon.status()["recording"]


def test_hung_file_is_waited_for_only_once(new_daemon, fuse, launch_on_fuse):
    stuck, daemon = launch_on_fuse("stuck"), new_daemon()
    fuse.hang()
    daemon.record(stuck.pid)
    stuck.work(100)
    daemon.tracectl("report")

    # A status stores what waits for nothing, and does not itself wait.
    before = daemon.status()["samples"]
    worked_ns = stuck.work(200)
    assert daemon.status()["samples"] - before == pytest.approx(worked_ns * FREQUENCY_HZ / 1e9, rel=0.25)
