"""With CI's flags, only a figure that is outside its tolerance is measured again, and from the start."""

import sys

import pytest

from harness.commands import run
from harness.paths import ROOT

TESTS = """
import pathlib
from collections import Counter

import pytest

from harness.folded import Profile
from harness.interpreters import assert_shares
from harness.tolerances import between

LOG = pathlib.Path("log")

@pytest.fixture(scope="{scope}")
def percent():
    log = LOG.read_text()
    LOG.write_text(log + "start ")
    yield 60 if log else 50
    LOG.write_text(LOG.read_text() + "end ")

def test_first(percent): {check}
def test_second(percent): pass
"""
SHARES = "assert_shares(Profile(Counter({('a', 'f'): percent, ('f',): 100 - percent})), 'f', {('a',): 60})"


def run_as_ci_does(folder, scope, check, lanes=0):
    """Gives the last line, and what befell the fixture."""
    (folder / "test_some.py").write_text(TESTS.format(scope=scope, check=check))
    (folder / "log").touch()
    plugins = (f"-pharness.{name}" for name in ("outcomes", "tally", "tolerances"))
    command = (sys.executable, "-m", "pytest", *plugins, f"-n{lanes}", "--reruns=1", "--only-rerun= ± ")
    result = run(*command, cwd=folder, env={"PYTHONPATH": str(ROOT / "tests"), "CI": "true"}, expect=None)
    return result.stdout.splitlines()[-1], (folder / "log").read_text()


@pytest.mark.parametrize(
    ("scope", "check", "lanes"), [("module", SHARES, 0), ("session", "assert percent == between(55, 70)", 1)]
)
def test_rerun_has_a_new_recording(tmp_path, scope, check, lanes):
    assert run_as_ci_does(tmp_path, scope, check, lanes) == (
        "2 passed, 0 failed, 0 skipped, 1 reruns, 0 deselected",
        "start end start end ",
    )


@pytest.mark.parametrize("check", ["assert percent == 60", "pytest.skip()"])
def test_other_failure_stands(tmp_path, check):
    assert run_as_ci_does(tmp_path, "module", check) == (
        "1 passed, 1 failed, 0 skipped, 0 reruns, 0 deselected",
        "start end ",
    )
