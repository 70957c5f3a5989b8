"""Asks today's programs what they offer. Run as a program, it makes that what is promised."""

import json
import re
import shutil
import subprocess
import tempfile
import textwrap
from collections.abc import Sequence
from itertools import filterfalse
from pathlib import Path

from harness import workloads
from harness.commands import Argument, run
from harness.daemon import Daemon
from harness.paths import BUILD, ROOT
from harness.workloads import Workload
from released import facts, stores
from released.facts import Facts

DESCRIPTION = ROOT / "daemon" / "control" / "io.nettraced.Recorder.varlink"
PROMISED_DESCRIPTION = Path(__file__).with_name(DESCRIPTION.name)
_PROMISED = Path(__file__).with_name("interface.txt")
_HEADING = "# What users' programs may rely on. `./dev freeze interface` writes it.\n"

# They run in this order, against a daemon on the first format's store. Words in capitals stand for others.
_COMMANDS = (
    "export --follow --once -o chunks --json",
    "status --json",
    "verify DAMAGED --json",
    "export WINDOW --json",
    "export WINDOW --format chromium --by thread --time wall",
    "export WINDOW --format pprof --by all --time blocked",
    "export WINDOW --format folded --by process --time cpu",
    "export WINDOW --format nettrace --max-size 1.5G",
    "convert STORE --format speedscope --json",
    "report WINDOW --json",
    "report WINDOW --comm nothing",
    "report --since teatime",
    "timeline WINDOW --by process --json",
    "timeline WINDOW --by unit",
    "timeline WINDOW --by host",
    "diff STORE --since +10s --inclusive --json",
    "events WINDOW --json",
    "gcstats WINDOW --json",
    "jitstats WINDOW --json",
    "pin WINDOW --name second --json",
    "pin --list --json",
    "pin --remove second",
    "reload --json",
    "doctor --json",
    "start --reset --pid PID",
    "start --pid PID --frequency 199 --duration 1h --json",
    "stop --json",
    "record --json --frequency 999 -- BUSY",
)
# Whether these are null or empty depends on the host. The Varlink description promises them.
_HOSTS_OWN = re.compile(r"\.(bpfNs|note|warnings|processes\[\]\.(cgroup|unit|container))\b")


def _flags(help_text: str) -> set[str]:
    """One that takes a value ends in `=`."""
    rows = re.findall(r"^ {2,6}(-\w\b)?(?:, )?(--[\w-]+)?( [A-Z])?", help_text, re.MULTILINE)
    return {name + ("=" if value else "") for *both, value in rows for name in both if name}


def _metrics(text: str) -> set[str]:
    kinds = {f"{name}:{kind}" for name, kind in re.findall(r"^# TYPE (\S+) (\S+)", text, re.MULTILINE)}
    return kinds | {f"{name}{{{label}}}" for name, label in re.findall(r"^(\w+)\{(\w+)=", text, re.MULTILINE)}


def names(daemon: Daemon) -> Facts:
    """The verbs with their flags, the config's keys and the metrics."""
    verbs = re.findall(r"^  (\w+)  ", daemon.tracectl("--help").stdout, re.MULTILINE)
    with tempfile.TemporaryDirectory() as chunks:
        daemon.tracectl("export", "--follow", "--once", "-o", chunks)
    return {
        "nettraced --help": _flags(run(BUILD / "nettraced", "--help").stdout),
        **{f"tracectl {verb} --help": _flags(daemon.tracectl(verb, "--help").stdout) for verb in verbs},
        "nettraced.conf": {setting["name"] for setting in daemon.status()["settings"]},
        "tracectl metrics": _metrics(daemon.tracectl("metrics").stdout),
    }


def _damaged_copy(store: Path, folder: Path) -> Path:
    chunk = max(store.glob("*.nettrace.zst"), key=lambda path: path.stat().st_size)
    folder.mkdir()
    (folder / chunk.name).write_bytes(chunk.read_bytes()[: chunk.stat().st_size // 2])
    return folder


def _view(store: Path) -> set[str]:
    command = [str(BUILD / "tracectl"), "view", "--json", str(store)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as view:
        assert view.stdout is not None
        line = view.stdout.readline()
        view.terminate()
    return {f"exit={view.returncode}", *facts.of_json(json.loads(line))}


def results(daemon: Daemon, folder: Path) -> Facts:
    """The exit code and the JSON of each verb."""
    store = stores.RELEASED[0] / "store"
    found = {"tracectl view STORE --json": _view(store)}
    program = workloads.compile_to(folder, "shares", sanitize=False)
    with Workload(program) as idle:
        meanings: dict[str, Sequence[Argument]] = {
            "WINDOW": stores.WINDOW,
            "STORE": [store],
            "DAMAGED": [_damaged_copy(store, folder / "damaged")],
            "PID": [idle.pid],
            "BUSY": ["sh", "-c", f"echo 100 | {program}"],
        }
        for command in _COMMANDS:
            arguments = [part for word in command.split() for part in meanings.get(word, [word])]
            result = daemon.tracectl(*arguments, expect=None, cwd=folder)
            lines = result.stdout.splitlines() if "--json" in arguments else []
            fields = {fact for line in lines for fact in facts.of_json(json.loads(line))}
            found[f"tracectl {command}"] = {
                f"exit={result.returncode}",
                *filterfalse(_HOSTS_OWN.match, fields),
            }
    return found


def promised() -> Facts:
    """A subject's line is followed by its facts, indented."""
    sections = re.findall(r"^([^#\s].*)\n((?: .*\n)*)", _PROMISED.read_text(), re.MULTILINE)
    return {subject: set(body.split()) for subject, body in sections}


def _promise(offered: Facts) -> None:
    lines = [_HEADING]
    for subject, found in offered.items():
        words = " ".join(sorted(found))
        lines += [subject, textwrap.indent(textwrap.fill(words, 106, break_on_hyphens=False), "    ")]
    _PROMISED.write_text("\n".join(lines) + "\n")
    shutil.copy(DESCRIPTION, PROMISED_DESCRIPTION)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        stores.daemon_on_copy(stores.RELEASED[0], Path(folder)) as daemon,
    ):
        offered = names(daemon) | results(daemon, Path(folder))

    descriptions = (facts.of_description(path.read_text()) for path in (PROMISED_DESCRIPTION, DESCRIPTION))
    if broken := facts.missing(promised(), offered) + facts.missing(*descriptions):
        print("These are no longer offered. Say in CHANGELOG.md what a user must do:", *broken, sep="\n  ")
    _promise(offered)


if __name__ == "__main__":
    main()
