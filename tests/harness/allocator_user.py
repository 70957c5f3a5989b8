"""Builds tests/workloads/allocator_user.c with each allocator, and finds the breakpoints in a process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness import needs, workloads
from harness.commands import Argument, wait_until
from harness.daemon import Daemon
from harness.vm import Vm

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
_GUEST_WAIT_S = 240


def build(folder: Path, compiler: str = "gcc", flags: Sequence[str] = ()) -> Path:
    # A sanitizer would bring an allocator of its own.
    return workloads.compile_to(
        folder, "allocator_user", needs.program(compiler), (*_FLAGS, *flags), sanitize=False
    )


def preloading(allocator: str) -> list[Argument]:
    package = {"jemalloc": "libjemalloc2", "mimalloc": "libmimalloc2.0"}[allocator]
    return ["env", f"LD_PRELOAD={needs.path(str(_LIBRARIES / f'lib{allocator}.so.2'), package)}"]


def start_probing(daemon: Daemon, *flags: Argument) -> Any:
    """Gives the state once the probes are set, for which `start` waits only a few seconds."""
    state = daemon.tracectl.json("start", "--allocations", "--duration=10min", *flags)

    def are_set() -> bool:
        return "not all set yet" not in (state["allocationsNote"] or "")

    wait_until(lambda: are_set() or state.update(daemon.status()), "the probes")
    return state


def by_function(folded: str, functions: Sequence[str] = (*C_FUNCTIONS, *CXX_FUNCTIONS)) -> dict[str, float]:
    """In units of what one of them allocates at a time."""
    sums: dict[str, float] = {}
    for line in folded.splitlines():
        stack, value = line.rsplit(" ", 1)
        for name in {frame.rpartition("!")[2] for frame in stack.split(";")} & set(functions):
            sums[name] = sums.get(name, 0) + int(value) / FUNCTION_BYTES
    return {name: round(value, 1) for name, value in sums.items() if value >= 0.05}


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


class GuestUser:
    """The workload in a guest, from the shared folder, for a `with` block. `pid` is the launcher's."""

    def __init__(self, vm: Vm, launcher: str = "") -> None:
        self._vm = vm
        # `sleep` keeps both pipes open between scripts.
        started = vm.run(f"""
            cp "$SHARE/allocator_user" /opt/
            mkfifo /run/user.{{in,out}}
            sleep infinity <>/run/user.in 3<>/run/user.out &>/dev/null &
            echo $!
            {launcher} /opt/allocator_user </run/user.in >/run/user.out 2>/dev/null &
            echo $!
            read -r -t {_GUEST_WAIT_S} </run/user.out
        """)
        self._holder, self.pid = map(int, started.stdout.split())

    def __enter__(self) -> "GuestUser":
        return self

    def __exit__(self, *_: object) -> None:
        self._vm.run(f"kill {self._holder}; rm /run/user.{{in,out}}")

    def ask(self, *commands: int) -> None:
        ask = "echo {} >/run/user.in; read -r -t {} </run/user.out"
        self._vm.run("\n".join(ask.format(command, _GUEST_WAIT_S) for command in commands))

    def export(self, kind: str) -> str:
        return self._vm.run(f"tracectl export --last 1h --memory {kind} --format folded -o -").stdout
