"""The daemon gives a report's tables as its files do, and --focus meets names that only --symbols has."""

import shutil

import pytest

from harness import elves, needs, workloads
from harness.daemon import Daemon
from harness.recording import Recording
from harness.workloads import FRAME_POINTERS, Workload

pytestmark = pytest.mark.usefixtures("private_symbol_cache")


@pytest.fixture(scope="module")
def stripped(new_folder):
    """A recording, and the flag that names its frames."""
    needs.root("the daemon")
    program = workloads.compile_to(new_folder(), "shares", flags=(*FRAME_POINTERS, "-g"), sanitize=False)
    shutil.copy(program, symbols := new_folder())
    elves.split_debug_file(program, new_folder() / "shares.debug")
    with Daemon(new_folder()) as daemon:
        with Workload(program) as workload:
            recording = Recording.make(daemon, workload, cpu_ms=600)
        yield recording, f"--symbols={symbols}"


@pytest.mark.parametrize(
    ("member", "flags"),
    [
        ("callers", ["--callers=shares!*"]),
        ("callees", ["--callees=shares!*"]),
        ("tree", ["--tree"]),
        ("lines", ["--lines"]),
        ("functions", ["--focus=shares!*", "--ignore=vmlinux!*"]),
    ],
)
def test_daemon_gives_the_table_that_its_files_give(stripped, member, flags):
    recording, _ = stripped
    daemon, asked = recording.daemon, ("report", *recording.window, *flags)
    assert daemon.tracectl.json(*asked)[member] == daemon.tracectl.json(*asked, daemon.store)[member]


def test_focus_of_a_flag_or_a_pin_takes_the_names_of_symbols(stripped):
    recording, symbols = stripped
    tracectl = recording.daemon.tracectl
    [callee] = tracectl.json("report", *recording.window, symbols, "--callers=parse_json")["callers"][
        "functions"
    ]
    assert [call["name"] for call in callee["calls"]] == ["shares!read_request"]

    tracectl("pin", *recording.window, "--focus=parse_json", "--name=parsing")
    assert "matches no frame" in tracectl("report", "--pin=parsing", expect=1).stderr
    for selection in ((*recording.window, "--focus=parse_json"), ("--pin=parsing",)):
        assert tracectl.json("report", *selection, symbols)["totalNs"] == callee["inclusive"]
