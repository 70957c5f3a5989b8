"""Microsoft's own readers of NetTrace: the TraceEvent library and dotnet-trace."""

import json
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from harness import cache, needs
from harness.commands import Argument, Result, run

DOTNET_TRACE_VERSION = "9.0.661903"
# That one's `collect-linux` needs a kernel with user events, and a terminal.
COLLECT_LINUX_VERSION = "10.0.750501"
_PROJECT = Path(__file__).parent / "DumpSamples"
_BUILD_TIMEOUT_S = 600
_ENVIRONMENT = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_NOLOGO": "1",
    "DOTNET_ROLL_FORWARD": "Major",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}


@dataclass(frozen=True)
class Sample:
    process: str
    pid: int
    tid: int
    unix_ns: int
    # Root first. TraceEvent writes module names in lower case.
    stack: tuple[str, ...]


def samples(*traces: Path) -> list[Sample]:
    """The Universal `cpu` events of plain .nettrace files, each file opened on its own."""
    return [sample for name, sample, _ in universal_events(*traces) if name == "cpu"]


def universal_events(*traces: Path) -> list[tuple[str, Sample, int]]:
    """All of Universal.Events, each between its name and its Value."""
    return _dump_samples("machine", *traces)


def runtime_samples(trace: Path) -> list[Sample]:
    """The SampleProfiler events of a trace that the .NET runtime wrote."""
    return [sample for _, sample, _ in _dump_samples("runtime", trace)]


def _dump_samples(kind: str, *traces: Path) -> list[tuple[str, Sample, int]]:
    sources = sorted(_PROJECT.iterdir())
    folder = cache.entry(f"dump-samples-{cache.digest(*sources)}", _build_dumper)
    with tempfile.TemporaryDirectory() as scratch:
        output = _dotnet(folder / "out" / "DumpSamples.dll", scratch, kind, *traces).stdout
    events = []
    for row in map(json.loads, output.splitlines()):
        name, value, stack = row.pop("name"), row.pop("value"), tuple(row.pop("stack"))
        events.append((name, Sample(stack=stack, **row), value))
    return events


def events(
    layouts: Literal["runtime", "declared", "with-stacks"], of_each_kind: int, *traces: Path
) -> list[Any]:
    """The first events of each provider and id, decoded by TraceEvent's own layouts or by the file's.

    "with-stacks" is "declared" with each event's frames, leaf first. It leaves an index beside the file.
    """
    project = _PROJECT.with_name("DumpEvents")
    name = f"dump-events-{cache.digest(*sorted(project.iterdir()))}"
    folder = cache.entry(name, lambda folder: _build_dumper(folder, project))
    output = _dotnet(folder / "out" / "DumpEvents.dll", layouts, of_each_kind, *traces).stdout
    return [json.loads(line) for line in output.splitlines()]


def dotnet_trace(*arguments: Argument) -> Result:
    return run(*dotnet_trace_command(), *arguments, timeout_s=_BUILD_TIMEOUT_S)


def dotnet_trace_command(version: str = DOTNET_TRACE_VERSION) -> list[str]:
    def install(folder: Path) -> None:
        _dotnet("tool", "install", "dotnet-trace", "--version", version, "--tool-path", folder)

    folder = cache.entry(f"dotnet-trace-{version}", install)
    # The tool's launcher finds only a .NET that is installed system-wide.
    tool = next(folder.glob(".store/**/dotnet-trace.dll"))
    settings = (f"{name}={value}" for name, value in _ENVIRONMENT.items())
    return ["env", *settings, str(needs.program("dotnet")), str(tool)]


def _dotnet(*arguments: Argument) -> Result:
    return run(needs.program("dotnet"), *arguments, env=_ENVIRONMENT, timeout_s=_BUILD_TIMEOUT_S)


def _build_dumper(folder: Path, source: Path = _PROJECT) -> None:
    project = shutil.copytree(source, folder / "source")
    _dotnet("build", project, "--configuration=Release", "--disable-build-servers", "-o", folder / "out")
