"""Judges stacks by their roots, and holds Debian's own programs as workloads."""

import re
import resource
import shlex
import subprocess
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from harness import needs
from harness.commands import TIMEOUT_S, run
from harness.folded import Profile, Stack

NO_FRAME_POINTERS = ("-O2", "-fomit-frame-pointer")
TRUNCATED = "[truncated]"

_LOADER = re.compile(r"ld-linux.*!")
# Without debug files, the entry code of the loader and of a thread has no name.
_THREAD_START = re.compile(r"libc\.so\.6!(_*(GI_+)?clone3?|\?);libc\.so\.6!(start_thread|\?)(;|$)")
_NO_USER_MEMORY = re.compile(r"vmlinux!(.*sys_execve|do_exit|do_execveat_common.*)")


def is_kernel(frame: str) -> bool:
    """Any thread can be sampled in a BPF program, or in one that was unloaded before it had a name."""
    return frame.startswith(("vmlinux!", "bpf!", "[kernel]!"))


def is_whole(stack: Stack) -> bool:
    """Whether the stack of a glibc program starts where a thread does."""
    frames = stack[1:]
    if not frames or frames[0] == TRUNCATED:
        return False
    if is_kernel(frames[0]):
        return any(_NO_USER_MEMORY.fullmatch(frame) for frame in frames)
    user = [frame for frame in frames if not is_kernel(frame)]
    return bool(
        any(frame.startswith("libc.so.6!__libc_start_main") for frame in user[1:2])
        or _LOADER.match(user[0])
        or user[0].endswith("!_start")
        or _THREAD_START.match(";".join(user))
        or (len(user) == 1 and user[0].startswith("libc.so.6!") and "vmlinux!ret_from_fork" in frames)
    )


def percent_of(profile: Profile, matches: Callable[[Stack], bool], lost_ns: float = 0) -> float:
    matching_ns = sum(weight for stack, weight in profile.stacks.items() if matches(stack))
    return 100 * matching_ns / (profile.total_ns + lost_ns)


def worst(profile: Profile, matches: Callable[[Stack], bool]) -> str:
    """For a failure's message: the heaviest stacks that do not match."""
    others = Counter({stack: weight for stack, weight in profile.stacks.items() if not matches(stack)})
    return "\n".join(f"{weight} {';'.join(stack)[:600]}" for stack, weight in others.most_common(8))


_PYTHON = """
import json, re
for i in range(250):
    rows = [{"id": j, "name": str(j) * 3, "l": sorted(range(j % 9), key=lambda x: -x)} for j in range(1000)]
    re.findall(r"\\d+", json.dumps(json.loads(json.dumps(rows))))
"""
_BASH = 'f() { if (($1 > 0)); then f $(($1 - 1)); x="${x:0:40}$1"; fi; }; for i in {1..3000}; do f 20; done'
_SQL = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 400000)
  select i, hex(randomblob(12)) as text from n;
create index by_text on t(text);
select count(*), max(a.text) from t a join t b on a.text = b.text;
"""
C_FUNCTION = (
    "int f{0}(int *a, int n) {{ int s = {0}; while (n--) s += a[n] * (s % 7 ? n : {0}); return s; }}\n"
)
DEBIAN_PROGRAMS = ("python3", "bash", "xz", "sqlite3", "cc1")


def debian_command(name: str, folder: Path) -> list[str]:
    """About a second of work for one of DEBIAN_PROGRAMS."""
    if name == "cc1":
        source = folder / "functions.c"
        source.write_text("".join(C_FUNCTION.format(number) for number in range(350)))
        cc1 = run("gcc", "-print-prog-name=cc1").stdout.strip()
        return [cc1, "-quiet", "-O2", str(source), "-o", str(folder / "functions.s")]
    arguments = {
        "python3": ["-c", _PYTHON],
        "bash": ["-c", _BASH],
        "xz": ["-T2", "--block-size=1MiB", "-c", "/usr/bin/bash", "/usr/bin/bash"],
        "sqlite3": [":memory:", _SQL],
    }
    return [needs.program(f"/usr/bin/{name}"), *arguments[name]]


class HeldCommand:
    """A shell that becomes the command when told to, so that a recording covers the command's whole life."""

    def __init__(self, command: Sequence[str | Path]) -> None:
        script = f"echo; read -r go && exec {shlex.join(map(str, command))} >/dev/null"
        self._process = subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdout is not None
        self._process.stdout.readline()
        self.pid = self._process.pid

    def __enter__(self) -> "HeldCommand":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def run(self, stdin: bytes = b"") -> float:
        """Returns the nanoseconds that the kernel charged it and its children."""
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        self._process.communicate(b"\n" + stdin, timeout=TIMEOUT_S)
        assert self._process.returncode == 0
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return 1e9 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
