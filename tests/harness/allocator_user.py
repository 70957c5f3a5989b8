"""Builds tests/workloads/allocator_user.c with each allocator, and finds the breakpoints in a process."""

from collections.abc import Sequence
from pathlib import Path

from harness import needs, workloads
from harness.commands import Argument

NOTHING, ALLOCATE, HAMMER, FORK, EXEC, FAIL, CONFINE, EXEC_IN_THREAD = range(8)
# What each function allocates for one ALLOCATE.
FUNCTION_BYTES = 4 * (8 << 20)
C_FUNCTIONS = (
    *("keep", "in_thread", "by_malloc", "by_calloc", "by_realloc", "by_reallocarray"),
    *("by_aligned_alloc", "by_memalign", "by_posix_memalign"),
)
CXX_FUNCTIONS = ("new_and_keep", "by_new", "by_new_array", "by_aligned_new")

_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
_FLAGS = (*workloads.FRAME_POINTERS, "-fno-builtin", "-fno-ipa-icf")
_INT3 = 0xCC


def build(folder: Path, compiler: str = "gcc", flags: Sequence[str] = ()) -> Path:
    # A sanitizer would bring an allocator of its own.
    return workloads.compile_to(
        folder, "allocator_user", needs.program(compiler), (*_FLAGS, *flags), sanitize=False
    )


def preloading(allocator: str) -> list[Argument]:
    package = {"jemalloc": "libjemalloc2", "mimalloc": "libmimalloc2.0"}[allocator]
    return ["env", f"LD_PRELOAD={needs.path(str(_LIBRARIES / f'lib{allocator}.so.2'), package)}"]


def _mappings(pid: int) -> list[list[str]]:
    return [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]


def has_breakpoints(pid: int) -> bool:
    """Whether its code has a breakpoint where its files have none."""
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for span, rights, offset, _, inode, *_ in _mappings(pid):
            if "x" not in rights or inode == "0":
                continue
            start, end = (int(address, 16) for address in span.split("-"))
            with Path(f"/proc/{pid}/map_files/{start:x}-{end:x}").open("rb") as file:
                file.seek(int(offset, 16))
                original = file.read(end - start)
            memory.seek(start)
            if memory.read(len(original)).count(_INT3) > original.count(_INT3):
                return True
    return False
