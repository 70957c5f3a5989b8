"""What the real perf records of a workload, beside its own report and its own text."""

import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import elves, folded, needs, stacks, workloads
from harness.commands import Tracectl, run

MS = 1_000_000
RECORD = ("record", "--quiet", "-N", "--no-bpf-event")
CLOCK = ("-ecpu-clock", "-c1000000")
HOT = ("parse_json", "scan_rows", "compress_body")


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def programs(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Path]:
    """By the kind of call graph that they are built for. They have no DWARF, so nothing shows as inlined."""
    needs.root("perf record")
    return {
        mode: workloads.compile_to(
            tmp_path_factory.mktemp(mode),
            "shares",
            flags=(*flags, "-g0", "-fno-optimize-sibling-calls"),
            sanitize=False,
        )
        for mode, flags in (("fp", workloads.FRAME_POINTERS), ("dwarf", stacks.NO_FRAME_POINTERS))
    }


def record(*arguments: str | Path, piped: bool = False, work_ms: int = 100) -> Path:
    output = "-" if piped else "perf.data"
    result = run(needs.program("perf"), *RECORD, "-o", output, *arguments, stdin=b"%d\n" % work_ms)
    if piped:
        Path("perf.data").write_bytes(result.stdout_bytes)
    return Path("perf.data")


def perfs_leaves(data: Path) -> Counter[tuple[str, str]]:
    flags = ("--stdio", "--no-children", "--no-inline", "-gnone", "-n", "--sort=dso,sym")
    table = run("perf", "report", "-i", data, *flags).stdout
    counts: Counter[tuple[str, str]] = Counter()
    for count, dso, symbol in re.findall(r"^ +[\d.]+% +(\d+) +(\S+) +\[.\] (\S+)", table, re.MULTILINE):
        counts[dso, symbol] += int(count)
    return counts


def own_calls(profile: folded.Profile) -> Counter[tuple[str, ...]]:
    """From `main` to a hot function. Elsewhere, perf may take another alias of a function."""
    calls: Counter[tuple[str, ...]] = Counter()
    for stack, ns in profile.stacks.items():
        if stack[-1].removeprefix("shares!") in HOT and "shares!main" in stack:
            calls[(stack[0], *stack[stack.index("shares!main") :])] += ns
    return calls


@pytest.mark.parametrize(
    ("mode", "flags", "piped"),
    [
        ("fp", "-g", False),
        ("fp", "-g -z", False),
        ("fp", "-g", True),
        ("fp", "--buildid-mmap -kmonotonic -d --sample-cpu -g", False),
        ("fp", "-g --per-thread", False),
        ("dwarf", "--call-graph=dwarf", False),
        ("dwarf", "--call-graph=dwarf -z", False),
        ("dwarf", "--call-graph=dwarf", True),
    ],
)
def test_it_agrees_with_perf_report_and_with_perf_script(
    tracectl: Tracectl, programs: dict[str, Path], mode: str, flags: str, piped: bool
) -> None:
    data = record(*CLOCK, *flags.split(), programs[mode], piped=piped)
    ours = (
        tracectl.folded("convert", "-", stdin=data.read_bytes())
        if piped
        else tracectl.folded("convert", data)
    )
    theirs = perfs_leaves(data)

    assert ours.total_ns == theirs.total() * MS
    # The two tools spell the kernel's modules and its generated code differently.
    for module in "shares", "libc.so.6":
        leaves_ns = sum(ns for stack, ns in ours.stacks.items() if stack[-1].startswith(f"{module}!"))
        assert leaves_ns == sum(count * MS for (dso, _), count in theirs.items() if dso == module)
    for function in HOT:
        assert ours.exclusive_ns(f"shares!{function}") == theirs["shares", function] * MS
    assert ours.inclusive_ns("shares!main", "shares!read_request", "shares!parse_json") > 0

    text = run("perf", "script", "-i", data, "--no-inline", "-F+pid").stdout_bytes
    assert own_calls(ours) == own_calls(tracectl.folded("convert", "-", stdin=text))
    if mode == "dwarf":
        assert {stack[1] for stack in ours.stacks if stack[-1] == "shares!parse_json"} == {"shares!_start"}


def test_a_stack_that_is_deeper_than_its_copy_is_marked(
    tracectl: Tracectl, programs: dict[str, Path]
) -> None:
    data = record(*CLOCK, "--call-graph=dwarf,16", programs["dwarf"], work_ms=50)
    assert {
        stack[1] for stack in tracectl.folded("convert", data).stacks if stack[-1] == "shares!parse_json"
    } == {"[truncated]"}
    assert "--call-graph dwarf,65528" in str(tracectl.json("report", data)["warnings"])


@pytest.mark.parametrize("flags", ["-g", "-gz"])
def test_a_program_that_was_rebuilt_gives_no_names(
    tracectl: Tracectl, programs: dict[str, Path], tmp_path: Path, flags: str
) -> None:
    program = Path(shutil.copy(programs["fp"], tmp_path))
    data = record(*CLOCK, flags, program, work_ms=50)
    assert "shares!parse_json" in tracectl.folded("convert", data).frames

    program.unlink()
    shutil.copy(programs["dwarf"], program)
    assert {frame for frame in tracectl.folded("convert", data).frames if frame.startswith("shares!")} == {
        "shares!?"
    }
    assert f"gets no names from {program}: this host's file is" in str(
        tracectl.json("report", data)["warnings"]
    )


def test_symbols_gives_the_code_that_unwinding_needs(
    tracectl: Tracectl, programs: dict[str, Path], tmp_path: Path
) -> None:
    program = Path(shutil.copy(programs["dwarf"], tmp_path))
    data = record(*CLOCK, "--call-graph=dwarf", program, work_ms=50)
    expected = tracectl.folded("convert", data)
    assert expected.inclusive_ns("shares!read_request", "shares!parse_json") > 0

    Path("kept").mkdir()
    elves.split_debug_file(program, Path("kept/shares.debug"))
    program.rename("kept/shares")
    assert tracectl.folded("convert", data).inclusive_ns("[truncated]", "shares!?") > 0
    assert own_calls(tracectl.folded("convert", data, "--symbols", "kept")) == own_calls(expected)


def test_inlined_functions_are_frames(tracectl: Tracectl) -> None:
    needs.root("perf record")
    program = workloads.compile_to(
        Path.cwd(), "shares", flags=(*workloads.FRAME_POINTERS, "-g"), sanitize=False
    )
    data = record(*CLOCK, "-g", program, work_ms=50)
    profile = tracectl.folded("convert", data)
    assert profile.inclusive_ns("shares!parse_json", "shares!spin", "shares!spin_steps") > 0

    tracectl("convert", data, "-o", "copy.nettrace")
    assert tracectl.folded("convert", "copy.nettrace") == profile


def test_forks_and_execs_keep_each_programs_names(tracectl: Tracectl, programs: dict[str, Path]) -> None:
    first, second = (
        workloads.compile_to(
            Path(),
            "successors",
            flags=(*workloads.FRAME_POINTERS, "-no-pie", f"-DNAME={name}_work"),
            sanitize=False,
        )
        .rename(name)
        .absolute()
        for name in ("first", "second")
    )
    data = record(*CLOCK, "-g", first, "exec", first, second, work_ms=40)
    leaves = {
        (stack[0], stack[-1])
        for stack in tracectl.folded("convert", data).stacks
        if stack[-1].endswith("_work")
    }
    assert {leaf for leaf in leaves if leaf[1].startswith(("first!", "second!"))} == {
        ("first", "first!first_work"),
        ("second", "second!second_work"),
    }


@pytest.mark.parametrize("piped", [False, True])
def test_a_sleep_is_blocked_time_and_its_switch_an_event(tracectl: Tracectl, piped: bool) -> None:
    needs.root("perf record")
    if "sched:sched_switch" not in run(needs.program("perf"), "list", "sched:sched_switch").stdout:
        pytest.skip("perf sees no tracepoints; mount tracefs")
    data = record("-g", *CLOCK, "-esched:sched_switch", "--switch-events", "sleep", "0.2", piped=piped)

    ours = tracectl.folded("convert", data, "--time", "blocked")
    assert ours.inclusive_ns("vmlinux!do_nanosleep") >= 100 * MS
    text = run(
        "perf", "script", "-i", data, "--ns", "-F+pid,+ip,+sym,+dso", "--show-switch-events"
    ).stdout_bytes
    assert ours.total_ns == tracectl.folded("convert", "-", "--time", "blocked", stdin=text).total_ns
    assert re.search(
        r"prev_comm=sleep prev_pid=\d+ prev_prio=\d+ prev_state=1 ", tracectl("events", data).stdout
    )
    priorities = [int(number) for number in re.findall(rb"prev_prio=(\d+)", text)]
    summed = tracectl.json("report", data, "--event=sched:sched_switch", "--weight=prev_prio")
    assert (summed["samples"], summed["total"]) == (len(priorities), sum(priorities))
    assert "vmlinux!do_nanosleep" in [function["name"] for function in summed["functions"]]


def test_the_folder_of_a_recording_by_threads_is_refused(
    tracectl: Tracectl, programs: dict[str, Path]
) -> None:
    data = record(*CLOCK, "--threads", programs["fp"], work_ms=10)
    assert "--threads`. Have perf decode it" in tracectl("report", data, expect=1).stderr
