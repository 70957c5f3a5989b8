"""`tracectl record` profiles one command and its children, with no daemon installed."""

import os

import pytest

from harness import folded, needs
from harness.recording import SHARES
from harness.ticks import Ticks


@pytest.fixture
def record(tracectl, tmp_path):
    needs.root("sampling")
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    def run(*command, **options):
        output = tmp_path / "out.folded"
        flags = ("--frequency", 999, "--format", "folded", "-o", output)
        result = tracectl("record", *flags, "--", *command, env={"TMPDIR": str(scratch)}, **options)
        assert list(scratch.iterdir()) == []
        return result, folded.parse(output.read_text())

    return run


def test_record_gives_the_commands_shares_and_passes_its_streams_on(record, compiled):
    program = compiled("shares")
    with Ticks(os.getpid()) as ticks:
        result, profile = record("sh", "-c", 'echo $$ >&2; exec "$0"', program, stdin=b"1500\n")
    [pid] = [int(line) for line in result.stderr.splitlines() if line.isdecimal()]

    assert result.stdout.startswith("ready\nready\n")
    main_ns = profile.inclusive_ns("shares!main")
    assert main_ns == pytest.approx(ticks.ns_by_pid[pid], rel=0.05)
    for function, (caller, percent) in SHARES.items():
        assert 100 * profile.inclusive_ns(caller, function) / main_ns == pytest.approx(percent, abs=3)


def test_record_takes_a_focus_and_loses_nothing_to_a_mistyped_one(tracectl, compiled, tmp_path):
    needs.root("sampling")

    def record(glob):
        output = tmp_path / "out.folded"
        flags = ("--frequency=999", "--focus", glob, "-o", output)
        result = tracectl("record", *flags, "--", compiled("shares"), stdin=b"300\n")
        return result.stderr, folded.parse(output.read_text()).frames

    assert SHARES.keys() & record("parse_json")[1] == {"shares!parse_json"}
    message, frames = record("parse_jsno")
    assert "The nearest: shares!parse_json." in message
    assert {"shares!parse_json", "shares!scan_rows"} <= frames


def test_record_takes_the_commands_children_and_no_bystander(record, compiled, launch):
    bystander = launch("phases")
    bystander.begin(800)
    _, profile = record(compiled("family"), stdin=b"100\n")
    bystander.wait()

    assert "family!in_grandchild" in profile.frames
    assert "phases" not in profile.processes


def test_record_keeps_the_profile_of_a_command_that_fails(record, compiled):
    result, profile = record("sh", "-c", f"{compiled('shares')}; exit 42", stdin=b"100\n", expect=None)

    assert "42" in result.stderr or result.returncode == 42
    assert "shares!parse_json" in profile.frames


def test_record_of_a_missing_command_names_it_and_leaves_no_file(tracectl, tmp_path):
    needs.root("sampling")
    result = tracectl("record", "--", "no-such-command", cwd=tmp_path, expect=1)

    assert "no-such-command" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_record_sums_up_as_json(tracectl, compiled, tmp_path):
    needs.root("sampling")
    command = ("sh", "-c", f"echo 500 | {compiled('shares')} >/dev/null")
    summary = tracectl.json("record", "--frequency", 999, "-o", tmp_path / "out.nettrace", "--", *command)

    assert summary["bytes"] == (tmp_path / "out.nettrace").stat().st_size
    assert summary["samples"] >= 450
