"""A stripped program that a daemon recorded gets its names from --symbols."""

import re
import shutil
import socket
import struct
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import dotnet, elves, needs, workloads
from harness.commands import now
from harness.daemon import Daemon
from harness.recording import SHARES, Recording
from harness.symbol_servers import SymbolServer, debuginfod
from harness.workloads import FRAME_POINTERS, Workload

ENABLE_JITDUMP = b"DOTNET_IPC_V1\0" + struct.pack("<HBBHI", 24, 4, 5, 0, 2)


@dataclass(frozen=True)
class Stripped:
    program: Path
    unstripped: Path
    debug_file: Path
    build_id: str
    recording: Recording


pytestmark = pytest.mark.usefixtures("private_symbol_cache")


@pytest.fixture(scope="module")
def stripped(new_folder):
    needs.root("the daemon")
    program = workloads.compile_to(new_folder(), "shares", flags=(*FRAME_POINTERS, "-g"), sanitize=False)
    unstripped = Path(shutil.copy(program, new_folder()))
    debug_file = new_folder() / "shares.debug"
    elves.split_debug_file(program, debug_file)
    with Daemon(new_folder()) as daemon:
        with Workload(program) as workload:
            recording = Recording.make(daemon, workload, cpu_ms=1000)
        assert "shares!?" in recording.profile().frames
        assert not SHARES.keys() & recording.profile().frames
        yield Stripped(program, unstripped, debug_file, elves.build_id(program), recording)


@pytest.fixture(params=["convert", "export"])
def profile_with(request, stripped):
    daemon = stripped.recording.daemon
    verb = ("convert", daemon.store) if request.param == "convert" else ("export",)
    return lambda place: daemon.tracectl.folded(*verb, *stripped.recording.window, "--symbols", place)


def assert_named(profile):
    for function, (caller, percent) in SHARES.items():
        assert profile.percent("shares!main", caller, function) == pytest.approx(percent, abs=8)


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("shares", "unstripped"),
        ("deep/down/any-name", "debug_file"),
        (".build-id/{head}/{tail}.debug", "debug_file"),
        ("_.debug/elf-buildid-sym-{head}{tail}/_.debug", "debug_file"),
        ("shares/elf-buildid-{head}{tail}/shares", "unstripped"),
    ],
)
def test_names_come_from_each_kind_of_folder(stripped, profile_with, tmp_path, path, source):
    file = tmp_path / path.format(head=stripped.build_id[:2], tail=stripped.build_id[2:])
    file.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(getattr(stripped, source), file)
    assert_named(profile_with(tmp_path))


def test_names_come_from_debuginfod(stripped, profile_with):
    with debuginfod(stripped.debug_file.parent, stripped.build_id) as url:
        assert_named(profile_with(url))


def test_file_that_debuginfod_lacks_is_reported_as_not_found(stripped, tmp_path):
    other = elves.plugin(tmp_path / "served" / "other.so", "other", "-g")
    with debuginfod(other.parent, elves.build_id(other)) as url:
        result = stripped.recording.daemon.tracectl("report", *stripped.recording.window, "--symbols", url)
    assert f"no names for shares (build id {stripped.build_id}): no such file was found" in result.stderr


def test_names_come_from_a_symbol_server(stripped, profile_with):
    with SymbolServer() as server:
        server.files[f"_.debug/elf-buildid-sym-{stripped.build_id}/_.debug"] = (
            stripped.debug_file.read_bytes()
        )
        assert_named(profile_with(server.url))


def test_export_has_the_result_and_warnings_that_it_has_without_the_flag(stripped, tmp_path):
    tracectl = stripped.recording.daemon.tracectl
    flags = ("export", "--last=1h", "--until", stripped.recording.until, "-o", tmp_path / "out.folded")
    plain = tracectl.json(*flags)
    late = tracectl.json(*flags, "--symbols", stripped.program.parent)

    own = [warning for warning in late["warnings"] if warning.startswith("--symbols")]
    assert any(f"{stripped.program} is stripped" in warning for warning in own)
    assert "only partly held" in plain["warnings"][0]
    assert late == plain | {"warnings": plain["warnings"] + own}


def test_pinned_window_gets_its_names(stripped):
    tracectl = stripped.recording.daemon.tracectl
    tracectl("pin", *stripped.recording.window, "--name=kept")
    assert_named(tracectl.folded("export", "--pin=kept", "--symbols", stripped.debug_file.parent))


def test_export_fails_in_the_words_of_the_side_that_failed(stripped, tmp_path):
    tracectl = stripped.recording.daemon.tracectl
    flags = ("export", *stripped.recording.window, "--symbols", tmp_path)

    nobody = tracectl(*flags, "--comm=nobody", "-o", tmp_path / "out", expect=1)
    assert f"has samples of shares (pid {stripped.recording.pid})" in nobody.stderr
    assert "No space left" in tracectl(*flags, "--format=nettrace", "-o/dev/full", expect=1).stderr
    assert "not running" in tracectl(*flags, "--socket", tmp_path / "none", "-o-", expect=1).stderr
    assert not (tmp_path / "out").exists()


def test_report_of_the_daemon_takes_symbols(stripped):
    flags = (*stripped.recording.window, "--symbols", stripped.debug_file.parent, "-n1")
    report = stripped.recording.daemon.tracectl.json("report", *flags)
    assert [function["name"] for function in report["functions"]] == ["shares!spin_steps"]


def test_record_takes_symbols(tracectl, stripped, tmp_path):
    flags = ("--symbols", stripped.debug_file.parent, "-o", tmp_path / "out.folded")
    tracectl("record", *flags, "--", stripped.program, stdin=b"300\n")
    assert "shares!read_request;shares!parse_json" in (tmp_path / "out.folded").read_text()


def precompiled_methods(command, assembly, folder):
    """The assembly's path, and map lines for its methods, from the jitdump of a run that nobody records."""
    with dotnet.Spinner(
        "env", f"TMPDIR={folder}", f"DOTNET_PerfMapJitDumpPath={folder}", *command
    ) as witness:
        witness.ask(10, "precompiled")
        with socket.socket(socket.AF_UNIX) as diagnostics:
            diagnostics.connect(str(next(folder.glob("dotnet-diagnostic-*"))))
            diagnostics.sendall(ENABLE_JITDUMP)
            assert diagnostics.recv(24, socket.MSG_WAITALL)[20:] == bytes(4)
        maps = Path(f"/proc/{witness.pid}/maps").read_text()
    heads = re.findall(rf"^(\w+)-\w+ r--. 0+ .* (/.*/{assembly}.dll)$", maps, re.MULTILINE)
    dump = (folder / f"jit-{witness.pid}.dump").read_bytes()

    lines, offset = [], 40
    while offset + 56 < len(dump):
        length, address, size = struct.unpack_from("<4xI24xQQ", dump, offset)
        name = dump[offset + 56 : offset + length].partition(b"\0")[0].decode()
        if method := re.search(rf"\[{assembly}\] (\S+::\w+)\(.*\[PreJIT\]$", name):
            base = max(int(start, 16) for start, _ in heads if int(start, 16) <= address)
            lines.append(f"{address - base:08X} {size:02X} {method[1]}\n")
        offset += length
    return Path(heads[0][1]), lines


def test_ready_to_run_code_is_named_from_a_map_with_its_assemblys_signature(new_daemon, cleanup, new_folder):
    # This keeps the precompiled code in use.
    command = ("DOTNET_TieredCompilation=0", "dotnet", dotnet.build("Spinner") / "Spinner.dll")
    assembly, lines = precompiled_methods(command, "System.Runtime.Numerics", new_folder())
    signature = re.findall(rb"R2RM(.{16})\x01\0\0\0", assembly.read_bytes(), re.DOTALL)[0].hex()
    name = "system.runtime.numerics.ni.r2rmap"
    content = "".join([f"FFFFFFFF 00 {signature.upper()}\n", "FFFFFFFE 00 1\n", *lines])
    server = cleanup.enter_context(SymbolServer())
    server.files[f"{name}/r2rmap-v1-{signature}/{name}"] = content.encode()

    daemon = new_daemon(AttachDotnet="no")
    spinner = cleanup.enter_context(dotnet.Spinner("env", *command))
    daemon.record(spinner.pid)
    spinner.ask(100, "precompiled")
    daemon.tracectl("report")  # by its answer the files are read
    export = ("export", "--since", now())
    spinner.ask(400, "precompiled")
    daemon.tracectl("stop")

    unnamed_ns = daemon.tracectl.folded(*export).inclusive_ns(f"{assembly.name}!?")
    profile = daemon.tracectl.folded(*export, "--symbols", server.url)
    assert unnamed_ns > 200e6
    assert profile.inclusive_ns(f"{assembly.name}!System.Numerics.BigInteger::Pow") > 0.9 * unnamed_ns
