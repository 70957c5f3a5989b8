"""A stripped program that a daemon recorded gets its names from --symbols."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import elves, needs, workloads
from harness.daemon import Daemon
from harness.recording import SHARES, Recording
from harness.symbol_servers import SymbolServer, debuginfod
from harness.workloads import FRAME_POINTERS, Workload


@dataclass(frozen=True)
class Stripped:
    program: Path
    unstripped: Path
    debug_file: Path
    build_id: str
    recording: Recording


@pytest.fixture(autouse=True)
def _private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")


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
        server.files[f"_.debug/elf-buildid-sym-{stripped.build_id}/_.debug"] = stripped.debug_file.read_bytes()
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
    assert [function["name"] for function in report["functions"]] == ["shares!parse_json"]


def test_record_takes_symbols(tracectl, stripped, tmp_path):
    flags = ("--symbols", stripped.debug_file.parent, "-o", tmp_path / "out.folded")
    tracectl("record", *flags, "--", stripped.program, stdin=b"300\n")
    assert "shares!read_request;shares!parse_json" in (tmp_path / "out.folded").read_text()
