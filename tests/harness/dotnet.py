"""Builds and drives the .NET programs of tests/workloads/dotnet."""

import functools
import json
import re
import shutil
import subprocess
import urllib.request
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import cache, needs, processes
from harness.commands import TIMEOUT_S, run
from harness.workloads import SOURCES, Workload

HOT_LOOP = "Spinner!Spinner.Program::HotLoop(int32)"
_PROJECTS = SOURCES / "dotnet"
_BUILD_TIMEOUT_S = 600


@functools.cache
def build(name: str, *properties: str) -> Path:
    """The folder that holds the published program."""

    def fill(folder: Path) -> None:
        project = shutil.copytree(_PROJECTS, folder / "source") / name
        flags = ["--disable-build-servers", "-o", f"{folder}/out", *(f"-p:{item}" for item in properties)]
        run(needs.program("dotnet"), "publish", project, *flags, timeout_s=_BUILD_TIMEOUT_S)

    version = run(needs.program("dotnet"), "--version").stdout.strip()
    digest = cache.digest(*sorted(path for path in _PROJECTS.rglob("*") if path.is_file()))
    variant = re.sub(r"\W", "", "".join(properties))
    return cache.entry(f"{name}{variant}-{version}-{digest}", fill) / "out"


@dataclass(frozen=True)
class Pdb:
    assembly: Path
    id: bytes
    # A method's row, an offset in its IL, and "LINE FILE". A hidden point has line 0.
    points: list[tuple[int, int, str]]


def read_pdbs(*assemblies: Path) -> list[Pdb]:
    """As System.Reflection.Metadata reads those that are there."""
    pdbs: list[Pdb] = []
    for line in run(needs.program("dotnet"), build("Lines") / "Lines.dll", *assemblies).stdout.splitlines():
        first, second, rest = line.split(" ", 2)
        if first == "#":
            pdbs.append(Pdb(Path(rest), bytes.fromhex(second), []))
        else:
            pdbs[-1].points.append((int(first), int(second), rest))
    return pdbs


def runtime_for_any_user(folder: Path) -> Path:
    """The `dotnet` program. Unless that is the system's own, it is copied into the folder."""
    program = Path(needs.program("dotnet")).resolve()
    if program.is_relative_to("/usr"):
        return program
    unused = shutil.ignore_patterns("sdk*", "packs", "templates", "Microsoft.AspNetCore.App")
    return Path(shutil.copytree(program.parent, folder / "runtime", ignore=unused)) / "dotnet"


def thread_names(pid: int) -> list[str]:
    # A thread may end between the listing and the reading.
    return run("cat", *Path(f"/proc/{pid}/task").glob("*/comm"), expect=None).stdout.splitlines()


def session_count(pid: int) -> int:
    """Each EventPipe session keeps a connection to the runtime's diagnostics socket open."""
    lines = Path(f"/proc/{pid}/net/unix").read_text().splitlines()
    links = run("readlink", *Path(f"/proc/{pid}/fd").iterdir(), expect=None).stdout.split()
    connected = (line.split() for line in lines if "dotnet-diagnostic-" in line)
    return sum(fields[5] == "03" and f"socket:[{fields[6]}]" in links for fields in connected)


class Spinner(Workload):
    def begin_task(self, amount: int, task: str) -> None:
        """The tasks are those of Spinner/Program.cs."""
        assert self._process.stdin is not None
        self._process.stdin.write(f"{amount} {task}\n".encode())

    def ask(self, amount: int, task: str) -> None:
        self.begin_task(amount, task)
        self.wait()


class WebShop:
    """Serves on loopback inside a `with` block."""

    def __init__(self, *environment: str) -> None:
        self._environment = environment

    def __enter__(self) -> "WebShop":
        command = ["env", *self._environment, "dotnet", str(build("WebShop") / "WebShop.dll")]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self._process.stdout is not None
        self.pid = self._process.pid
        self.url = f"{self._process.stdout.readline().strip()}/orders/7"
        assert self.url.startswith("http://127.0.0.1:")
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._process.communicate(timeout=TIMEOUT_S)
        finally:
            self._process.kill()
        assert self._process.returncode == 0

    def get(self) -> bytes:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url, timeout=TIMEOUT_S) as response:
            return bytes(response.read())

    def load(self, seconds: int) -> int:
        """Returns how many requests were served; none may fail."""
        report = run(needs.program("wrk"), "-t1", "-c8", f"-d{seconds}", "--timeout=60", self.url).stdout
        served = re.search(r"(\d+) requests in", report)
        assert served, report
        assert not re.search("Non-2xx|Socket errors", report), report
        return int(served[1])

    def load_for_cpu_time(self, seconds: float) -> None:
        """So that a busy machine gives as many samples, from an app that is as warm."""
        end_ns = processes.cpu_ns(self.pid) + seconds * 1e9
        while processes.cpu_ns(self.pid) < end_ns:
            self.get()  # waits for an answer, which a second of load may not see
            self.load(1)


class Pressure(Spinner):
    """The tasks are those of Pressure/Program.cs. `environment` is of words for `env`."""

    def __init__(self, folder: Path, *environment: str) -> None:
        self._account = folder / "account.json"
        super().__init__("env", *environment, "dotnet", build("Pressure") / "Pressure.dll", self._account)

    def account(self) -> Any:
        self.ask(0, "allocate")
        return json.loads(self._account.read_text())


def trace_to(trace: Path, providers: str) -> tuple[str, ...]:
    """The environment with which a runtime writes the file that dotnet-trace would."""
    settings = {"EnableEventPipe": 1, "EventPipeOutputPath": trace, "EventPipeConfig": providers}
    return tuple(f"DOTNET_{name}={value}" for name, value in settings.items())


def bytes_by_type(folded: str) -> Counter[str]:
    sums: Counter[str] = Counter()
    for line in folded.splitlines():
        frames, value = line.rsplit(" ", 1)
        sums[frames.split(";")[-1]] += int(value)
    return sums
