"""MaxMemory holds, what does not fit it shows, and nothing grows with the processes that come and go."""

import base64
import os
import re
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import elves, processes, sanitizers
from harness.commands import now, run, wait_until
from harness.daemon import FREQUENCY_HZ
from harness.paths import BUILD
from harness.workloads import Workload

MIB = 1 << 20
SMALL_BYTES = 48 * MIB
NAME_BYTES = 1000


def own_bytes(pid):
    return 1024 * int(processes.status(pid)["RssAnon"].removesuffix("kB"))


def kernel_bytes(pid):
    """By the kernel's own account: of each BPF map, and of each perf ring that is mapped."""
    map_bytes = 0
    for fields in processes.bpf_maps(pid).values():
        # Before Linux 6.4, it leaves out a ring's pages.
        is_ring = fields["map_type"] == "27"
        map_bytes += max(int(fields["memlock"]), is_ring * int(fields["max_entries"]))
    rings = re.findall(r"^(\w+)-(\w+) .*\[perf_event\]$", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    return map_bytes + sum(int(end, 16) - int(start, 16) for start, end in rings)


def assert_peak_within(daemon, max_bytes):
    """The peak has the pages of programs and of rings in it too, so those come off."""
    status = processes.status(daemon.pid)
    mapped_bytes = sum(1024 * int(status[key].removesuffix("kB")) for key in ("RssFile", "RssShmem"))
    peak_bytes = processes.peak_resident_bytes(daemon.pid) - mapped_bytes + kernel_bytes(daemon.pid)
    print(f"at most {peak_bytes / MIB:.1f} MiB")
    assert peak_bytes <= max_bytes or sanitizers.enabled()


def plugin_with_names(folder, name, names_bytes):
    """Beside its own functions, it has many with long names, which compress by only a quarter."""
    tails = (
        base64.b64encode(os.urandom(NAME_BYTES), b"_.").decode() for _ in range(names_bytes // NAME_BYTES)
    )
    labels = (f"{name}_{tail}"[:NAME_BYTES] for tail in tails)
    source = folder / f"{name}.s"
    lines = (f".type {label},%function\n{label}: ret\n.size {label},.-{label}\n" for label in labels)
    source.write_text('.section .note.GNU-stack,"",%progbits\n.text\n' + "".join(lines))
    return elves.plugin(folder / f"lib{name}.so", f"in_{name}", source)


@pytest.fixture
def host(compiled, cleanup):
    return lambda library: cleanup.enter_context(Workload(compiled("plugin_host", sanitize=False), library))


def test_status_counts_the_buffers_that_the_kernel_counts(daemon, launch):
    assert daemon.status()["kernelBufferBytes"] == kernel_bytes(daemon.pid) > 0

    daemon.record(launch("shares").pid)
    status = daemon.status()
    assert status["kernelBufferBytes"] == pytest.approx(kernel_bytes(daemon.pid), rel=0.02)
    assert status["maxMemoryBytes"] == max(256, 8 * os.cpu_count()) * MIB
    assert re.search(r"Memory:? +\S+ ?\S* of ", daemon.tracectl("status").stdout)


def test_rings_are_sized_to_fit(new_daemon, backend, launch):
    workload, max_bytes = launch("shares"), SMALL_BYTES + os.cpu_count() * MIB
    small, large = (new_daemon(Backend=backend, MaxMemory=size) for size in (max_bytes, "1G"))
    for daemon in (small, large):
        daemon.record(workload.pid, frequency_hz=4000)
    assert kernel_bytes(small.pid) < min(max_bytes / 3, kernel_bytes(large.pid))

    workload.work(200)
    assert "shares!parse_json" in small.tracectl.folded("export").frames
    assert_peak_within(small, max_bytes)


def test_value_too_small_for_any_recording_is_refused_with_the_least(new_folder):
    place = ("--socket", new_folder() / "control", "--store", new_folder(), "--config", "/dev/null")
    result = run(BUILD / "nettraced", *place, "-o", "Autostart=no", "-o", "MaxMemory=8M", expect=2)
    assert re.search("MaxMemory.*32M or more", result.stderr)


def test_start_whose_buffers_do_not_fit_says_so_and_changes_nothing(new_daemon, launch):
    daemon, workload = new_daemon(Backend="bpf", MaxMemory="32M"), launch("shares")
    result = daemon.tracectl("start", "--off-cpu", f"--pid={workload.pid}", expect=1)
    assert re.search(r"MaxMemory is 32M, which is too small.*Raise MaxMemory", result.stderr)
    assert not daemon.status()["recording"]


def test_program_too_large_for_the_budget_goes_unnamed_with_a_note(new_daemon, host, launch, tmp_path):
    giant, ordinary = host(plugin_with_names(tmp_path, "giant", 30 * MIB)), launch("shares")
    daemon = new_daemon(MaxMemory=SMALL_BYTES)
    daemon.record(giant.pid, ordinary.pid, frequency_hz=199)
    giant_ns = giant.work(400)
    daemon.tracectl("report")
    ordinary.work(300)

    profile = daemon.tracectl.folded("export")
    error_ns = giant.sampling_error_ns(199)
    assert profile.exclusive_ns("libgiant.so!?") == pytest.approx(giant_ns, rel=0.3, abs=error_ns)
    assert "shares!parse_json" in profile.frames
    assert "do not fit MaxMemory" in daemon.status()["note"]
    assert_peak_within(daemon, SMALL_BYTES)
    assert "libgiant.so!in_giant" in daemon.tracectl.folded("export", "--symbols", tmp_path).frames


def test_idle_programs_give_way_to_a_busy_one(new_daemon, host, tmp_path):
    """Each fits alone, and no three fit together."""
    names = [f"plugin{number}" for number in range(4)]
    workloads = [host(plugin_with_names(tmp_path, name, 4 * MIB)) for name in names]
    daemon = new_daemon(MaxMemory=SMALL_BYTES)
    daemon.record(*(workload.pid for workload in workloads), frequency_hz=199)

    def is_named(workload, name):
        since = now()
        workload.work(100)
        time.sleep(0.2)
        return f"lib{name}.so!in_{name}" in daemon.tracectl.folded("export", "--since", since).frames

    for workload, name in [*zip(workloads, names, strict=True), (workloads[0], names[0])]:
        wait_until(lambda: is_named(workload, name), name)  # noqa: B023 - called at once
    assert_peak_within(daemon, SMALL_BYTES)


def test_names_of_generated_code_beyond_the_budget_drop_the_oldest_with_a_note(new_daemon, launch, cleanup):
    workload, daemon = launch("jit_writer", sanitize=False), new_daemon(MaxMemory=SMALL_BYTES, ChunkSec=60)
    (address,) = re.findall(r"^(\w+)-\w+ rwxp", Path(f"/proc/{workload.pid}/maps").read_text(), re.MULTILINE)
    perf_map = Path(f"/tmp/perf-{workload.pid}.map")
    cleanup.callback(perf_map.unlink)
    others = (f"{16 * number + 16:x} 10 {'m' * NAME_BYTES}\n" for number in range(20 * MIB // NAME_BYTES))
    perf_map.write_text(f"{''.join(others)}{address} 10 newest\n")

    daemon.record(workload.pid, frequency_hz=199)
    workload.work(200)
    wait_until(lambda: "[anon]!newest" in daemon.tracectl.folded("export").frames, "the name")
    assert "generated code do not fit MaxMemory" in daemon.status()["note"]
    assert_peak_within(daemon, SMALL_BYTES)


def test_mappings_beyond_the_budget_are_dropped_and_read_again(new_daemon, launch):
    hoarders, ordinary = [launch("churn", sanitize=False) for _ in range(5)], launch("shares")
    daemon = new_daemon(MaxMemory=SMALL_BYTES)
    daemon.record(ordinary.pid, *(hoarder.pid for hoarder in hoarders), frequency_hz=199)
    for hoarder in hoarders:
        hoarder.work(0)
    wait_until(lambda: "mappings do not fit MaxMemory" in (daemon.status()["note"] or ""), "the note")

    since = now()
    ordinary.work(200)
    for hoarder in hoarders:
        hoarder.work(0)
    profile = daemon.tracectl.folded("export", "--since", since)
    assert {"shares!parse_json", "churn!main"} <= profile.frames
    assert_peak_within(daemon, SMALL_BYTES)


def test_memory_of_a_large_program_goes_back_to_the_kernel_after_it_exits(new_daemon, host, tmp_path):
    # A sanitizer holds on to freed memory.
    no_quarantine = f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:quarantine_size_mb=1"
    daemon = new_daemon(wrapper=("env", no_quarantine))
    giant = host(plugin_with_names(tmp_path, "giant", 40 * MIB))
    daemon.record(giant.pid, frequency_hz=199)
    giant.work(200)
    assert "libgiant.so!in_giant" in daemon.tracectl.folded("export").frames
    loaded_bytes = own_bytes(daemon.pid)

    giant.finish()
    wait_until(lambda: own_bytes(daemon.pid) < loaded_bytes - 25 * MIB, "the memory to go back")


def test_tables_descriptors_and_memory_level_off_under_thousands_of_short_processes(
    daemon, compiled, cleanup, new_folder, launch
):
    program = shutil.copy("/bin/true", new_folder())
    swarm = cleanup.enter_context(Workload(compiled("swarm", sanitize=False), program))
    in_kernel = launch("syscalls")
    daemon.record(swarm.pid, in_kernel.pid, frequency_hz=99)
    # The first sample brings the kernel's symbols, once. The perf back end may get none from the swarm.
    in_kernel.work(200)

    def has_let_go():
        return not processes.descriptors(daemon.pid, program)

    def size_after(process_count):
        swarm.work(process_count)
        daemon.tracectl("report")
        wait_until(has_let_go, "the last process to be forgotten")
        return len(processes.descriptors(daemon.pid)), own_bytes(daemon.pid)

    descriptors, memory_bytes = size_after(2000)
    later_descriptors, _ = size_after(4000)
    assert later_descriptors <= descriptors + 2
    assert daemon.status()["lost"] == 0
    # A process takes 1 KiB in the tables.
    wait_until(lambda: own_bytes(daemon.pid) < memory_bytes + MIB or sanitizers.enabled(), "level memory", 30)


def test_samples_that_a_full_ring_drops_are_counted_stored_and_shown(new_daemon, backend, launch, tracectl):
    daemon, workload = (
        new_daemon(Backend=backend, MaxMemory=SMALL_BYTES + os.cpu_count() * MIB),
        launch("shares"),
    )
    frequency_hz = 4 * FREQUENCY_HZ
    daemon.record(workload.pid, frequency_hz=frequency_hz)
    os.kill(daemon.pid, signal.SIGSTOP)
    worked_ns = workload.work(2500 if backend == "bpf" else 300, frequency_hz)
    os.kill(daemon.pid, signal.SIGCONT)

    warnings = daemon.tracectl("report").stderr
    status = daemon.status()
    dropped = {loss["reason"]: loss["samples"] for loss in status["losses"]}["ring-full"]
    assert dropped > 0
    assert status["samples"] + status["lost"] == pytest.approx(worked_ns * frequency_hz / 1e9, rel=0.15)
    assert "lost" in warnings
    assert "ring-full" in daemon.tracectl("status").stdout
    assert "lost" in daemon.tracectl("export", "--last", "1h", "-o", "-").stderr
    assert daemon.tracectl.json("stop")["lost"] == tracectl.json("report", daemon.store)["lost"]
