"""What tests/workloads/toucher.c makes resident in each of its ways, by how it is built."""

from collections.abc import Mapping
from pathlib import Path

from harness import workloads
from harness.folded import Profile

MIB = 2**20
FLAGS = ("-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls")

# So little leaves a process at the shortest period, if no other starts in its cgroup.
ASKED_MIB = 16
# Each CPU can be off by a period, and the first huge page of a recording can be missed.
ERROR_BYTES = 3 * MIB

# The function under which all that was asked for shows, if any. The way's own has nothing otherwise.
GROWS_IN: Mapping[str, str | None] = {
    "small_pages": "small_pages",
    "huge_pages": "huge_pages",
    "shared_pages": "shared_pages",
    "populated": "populated",
    "read_into": "read_into",
    "in_turns": "in_turns",
    "briefly": "briefly",
    "in_threads": "in_thread",
    "copied_pages": "prepare",
    "zero_page": None,
    "file_pages": None,
}


def compile_to(folder: Path) -> Path:
    return workloads.compile_to(folder, "toucher", flags=FLAGS, sanitize=False)


def misses(profile: Profile, way: str) -> list[str]:
    """How the profile of a process that went that way differs from the truth."""
    function = GROWS_IN[way]
    expected = ASKED_MIB * MIB if function else 0
    found = {"all": profile.total_ns, f"{function}": profile.inclusive_ns(f"toucher!{function}")}
    return [
        f"{way}: {size} bytes in {where}, not {expected} ± {ERROR_BYTES}"
        for where, size in found.items()
        if abs(size - expected) > ERROR_BYTES
    ]
