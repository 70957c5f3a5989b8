"""Perf maps and jitdumps name generated code, whatever state they are in."""

import os
import re
import time
from pathlib import Path

import pytest

from harness import needs, processes, sanitizers
from harness.commands import NOBODY, now
from harness.jit_files import JITDUMP_HEADER, jitdump_load, jitdump_record
from harness.workloads import SOURCES, Workload

UNNAMED = "[anon]!?"


def code_address(pid):
    mapping = re.search(r"^(\w+)-\w+ rwxp", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
    assert mapping
    return int(mapping[1], 16)


def map_of(pid, cleanup):
    path = Path(f"/tmp/perf-{pid}.map")
    cleanup.callback(path.unlink, missing_ok=True)
    return path


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


class Jit:
    """A recorded jit_writer, whose perf map is the test's to write."""

    def __init__(self, daemon, workload, cleanup):
        self.daemon, self.workload = daemon, workload
        self.address = code_address(workload.pid)
        self.map = map_of(workload.pid, cleanup)
        daemon.record(workload.pid)

    def line(self, name):
        return f"{self.address:x} 10 {name}\n".encode()

    def leaves(self):
        """What the generated code is called during some new work."""
        since = now()
        self.workload.work(60)
        frames = self.daemon.tracectl.folded("export", "--since", since).frames
        return {frame for frame in frames if frame.startswith("[anon]!")}


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(ChunkSec=60)


@pytest.fixture
def jit(daemon, launch, cleanup):
    return Jit(daemon, launch("jit_writer"), cleanup)


def test_map_with_0x_prefixes_and_damaged_lines_gives_its_good_names(jit):
    junk = (
        b"\n\0\xff\nzz 10 a\n1 \n0 ffffffffffffffff all\nffffffffffffffff 10 wraps\n"
        + b"x" * 2_000_000
        + b"\n"
    )
    jit.map.write_bytes(junk + b"0x%016x 0x10 long A.leaf(long, int)\r\n" % jit.address + junk)
    assert jit.leaves() == {"[anon]!long A.leaf(long, int)"}


def test_half_written_last_line_counts_once_it_is_whole(jit):
    line = jit.line("whole_name")
    jit.map.write_bytes(line[:-6])
    assert jit.leaves() == {UNNAMED}
    append(jit.map, line[-6:])
    assert jit.leaves() == {"[anon]!whole_name"}


def test_map_written_after_the_last_sample_names_the_open_chunk(jit):
    assert jit.leaves() == {UNNAMED}
    jit.map.write_bytes(jit.line("late"))
    assert jit.daemon.tracectl.folded("export").percent("[anon]!late") > 80


def test_reused_address_has_the_name_that_held_at_the_samples_time(jit):
    jit.map.write_bytes(jit.line("first"))
    first_ns = jit.workload.work(300)
    assert jit.daemon.tracectl.folded("export").percent("[anon]!first") > 90
    first_ns += jit.workload.work(200)
    time.sleep(0.3)  # a line is dated to within 100 ms
    append(jit.map, jit.line("second"))
    second_ns = jit.workload.work(250)

    profile = jit.daemon.tracectl.folded("export")
    spent_ns = [profile.inclusive_ns(f"[anon]!{name}") for name in ("first", "second")]
    assert spent_ns == pytest.approx([first_ns, second_ns], rel=0.1)


def test_map_that_is_truncated_rewritten_or_replaced_is_read_anew(jit):
    jit.map.write_bytes(jit.line("a_long_first_name"))
    assert jit.leaves() == {"[anon]!a_long_first_name"}
    for name in ("short", "equal", "longer_than_any_name_before"):
        jit.map.write_bytes(jit.line(name))
        assert jit.leaves() == {f"[anon]!{name}"}
    jit.map.unlink()
    jit.map.write_bytes(jit.line("replaced"))
    assert jit.leaves() == {"[anon]!replaced"}


def test_map_of_gigabytes_gives_its_newest_names_in_bounded_memory(jit):
    before_bytes = processes.peak_resident_bytes(jit.daemon.pid)
    with jit.map.open("wb") as file:
        file.seek(8 << 30)
        file.writelines(b"\n%x 10 %s" % (16 * index, b"f" * 100) for index in range(200_000))
        file.write(b"\n" + jit.line("newest"))

    assert any(jit.leaves() == {"[anon]!newest"} for _ in range(100))
    limit_mib = 400 if sanitizers.enabled() else 64  # AddressSanitizer holds on to freed memory
    assert processes.peak_resident_bytes(jit.daemon.pid) - before_bytes < limit_mib << 20


@pytest.mark.parametrize("fault", ["fifo", "link", "foreign", "left over"])
def test_map_that_is_not_the_processs_own_regular_file_is_ignored(daemon, launch, cleanup, tmp_path, fault):
    workload = launch("jit_writer")
    path, line = map_of(workload.pid, cleanup), b"%x 10 wrong\n" % code_address(workload.pid)
    if fault == "fifo":
        os.mkfifo(path)
    elif fault == "link":
        (tmp_path / "other").write_bytes(line)
        path.symlink_to(tmp_path / "other")
    else:
        path.write_bytes(line)
        if fault == "foreign":
            os.chown(path, NOBODY, NOBODY)
        else:
            os.utime(path, (time.time() - 60,) * 2)

    jit = Jit(daemon, workload, cleanup)
    assert jit.leaves() == {UNNAMED}
    path.unlink()
    path.write_bytes(jit.line("right"))
    assert jit.leaves() == {"[anon]!right"}


def test_map_in_another_pid_namespace_is_found_by_the_inner_pid_even_after_the_exit(
    daemon, compiled, cleanup
):
    # The program is opened before its folder is hidden.
    script = (
        f"exec 3<{compiled('jit_writer', sanitize=False)}; mount -t tmpfs none /tmp; exec /proc/self/fd/3"
    )
    outside = cleanup.enter_context(
        Workload("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script)
    )
    (pid,) = processes.children(outside.pid)
    address = code_address(pid)
    map_of(pid, cleanup).write_text(f"{address:x} 10 on_the_host\n")
    daemon.record(pid)
    Path(f"/proc/{pid}/root/tmp/perf-1.map").write_text(f"{address:x} 10 inside\n")
    outside.work(100)
    outside.finish()

    assert daemon.tracectl.folded("export", "--pid", pid).percent("[anon]!inside") > 80


def test_jitdump_dates_each_name_exactly_and_damage_costs_only_what_follows(
    daemon, compiled, new_folder, cleanup
):
    dump = new_folder() / "jit-1.dump"
    dump.touch()
    workload = cleanup.enter_context(Workload(compiled("jit_writer"), dump))
    address = code_address(workload.pid)
    daemon.record(workload.pid)

    append(dump, JITDUMP_HEADER + jitdump_record(2, 0, bytes(700_000)))
    ticked_ns = []
    for name, cpu_ms in (("first", 100), ("second", 200)):
        append(dump, jitdump_load(time.monotonic_ns(), address, 16, name))
        ticked_ns.append(workload.work(cpu_ms))
    append(dump, bytes(16) + jitdump_load(0, address, 16, "after_the_damage"))
    ticked_ns[-1] += workload.work(50)

    profile = daemon.tracectl.folded("export")
    spent_ns = [profile.inclusive_ns(f"[anon]!{name}") for name in ("first", "second")]
    assert spent_ns == pytest.approx(ticked_ns, rel=0.1)


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_is_named_by_its_perf_map_only_for_want_of_its_frames(
    new_daemon, backend, new_folder, cleanup, flag
):
    daemon = new_daemon(Backend=backend, ChunkSec=60)
    command = [needs.program("node"), flag, "--no-turbo-inlining", SOURCES / "hot.js"]
    node = cleanup.enter_context(Workload("env", "--chdir", new_folder(), *command))
    map_of(node.pid, cleanup)
    daemon.record(node.pid)
    node.work(500)
    node.finish()  # a jitdump is buffered until then

    profile = daemon.tracectl.folded("export")
    names = [frame for frame in profile.frames if "hotLoop" in frame]
    if backend == "perf" and flag == "--perf-prof":
        assert not names
    else:
        (hot,) = names
        assert hot.endswith("hot.js!hotLoop") if backend == "bpf" else hot.startswith("[anon]!hotLoop ")
        assert profile.percent(hot) > 70
