"""Go's own reader of pprof files."""

import re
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


def read(path: Path) -> Profile:
    """Fails if pprof refuses the file."""
    dump = run(needs.program("go"), "tool", "pprof", "-raw", "-symbolize=none", path).stdout
    _, samples, locations, mappings = re.split(r"^(?:Samples:|Locations|Mappings)\n", dump, flags=re.M)
    names = dict(re.findall(r"^ *(\d+): 0x\w+ M=\d+ (.*) :0(?::0)? s=0(?:\(\))?$", locations, flags=re.M))
    value_types, *lines = samples.splitlines()

    rows: list[Sample] = []
    for line in lines:
        if match := re.fullmatch(r" *(\d+) +(\d+): ([\d ]+)", line):
            stack = tuple(names[location] for location in reversed(match[3].split()))
            rows.append(Sample(int(match[1]), int(match[2]), {}, stack))
        else:
            rows[-1].labels.update(re.findall(r"(\w+):\[(.*?)\](?= \w+:\[|\s*$)", line))
    return Profile(value_types.strip(), rows, re.findall(r"^\d+: (.*)", mappings, flags=re.M))
