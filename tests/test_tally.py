"""The last line of a run hides no test."""

import shutil
import sys

import pytest

from harness.commands import run
from harness.paths import ROOT

TESTS = """
import pathlib, pytest
@pytest.fixture
def broken(): raise OSError
def test_good(): pass
def test_bad(): assert False
def test_bad_fixture(broken): pass
def test_skipped(): pytest.skip()
@pytest.mark.flaky(reruns=1)
def test_good_the_second_time():
    marker = pathlib.Path("marker")
    was_run = marker.exists()
    marker.touch()
    assert was_run
@pytest.mark.parametrize("number", range(3))
def test_unwanted(number): pass
"""


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (("-n0", "-k", "not unwanted"), "2 passed, 2 failed, 1 skipped, 1 reruns, 3 deselected"),
        (("-n2", "-k", "not unwanted"), "2 passed, 2 failed, 1 skipped, 1 reruns, 3 deselected"),
        (("test_some.py::test_good",), "1 passed, 0 failed, 0 skipped, 0 reruns, 0 deselected"),
    ],
)
def test_last_line_counts_reruns_and_deselected_tests(tmp_path, arguments, line):
    (tmp_path / "test_some.py").write_text(TESTS)
    command = (sys.executable, "-m", "pytest", "-p", "harness.tally", *arguments)
    result = run(*command, cwd=tmp_path, env={"PYTHONPATH": str(ROOT / "tests")}, expect=None)
    assert result.stdout.splitlines()[-1] == line


@pytest.mark.parametrize(
    ("test_command", "code", "passed", "failed", "rest"),
    [
        ("echo 5 passed, 0 failed, 1 skipped, 2 reruns, 4 deselected", 0, 16, 0, (3, 6, 12)),
        ("echo 5 passed, 2 failed, 0 skipped, 0 reruns, 0 deselected; exit 1", 1, 16, 6, (0, 0, 0)),
        ("echo ninja: 7 failed; exit 1", 1, 1, 3, (0, 0, 0)),
    ],
)
def test_ci_adds_up_its_three_runs_and_the_linters(tmp_path, test_command, code, passed, failed, rest):
    shutil.copytree(ROOT / ".ci", tmp_path / ".ci")
    dev = tmp_path / "dev"
    dev.write_text(f"#!/bin/sh\ncase $1 in lint) echo ruff: passed ;; test) {test_command} ;; esac\n")
    dev.chmod(0o755)

    closing = f"{passed} passed, {failed} failed"
    assert run(tmp_path / ".ci" / "run", expect=code).stdout.splitlines()[-2:] == [
        "{}, {} skipped, {} reruns, {} deselected".format(closing, *rest),
        closing,
    ]
