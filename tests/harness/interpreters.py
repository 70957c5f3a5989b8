"""The builds of an interpreter that are tested, and what a profile of each must show."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from harness import conda, needs
from harness.folded import Profile
from harness.stacks import TRUNCATED, percent_of, worst

SHARE_POINTS = 2
MIN_WHOLE_PERCENT = MIN_NAMED_PERCENT = 99.5


@dataclass(frozen=True)
class Build:
    """Debian's build and the newest are tested by default, and the others with --matrix."""

    runtime: str  # the name of its package, and of its program unless `program_name` is given
    version: str  # such as "3.11"
    is_debian: bool = False
    is_newest: bool = False
    extras: tuple[str, ...] = ()  # more packages of conda-forge's, such as "python-freethreading"
    program_name: str = ""

    def __str__(self) -> str:
        return "-".join((self.runtime, "debian" if self.is_debian else self.version, *self.extras))

    def is_at_least(self, *version: int) -> bool:
        return tuple(map(int, self.version.split("."))) >= version

    @property
    def prefix(self) -> Path:
        return Path("/usr") if self.is_debian else conda.prefix(self.runtime, self.version, *self.extras)

    @property
    def program(self) -> Path:
        return needs.path(str(self.prefix / "bin" / (self.program_name or self.runtime)), self.runtime)


def params(builds: Iterable[Build]) -> list[Any]:
    """For `pytest.fixture(params=...)` and `parametrize`."""
    return [
        pytest.param(
            build, id=str(build), marks=() if build.is_debian or build.is_newest else pytest.mark.matrix
        )
        for build in builds
    ]


def assert_shares(profile: Profile, callee: str, percents: Mapping[Sequence[str], float]) -> None:
    """Each key is frames that lead to the callee, in order but with any between, with its part of the callee.

    Chance must not take up the tolerance. A workload that counts CPU time, in turns of many ticks, sees to
    that; with turns shorter than a tick it would take 10,000 samples.
    """
    stacks = {stack: weight for stack, weight in profile.stacks.items() if callee in stack}
    assert stacks, f"no stack has {callee}:\n{worst(profile, lambda _: False)}"
    found = {
        callers: 100
        * sum(weight for stack, weight in stacks.items() if is_in_order(stack, *callers, callee))
        / sum(stacks.values())
        for callers in percents
    }
    expected = pytest.approx(dict(percents), abs=SHARE_POINTS)
    assert found == expected, f"{found} is not {expected}:\n{worst(profile, lambda _: False)}"


def is_in_order(stack: Iterable[str], *frames: str) -> bool:
    rest = iter(stack)
    return all(frame in rest for frame in frames)


def assert_whole_and_named(profile: Profile, *unnamed_modules: str) -> None:
    """`unnamed_modules` are stripped libraries, whose names only a debug file has, such as "libc.so.6"."""

    def is_uncut(stack: Sequence[str]) -> bool:
        return stack[1:2] != (TRUNCATED,)

    def is_named(frame: str) -> bool:
        return not frame.endswith("!?") or frame.removesuffix("!?") in unnamed_modules

    assert percent_of(profile, is_uncut) >= MIN_WHOLE_PERCENT, worst(profile, is_uncut)
    named = sum(weight * sum(map(is_named, stack[1:])) for stack, weight in profile.stacks.items())
    frames = sum(weight * len(stack[1:]) for stack, weight in profile.stacks.items())
    assert 100 * named / frames >= MIN_NAMED_PERCENT, worst(profile, lambda stack: all(map(is_named, stack)))
