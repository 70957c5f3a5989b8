"""Go's own reader of pprof files."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import needs
from harness.commands import run


@dataclass(frozen=True)
class Sample:
    count: int
    weight: int
    labels: dict[str, str]
    # Root first.
    stack: tuple[str, ...]


@dataclass(frozen=True)
class Profile:
    # Such as "samples/count cpu/nanoseconds".
    value_types: str
    samples: list[Sample]
    # Each is "START/LIMIT/OFFSET FILE BUILD-ID FLAGS".
    mappings: list[str]


@dataclass(frozen=True)
class Place:
    function: str
    file: str
    line: int


def _sections(path: Path) -> list[str]:
    """Fails if pprof refuses the file."""
    dump = run(needs.program("go"), "tool", "pprof", "-raw", "-symbolize=none", path).stdout
    return re.split(r"^(?:Samples:|Locations|Mappings)\n", dump, flags=re.M)[1:]


def read_lines(path: Path) -> Counter[tuple[Place, ...]]:
    """The weight of each stack, root first. Of a location with inlined functions it has the innermost."""
    samples, locations, _ = _sections(path)
    rows = re.findall(r"^ *(\d+): 0x\w+ (?:M=\d+ )?(.*) (\S*?):(\d+)(?::0)? s=", locations, flags=re.M)
    places = {number: Place(function, file, int(line)) for number, function, file, line in rows}
    stacks: Counter[tuple[Place, ...]] = Counter()
    for weight, numbers in re.findall(r"^ *\d+ +(\d+): ([\d ]+)$", samples, flags=re.M):
        stacks[tuple(places[number] for number in reversed(numbers.split()))] += int(weight)
    return stacks


def read(path: Path) -> Profile:
    samples, locations, mappings = _sections(path)
    parts = re.split(r"^ *(\d+): 0x\w+ M=\d+", locations, flags=re.M)[1:]
    names = {
        number: re.findall(r"^(?: {13}| )(.*) \S*?:\d+(?::0)? s=\d+(?:\(\))?$", lines, flags=re.M)
        for number, lines in zip(parts[::2], parts[1::2], strict=True)
    }
    value_types, *lines = samples.splitlines()

    rows: list[Sample] = []
    for line in lines:
        if match := re.fullmatch(r" *(\d+) +(\d+): ([\d ]+)", line):
            stack = tuple(name for location in match[3].split() for name in names[location])[::-1]
            rows.append(Sample(int(match[1]), int(match[2]), {}, stack))
        else:
            rows[-1].labels.update(re.findall(r"(\w+):\[(.*?)\](?= \w+:\[|\s*$)", line))
    return Profile(value_types.strip(), rows, re.findall(r"^\d+: (.*)", mappings, flags=re.M))
