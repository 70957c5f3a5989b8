"""Makes each cmocka case of tests/unit/test_*.c one pytest test."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from harness.commands import Result, run
from harness.paths import BUILD

_CASE = re.compile(r"\bcmocka_unit_test\w*\(\s*(\w+)")
_PASSED = re.compile(r"^\[ +OK \] (\w+)$", re.MULTILINE)


class Program(pytest.File):
    """Runs once for all its cases, since cmocka has no command line to pick one."""

    def collect(self) -> Iterator[pytest.Item]:
        names = _CASE.findall(self.path.read_text())
        assert names, f"{self.path} lists no cmocka_unit_test()"
        for name in dict.fromkeys(names):
            yield Case.from_parent(self, name=name)

    @cached_property
    def result(self) -> Result:
        program = BUILD / "tests" / "unit" / self.path.stem
        return run(program, expect=None, env={"CMOCKA_MESSAGE_OUTPUT": "stdout"})


class Case(pytest.Item):
    def runtest(self) -> None:
        assert isinstance(self.parent, Program)
        result = self.parent.result
        output = result.stdout_bytes.decode(errors="replace") + result.stderr
        if self.name not in _PASSED.findall(output):
            pytest.fail(output, pytrace=False)
        # A leak report or a crash at exit belongs to no one case.
        if result.returncode != 0 and "[  FAILED  ]" not in output:
            pytest.fail(f"the program exited with {result.returncode}:\n{output}", pytrace=False)

    def reportinfo(self) -> tuple[Path, Any, str]:
        return self.path, 0, self.name
