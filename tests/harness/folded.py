"""Parses folded stacks: `process;root;...;leaf NANOSECONDS`."""

from collections import Counter
from dataclasses import dataclass

Stack = tuple[str, ...]


@dataclass(frozen=True)
class Profile:
    """Nanoseconds for each stack. A stack starts with its process; frames are `module!function`."""

    stacks: Counter[Stack]

    def __add__(self, other: "Profile") -> "Profile":
        return Profile(self.stacks + other.stacks)

    @property
    def total_ns(self) -> int:
        return self.stacks.total()

    @property
    def processes(self) -> set[str]:
        return {stack[0] for stack in self.stacks}

    @property
    def frames(self) -> set[str]:
        return {frame for stack in self.stacks for frame in stack[1:]}

    def exclusive_ns(self, frame: str) -> int:
        return sum(weight for stack, weight in self.stacks.items() if stack[-1] == frame)

    def inclusive_ns(self, *calls: str) -> int:
        """The time in stacks where each of these frames directly calls the next."""
        return sum(weight for stack, weight in self.stacks.items() if _contains(stack[1:], calls))

    def percent(self, *calls: str) -> float:
        return 100 * self.inclusive_ns(*calls) / self.total_ns


def _contains(stack: Stack, calls: Stack) -> bool:
    return any(stack[start : start + len(calls)] == calls for start in range(len(stack)))


def parse(text: str) -> Profile:
    stacks: Counter[Stack] = Counter()
    for line in filter(None, text.split("\n")):
        frames, _, weight = line.rpartition(" ")
        assert frames, f"a folded line has no stack: {line!r}"
        assert weight.isdecimal(), f"a folded line has no weight: {line!r}"
        stacks[tuple(frames.split(";"))] += int(weight)
    return Profile(stacks)
