"""Inlined functions and source lines of native code, with no flag."""

import json
import os
import re
import shutil
import signal
import struct
from contextlib import suppress
from pathlib import Path

import pytest

from harness import elves, go, needs, processes, sanitizers
from harness.commands import run, wait_until
from harness.daemon import SHIPPED_CHUNK_S
from harness.fuse import Fuse
from harness.ticks import Ticks
from harness.workloads import SOURCES, Workload

MIB = 1 << 20
SHARES = {"parse": 50, "scan": 30, "pack": 20}
PREFIXES = {"cpp": "shop::", "rs": "inlined::", "go": "main."}
SERVE, MIX = "inlined!shop::serve", "inlined!shop::mix"
LACKING = "could not look up all inlined functions"


def source_of(language):
    return SOURCES / "inlined" / f"inlined.{language}"


def build(folder, language="cpp", *flags):
    program = folder / "inlined"
    if language == "go":
        go.build("debian", program, source_of("go"))
        run("strip", program)
    elif language == "rs":
        run(needs.program("rustc"), "-O", "-g", "-o", program, source_of("rs"))
    else:
        run(needs.program("g++"), "-O2", "-g", "-o", program, *flags, source_of("cpp"), cwd=folder)
    return program


def line_of(language, words):
    lines = source_of(language).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(words))


@pytest.fixture(scope="module")
def program(new_folder):
    return build(new_folder())


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(ChunkSec=SHIPPED_CHUNK_S)


@pytest.fixture
def start(cleanup):
    return lambda *command: cleanup.enter_context(Workload(*command))


def assert_inlined(profile):
    """The function's own code, between the calls, takes a thousandth of its time."""
    inlined_ns = sum(profile.inclusive_ns(SERVE, f"inlined!shop::{caller}", MIX) for caller in SHARES)
    assert inlined_ns > 0.5 * profile.inclusive_ns(SERVE)
    assert profile.exclusive_ns(SERVE) < 0.05 * profile.inclusive_ns(SERVE)


def export_after_work(daemon, workload):
    daemon.record(workload.pid)
    workload.work_unwatched(200)
    return daemon.tracectl.folded("export")


@pytest.mark.parametrize("language", PREFIXES)
def test_inlined_callers_get_their_shares_and_lines(daemon, start, new_folder, tmp_path, language):
    workload = start(build(new_folder(), language))
    daemon.record(workload.pid)
    workload.work_unwatched(1500)

    def frame(name):
        return f"inlined!{PREFIXES[language]}{name}"

    profile = daemon.tracectl.folded("export")
    for caller, percent in SHARES.items():
        assert profile.percent(frame("serve"), frame(caller), frame("mix")) == pytest.approx(percent, abs=2)
    assert LACKING not in daemon.tracectl("report").stderr

    daemon.tracectl("export", "-o", tmp_path / "out.pb.gz")
    dump = run(needs.program("go"), "tool", "pprof", "-raw", "-symbolize=none", tmp_path / "out.pb.gz").stdout
    daemon.tracectl("export", "-o", tmp_path / "out.speedscope.json")
    frames = json.loads((tmp_path / "out.speedscope.json").read_text())["shared"]["frames"]
    for caller in SHARES:
        file, line = str(source_of(language)), line_of(language, f"{caller} calls mix")
        outer_line = line_of(language, f"serve calls {caller}")
        inner, outer = f"{frame(caller)} {file}:{line}", f"{frame('serve')} {file}:{outer_line}"
        assert re.search(rf"{re.escape(inner)}\b.*\n +{re.escape(outer)}\b", dump)
        assert {"name": frame(caller), "file": file, "line": line} in frames


def test_record_of_a_short_program_has_them(tracectl, program, tmp_path):
    needs.root("sampling")
    output = tmp_path / "out.nettrace"
    tracectl("record", "--frequency", 999, "-o", output, "--", program, stdin=b"100\n")
    assert_inlined(tracectl.folded("convert", output))


@pytest.mark.parametrize("flags", [(), ("--off-cpu",)], ids=["cpu", "with waits"])
def test_each_chunk_has_them_when_it_closes(new_daemon, start, program, tracectl, flags):
    daemon, workload = new_daemon(ChunkSec=1), start(program)
    daemon.tracectl("start", "--frequency", 999, "--pid", workload.pid, *flags)
    while len(daemon.closed_chunks()) < 2:
        workload.work_unwatched(100)
    for chunk in daemon.closed_chunks()[:2]:
        assert_inlined(tracectl.folded("convert", chunk))
        assert LACKING not in tracectl("report", chunk).stderr


def test_processes_at_the_same_address_share_their_lines(daemon, start, new_folder):
    program = build(new_folder(), "cpp", "-no-pie", "-Wl,--build-id=none")
    first, second = start(program), start(program)
    daemon.record(first.pid, second.pid)
    first.work_unwatched(200)
    second.work_unwatched(200)
    daemon.tracectl("stop")

    assert_inlined(daemon.tracectl.folded("export", "--pid", second.pid))
    call_in_main = b"\x07\0inlined\x04\0main"  # a Location's module and function; its address is before
    stored = run("zstd", "-dc", *daemon.closed_chunks()).stdout_bytes
    locations = re.findall(rb"(...)\0" + call_in_main, stored, flags=re.S)
    assert 0 < len(locations) == len(set(locations))


def test_they_come_from_the_files_in_a_container_s_root(daemon, start, new_folder):
    """Only the root has the debug file, and the split DWARF that this names."""
    outside, root = new_folder(), new_folder()
    program = build(outside, "cpp", "-static", "-gsplit-dwarf")
    elves.split_debug_file(program, Path(f"{root}{elves.build_id_path(program)}"))
    inside = Path(f"{root}{outside}")
    inside.mkdir(parents=True)
    for file in outside.iterdir():
        shutil.move(file, inside)
    assert_inlined(export_after_work(daemon, start("chroot", root, program)))


def test_deleted_program_has_them_and_is_let_go(daemon, start, program, new_folder):
    copy = Path(shutil.copy(program, new_folder()))
    workload = start(copy)
    daemon.record(workload.pid)
    copy.unlink()
    workload.work_unwatched(200)
    workload.finish()

    assert_inlined(daemon.tracectl.folded("export"))
    wait_until(lambda: not processes.descriptors(daemon.pid, f"{copy} (deleted)"), "the file to be let go")


def test_file_without_lines_is_never_looked_up(daemon, start, new_folder):
    program = build(new_folder(), "cpp", "-static", "-Wl,--strip-debug")
    assert SERVE in export_after_work(daemon, start(program)).frames

    def faults():
        """Of the children that it has waited for."""
        return Path(f"/proc/{daemon.pid}/stat").read_text().rpartition(")")[2].split()[8]

    workload = start(program)
    daemon.tracectl("start", "--replace", "--frequency", 999, "--pid", workload.pid)
    wait_until(lambda: len(processes.children(daemon.pid)) == 1, "all children but the opener to end")
    before = faults()
    workload.work_unwatched(100)
    daemon.tracectl("stop")
    assert faults() == before


def test_hung_file_system_holds_up_no_other_file_s_lines(daemon, start, program, new_folder, cleanup):
    fuse = Fuse(new_folder, cleanup)
    shutil.copy(program, fuse.source / "remote")
    remote, local = fuse.launch(fuse.mount / "remote"), start(program)
    daemon.record(remote.pid, local.pid)
    remote.work_unwatched(50)
    daemon.status()
    fuse.hang()
    remote.work_unwatched(200)
    local.work_unwatched(200)

    assert_inlined(daemon.tracectl.folded("export", "--pid", local.pid))
    assert daemon.status()["lost"] == 0


def pad_dwarf(program, size_bytes):
    """Moves .debug_info to the end of the file, and adds units of 1 MiB that have no code."""
    offset, size = elves.section_span(program, ".debug_info")
    content = program.read_bytes()
    unit = struct.pack("<IHIB", MIB - 4, 4, 0, 8).ljust(MIB, b"\0")
    elves.patch_section_header(program, ".debug_info", elves.SECTION_OFFSET, len(content))
    elves.patch_section_header(program, ".debug_info", elves.SECTION_SIZE, size + size_bytes)
    with program.open("ab") as file:
        file.write(content[offset : offset + size])
        file.writelines([unit] * (size_bytes // MIB))


def watch_memory(daemon, workload, cpu_ms):
    """The most that the daemon and its children had at once while it worked."""
    peak_bytes = 0
    workload.begin(cpu_ms)
    while not workload.is_idle(0.005):
        total_kib = 0
        for pid in (daemon.pid, *processes.children(daemon.pid), *processes.line_helpers(daemon.pid)):
            try:
                total_kib += int(processes.status(pid).get("RssAnon", "0").removesuffix("kB"))
            except (FileNotFoundError, ProcessLookupError):
                continue
        peak_bytes = max(peak_bytes, 1024 * total_kib)
    workload.wait()
    return peak_bytes


def record_within_limits(daemon, workload, cpu_ms):
    daemon.record(workload.pid)
    with Ticks(workload.pid) as ticks:
        peak_bytes = watch_memory(daemon, workload, cpu_ms)
    profile, status = daemon.tracectl.folded("export"), daemon.status()

    print(f"at most {peak_bytes / MIB:.1f} MiB, and {status['cpuNs'] / 1e9:.2f} s")
    assert peak_bytes + status["kernelBufferBytes"] < status["maxMemoryBytes"] or sanitizers.enabled()
    assert (status["lost"], status["note"]) == (0, None)
    assert profile.inclusive_ns(SERVE) == pytest.approx(ticks.ns_by_pid[workload.pid], rel=0.1)
    return profile


def test_dwarf_that_does_not_fit_costs_only_its_lines(new_daemon, start, new_folder):
    folder = new_folder()
    (folder / "pad.s").write_text('.section .note.GNU-stack,""\n.section .debug_str,""\n.zero 40 << 20\n')
    program = build(folder, "cpp", "pad.s", "-Wl,--compress-debug-sections=zlib")
    daemon = new_daemon(ChunkSec=SHIPPED_CHUNK_S, MaxMemory="48M")
    record_within_limits(daemon, start(program), 1000)
    assert f"{program} are found: that does not fit MaxMemory" in daemon.log
    assert LACKING in daemon.tracectl("report").stderr

    daemon.tracectl("stop")
    assert LACKING in daemon.tracectl("report").stderr
    assert_inlined(daemon.tracectl.folded("export", "--symbols", folder))


@pytest.mark.matrix
def test_gigabyte_of_dwarf_gives_its_lines_within_the_limits(daemon, start, new_folder, cleanup):
    program = build(new_folder())
    cleanup.callback(program.unlink)
    pad_dwarf(program, 1024 * MIB)
    assert_inlined(record_within_limits(daemon, start(program), 2000))


def test_helper_has_no_rights_and_its_death_costs_only_lines(daemon, new_folder, cleanup):
    """It is caught as it waits for the split DWARF, which lies on a file system that hangs."""
    fuse, folder = Fuse(new_folder, cleanup), new_folder()
    program = build(folder, "cpp", "-gsplit-dwarf")
    program.with_suffix(".dwp").symlink_to(fuse.mount / "package")
    workload = fuse.launch(program)
    fuse.hang()
    daemon.record(workload.pid)
    workload.work_unwatched(200)
    assert SERVE in daemon.tracectl.folded("export").frames
    assert LACKING in daemon.tracectl("report").stderr

    def has_program(pid):
        with suppress(FileNotFoundError, ProcessLookupError):
            return processes.descriptors(pid, program.name)

    wait_until(lambda: any(map(has_program, processes.line_helpers(daemon.pid))), "its helper")
    [helper] = filter(has_program, processes.line_helpers(daemon.pid))
    status = processes.status(helper)
    assert (int(status["CapPrm"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    os.kill(helper, signal.SIGKILL)
    fuse.answer()

    wait_until(lambda: f"functions of {program} are found" in daemon.log, "the warning")
    assert daemon.status()["lost"] == 0
