"""`start --off-cpu`: expected times are those that the workload measured, or the length of a window."""

import json
import os
import signal
import struct
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest

from harness import dotnet, needs, processes, traceevent, waiter
from harness.cgroups import Cgroups
from harness.commands import now, run, wait_until
from harness.daemon import Daemon, chunk_span
from harness.folded import Profile
from harness.waiter import BLOCKED, RUNNABLE, under
from harness.workloads import Workload

THIRDS = ("compute", "take_nap", "take_lock")
DEADLOCKED = ("waiter!lock_forwards", "waiter!lock_backwards")
# Some 2,000 waits a second, each long enough to be kept, for little CPU time.
NAPPERS = """
import sys, threading, time
def nap():
    while True:
        time.sleep(0.01)
for _ in range(20):
    threading.Thread(target=nap, daemon=True).start()
sys.stdin.read()
"""


@dataclass(frozen=True)
class Run:
    daemon: Daemon
    measured: Counter[str]
    ticked_ns: int

    def export(self, *flags: str) -> Profile:
        return self.daemon.tracectl.folded("export", "--last=1h", *flags)

    def naps(self, rel: float) -> Any:
        return pytest.approx(self.measured["take_nap"], rel=rel)


@pytest.fixture(scope="module")
def program(compiled):
    return compiled("waiter", flags=waiter.NO_FRAME_POINTERS)


def record(daemon: Daemon, program: Path, mode: str, duration_ms: int) -> Run:
    report = daemon.socket.with_name("report")
    with Workload(*waiter.command(program, mode, report)) as workload:
        daemon.tracectl("start", "--off-cpu", "--frequency=999", "--pid", workload.pid)
        ticked_ns = workload.work(duration_ms)
        assert daemon.tracectl.json("stop")["lost"] == 0
    return Run(daemon, waiter.measured(report.read_text()), ticked_ns)


@pytest.fixture(scope="module")
def thirds(program, new_folder):
    needs.root("the daemon")
    with Daemon(new_folder(), Backend="bpf") as daemon:
        yield record(daemon, program, "thirds", 3000)


@pytest.fixture
def deadlock(program, cleanup):
    """Starts a process whose three threads are all asleep for good."""

    def start(*wrapper):
        workload = cleanup.enter_context(Workload(*wrapper, program, "deadlock"))
        threads = [int(thread.name) for thread in Path(f"/proc/{workload.pid}/task").iterdir()]
        wait_until(lambda: all(processes.status(tid)["State"][0] == "S" for tid in threads), "the deadlock")
        return workload

    return start


def window(since: datetime, until: datetime) -> tuple[str, ...]:
    return "--since", since.isoformat(), "--until", until.isoformat()


def assert_deadlocked_for(profile: Profile, span: timedelta) -> None:
    for function in DEADLOCKED:
        assert profile.inclusive_ns(function, "waiter!take_lock") == span // timedelta(microseconds=1) * 1000


def test_wall_time_gives_each_function_its_share(thirds):
    profile = under(thirds.export("--time=wall"), "waiter!run_thirds")
    total_ns = sum(profile.inclusive_ns("waiter!run_thirds", f"waiter!{name}") for name in THIRDS)
    expected_ns = {name: thirds.measured[name] for name in THIRDS}
    expected_ns["compute"] = thirds.ticked_ns + thirds.measured["queued"]

    for name in THIRDS:
        share = profile.inclusive_ns("waiter!main", "waiter!run_thirds", f"waiter!{name}") / total_ns
        assert share == pytest.approx(expected_ns[name] / sum(expected_ns.values()), abs=0.03)
    assert total_ns == pytest.approx(sum(expected_ns.values()), rel=0.05)


def test_report_of_blocked_time_opens_with_the_programs_own_functions(thirds):
    rows = thirds.daemon.tracectl.json("report", "--last=1h", "--time=blocked")["waits"]["rows"]
    causes = {row["name"]: row["in"] for row in reversed(rows) if row["in"] != RUNNABLE}

    assert rows[0]["name"].startswith("waiter!")
    assert "sleep" in causes["waiter!take_nap"]
    assert "mutex_lock" in causes["waiter!take_lock"]


def test_waits_have_whole_stacks_from_the_entry_point_into_the_kernel(thirds):
    profile = thirds.export("--time=blocked")
    naps = under(profile, "waiter!take_nap")

    assert naps.total_ns == thirds.naps(rel=0.02)
    assert {stack[1] for stack in naps.stacks} == {"waiter!_start"}
    assert any("nanosleep" in frame for frame in naps.frames if frame.startswith("vmlinux!"))
    assert {stack[-1] for stack in profile.stacks} == {BLOCKED}
    assert profile.inclusive_ns("[truncated]") == 0


def test_default_export_holds_cpu_time_alone(thirds):
    profile = thirds.export()

    assert not profile.frames & {BLOCKED, RUNNABLE}
    assert profile.total_ns == pytest.approx(thirds.ticked_ns, rel=0.1)
    # The rest is waking the other thread, during which a hypervisor is apt to let a tick fall due.
    assert profile.percent("waiter!compute") > 85


def test_nettrace_export_has_cswitch_only_when_time_asks_for_it(thirds, tmp_path):
    plain, wall = tmp_path / "plain.nettrace", tmp_path / "wall.nettrace"
    thirds.daemon.tracectl("export", "--last=1h", "-o", plain)
    thirds.daemon.tracectl("export", "--last=1h", "--time=wall", "-o", wall)

    assert {name for name, _, _ in traceevent.universal_events(plain)} == {"cpu"}
    naps_ns = sum(
        value
        for name, sample, value in traceevent.universal_events(wall)
        if name == "cswitch" and "waiter!take_nap" in sample.stack
    )
    assert naps_ns == thirds.naps(rel=0.02)
    assert thirds.daemon.tracectl.folded("convert", wall, "--time=wall") == thirds.export("--time=wall")


def test_windows_that_cut_through_waits_add_up_to_the_whole(thirds):
    chunks = thirds.daemon.closed_chunks()
    start, end = chunk_span(chunks[0])[0], chunk_span(chunks[-1])[1]
    edges = [start + (end - start) * part / 7 for part in range(8)]

    parts = [
        thirds.daemon.tracectl.folded("export", "--time=blocked", *window(since, until))
        for since, until in pairwise(edges)
    ]
    assert sum(parts[1:], parts[0]) == thirds.export("--time=blocked")


def test_time_spent_waiting_for_a_cpu_is_told_apart(thirds, new_daemon, program):
    crowd = record(new_daemon(Backend="bpf"), program, "crowd", 1000)
    waits = under(crowd.export("--time=blocked"), "waiter!compete")

    assert waits.inclusive_ns(RUNNABLE, BLOCKED) == pytest.approx(crowd.measured["compete"], rel=0.1)
    assert waits.percent(RUNNABLE) > 99
    assert under(thirds.export("--time=blocked"), "waiter!take_nap").percent(RUNNABLE) < 50


def test_flood_of_short_waits_is_sampled_to_true_totals_and_long_ones_are_kept(new_daemon, program):
    flood = record(new_daemon(Backend="bpf"), program, "pingpong", 2000)
    profile = flood.export("--time=blocked")

    assert profile.inclusive_ns("waiter!take_nap") == flood.naps(rel=0.1)
    # What a hypervisor takes from a running thread is in neither its CPU time nor its waits. But the two
    # threads share a CPU, so one of them waits at every moment.
    ping_ns, pong_ns = (profile.inclusive_ns(f"waiter!{name}") for name in ("ping", "pong"))
    assert ping_ns < 1.1 * flood.measured["ping"]
    assert pong_ns < 1.1 * flood.measured["pong"]
    assert ping_ns + pong_ns > 0.95 * (flood.measured["busy"] + flood.measured["take_nap"])
    kept = flood.daemon.tracectl.json("report", "--last=1h", "--time=blocked")["samples"]
    assert kept < 3000 < flood.measured["trips"]


def thread_table(daemon: Daemon) -> tuple[str, str]:
    """How bpftool names the daemon's table of threads."""
    tables = [("id", map_id) for map_id in processes.bpf_maps(daemon.pid)]
    return next(table for table in tables if " name threads " in run("bpftool", "map", "show", *table).stdout)


def test_wait_whose_end_was_not_reported_keeps_its_time(new_daemon, launch):
    daemon, workload, wait_ns = new_daemon(Backend="bpf", ChunkSec=60), launch("shares"), 200_000_000
    daemon.tracectl("start", "--off-cpu", "--pid", workload.pid)
    workload.work(300)
    table = thread_table(daemon)
    [entry] = json.loads(run("bpftool", "-j", "map", "dump", *table).stdout)

    # Opens a wait behind the running thread's back. If it is off its CPU, that ends as usual, with a stack.
    for _ in range(200):
        woken_ns = time.monotonic_ns()
        workload.begin(100)
        state = struct.pack("QQ", woken_ns - wait_ns, woken_ns).ljust(len(entry["value"]), b"\0")
        run("bpftool", "map", "update", *table, "key", *entry["key"], "value", *state)
        workload.wait()
        workload.await_sleep()
        profile = daemon.tracectl.folded("export", "--last=1h", "--time=blocked")
        if found := profile.stacks["shares", "[truncated]", BLOCKED] // wait_ns:
            break

    assert found == 1
    assert ("shares", RUNNABLE, BLOCKED) not in profile.stacks


def test_own_cost_includes_the_programs_that_follow_each_switch(new_daemon, program):
    daemon = new_daemon(Backend="bpf")
    report = daemon.socket.with_name("report")
    with Workload(*waiter.command(program, "pingpong", report)) as workload:
        daemon.tracectl("start", "--off-cpu", "--frequency=1", "--pid", workload.pid)
        workload.work(600)
        spent_ns = daemon.status()["bpfNs"]

    # A trip is two switches and two wake-ups, with six look-ups and as many readings of the clock.
    assert spent_ns > 50 * waiter.measured(report.read_text())["trips"]


def test_waits_that_take_all_of_max_cpu_leave_the_sampling_rate_alone(new_daemon, cleanup):
    max_cpus = 0.005
    daemon = new_daemon(Backend="bpf", ChunkSec=60, MaxCPU=f"{100 * max_cpus / (os.cpu_count() or 1)}%")
    nappers = cleanup.enter_context(subprocess.Popen([sys.executable, "-c", NAPPERS], stdin=subprocess.PIPE))
    daemon.tracectl("start", "--off-cpu", "--pid", nappers.pid)
    before = daemon.status()

    def elapsed(key):
        return daemon.status()[key] - before[key]

    wait_until(lambda: elapsed("uptimeNs") > 6.5e9, "two rounds of the CPU budget")
    assert elapsed("cpuNs") > max_cpus * elapsed("uptimeNs")
    assert daemon.status()["slowdown"] < 10


def test_deadlock_older_than_the_start_shows_in_each_window_with_its_stacks(new_daemon, deadlock):
    daemon = new_daemon(Backend="bpf")
    daemon.tracectl("start", "--off-cpu", "--pid", deadlock().pid)
    wait_until(lambda: len(daemon.closed_chunks()) >= 3, "three chunks")

    for chunk in daemon.closed_chunks()[:3]:
        start, end = chunk_span(chunk)
        assert_deadlocked_for(daemon.tracectl.folded("convert", chunk, "--time=blocked"), end - start)

        since, until = start + timedelta(milliseconds=100), end - timedelta(milliseconds=200)
        profile = daemon.tracectl.folded("export", "--time=wall", *window(since, until))
        assert_deadlocked_for(profile, until - since)
        assert "[truncated]" not in profile.frames


def test_open_wait_is_counted_once_across_exports_changes_of_settings_and_its_end(new_daemon, deadlock):
    daemon, workload = new_daemon(Backend="bpf", ChunkSec=60), deadlock()
    daemon.tracectl("start", "--off-cpu", "--pid", workload.pid)
    since = datetime.now().astimezone()

    for frequency in (199, 299):
        daemon.tracectl("export", "--time=blocked", "-o", "-")
        until = datetime.now().astimezone()
        profile = daemon.tracectl.folded("export", "--time=blocked", *window(since, until))
        assert_deadlocked_for(profile, until - since)
        daemon.tracectl("start", "--frequency", frequency)
    until = datetime.now().astimezone()
    daemon.tracectl("export", "--time=blocked", "-o", "-")
    workload.finish()
    daemon.tracectl("stop")

    profile = daemon.tracectl.folded("export", "--time=blocked", *window(since, until))
    assert_deadlocked_for(profile, until - since)


def test_only_a_window_with_a_part_before_off_cpu_is_warned_of_missing_waits(new_daemon, deadlock):
    daemon, workload = new_daemon(Backend="bpf"), deadlock()
    daemon.record(workload.pid)
    before = now()
    daemon.tracectl("start", "--off-cpu")
    after = now()
    wait_until(lambda: len(daemon.closed_chunks()) >= 3, "three chunks")

    assert "holds no waits for" in daemon.tracectl("report", "--time=wall", "--since", before).stderr
    messages = daemon.tracectl("report", "--time=wall", "--since", after).stderr.splitlines()
    assert [message for message in messages if "inlined functions" not in message] == []


def test_input_with_waits_and_no_cpu_time_names_the_flag_for_them(thirds, tmp_path):
    trace = tmp_path / "waits.nettrace"
    thirds.daemon.tracectl("export", "--last=1h", "--time=blocked", "-o", trace)

    assert "give --time wall" in thirds.daemon.tracectl("report", trace, expect=1).stderr


def test_stopped_process_is_left_stopped_and_shows_where_it_stands(new_daemon, deadlock, cleanup):
    daemon, workload = new_daemon(Backend="bpf"), deadlock()
    os.kill(workload.pid, signal.SIGSTOP)
    cleanup.callback(os.kill, workload.pid, signal.SIGCONT)
    wait_until(lambda: processes.status(workload.pid)["State"].startswith("T"), "the stop")
    daemon.tracectl("start", "--off-cpu", "--pid", workload.pid)

    assert daemon.tracectl.folded("export", "--time=blocked").frames >= {"waiter!main", *DEADLOCKED}
    assert processes.status(workload.pid)["State"].startswith("T")


@pytest.mark.parametrize("scope", ["pid", "cgroup"])
def test_waits_outside_the_scope_are_not_recorded(new_daemon, deadlock, launch, cleanup, scope):
    cgroups = cleanup.enter_context(Cgroups())
    inside = deadlock(*cgroups.command(cgroups.make("inner/most")))
    outside, daemon = launch("shares"), new_daemon(Backend="bpf")
    daemon.tracectl("start", "--off-cpu", f"--{scope}", inside.pid if scope == "pid" else cgroups.slice)
    outside.work(50)
    inside.work(0)

    profile = daemon.tracectl.folded("export", "--time=wall")
    assert profile.processes == {"waiter"}
    assert profile.frames >= {"waiter!main", *DEADLOCKED}


def test_open_wait_of_a_dotnet_thread_has_managed_names(new_daemon, cleanup):
    daemon = new_daemon(Backend="bpf", ChunkSec=60)
    spinner = cleanup.enter_context(dotnet.Spinner("dotnet", dotnet.build("Spinner") / "Spinner.dll"))
    spinner.await_sleep()
    daemon.tracectl("start", "--off-cpu", "--pid", spinner.pid)

    def waits_in_main():
        profile = daemon.tracectl.folded("export", "--time=blocked", "--tid", spinner.pid)
        assert "[truncated]" not in profile.frames
        return any(frame.startswith("Spinner!Spinner.Program::Main(") for frame in profile.frames)

    wait_until(waits_in_main, "the name of Main", 30)


@pytest.mark.parametrize("flag", ["--off-cpu", "--time=blocked"])
def test_record_gives_the_waits_of_a_command(tracectl, program, tmp_path, flag):
    needs.root("sampling")
    report, output = tmp_path / "report", tmp_path / "waits.nettrace"
    command = waiter.command(program, "thirds", report)
    tracectl("record", flag, "-o", output, "--", *command, stdin=b"400\n")

    naps_ns = tracectl.folded("convert", output, "--time=blocked").inclusive_ns("waiter!take_nap")
    assert naps_ns == pytest.approx(waiter.measured(report.read_text())["take_nap"], rel=0.05)


def test_perf_back_end_refuses_and_goes_on_as_it_was(new_daemon, launch):
    daemon, workload = new_daemon(Backend="perf"), launch("shares")
    daemon.record(workload.pid)

    assert "Backend=bpf" in daemon.tracectl("start", "--off-cpu", expect=1).stderr
    since = now()
    workload.work(100)
    assert "shares!parse_json" in daemon.tracectl.folded("export", "--since", since).frames


def test_configured_off_cpu_without_bpf_gives_a_note_and_cpu_time(new_daemon, launch):
    workload = launch("shares")
    daemon = new_daemon(Backend="perf", OffCpu="yes", Autostart="yes", Pids=workload.pid)
    workload.work(200)

    assert "blocked time is not recorded without BPF" in daemon.tracectl("status").stdout
    assert "shares!parse_json" in daemon.tracectl.folded("export").frames


def test_time_after_the_last_process_has_ended_is_not_said_to_lack_waits(new_daemon, program):
    daemon = new_daemon(Backend="bpf", OffCpu="yes")
    with Workload(program, "deadlock") as workload:
        daemon.record(workload.pid)
        since = now()
        wait_until(daemon.closed_chunks, "a chunk")

    time.sleep(3)
    assert "holds no waits" not in daemon.tracectl("report", "--time=wall", "--since", since).stderr
