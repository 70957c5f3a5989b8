"""Whatever columns the real `perf script` prints, they give the profile that its plainest output holds."""

import random
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import needs, workloads
from harness.commands import Tracectl, run

USUAL = ("comm", "pid", "tid", "time", "cpu", "event", "period", "dso")
RARE = (
    "misc tod addr symoff srcline srccode iregs uregs flags insn insnlen weight data_src phys_addr "
    "data_page_size code_page_size"
)
# Each rare column is tried beside all of the usual ones, beside none, and beside some.
CHOICES = [
    (*usual, rare)
    for rare in RARE.split()
    for usual in (USUAL, (), random.Random(rare).sample(USUAL, len(USUAL) // 2))
]


@pytest.fixture(scope="module")
def recording(tmp_path_factory: pytest.TempPathFactory) -> Path:
    needs.root("perf record")
    folder = tmp_path_factory.mktemp("perf")
    # Its name could be an address.
    program = workloads.compile_to(folder, "shares", flags=(*workloads.FRAME_POINTERS, "-g"), sanitize=False)
    program = program.rename(folder / "dd")
    flags = "--quiet -N --no-bpf-event -g -F99 -ecpu-clock:u -kmono --sample-cpu -d -W -I --user-regs=ip,sp "
    flags += "--phys-data --data-page-size --code-page-size"
    run(needs.program("perf"), "record", *flags.split(), "-o", folder / "perf.data", program, stdin=b"200\n")
    return folder / "perf.data"


@pytest.mark.parametrize("call_graphs", [True, False])
def test_any_choice_of_columns_gives_the_same_stacks(
    tracectl: Tracectl, recording: Path, call_graphs: bool
) -> None:
    def script(*columns: str) -> str:
        flags = [] if call_graphs else ["--hide-call-graph"]
        return run("perf", "script", "-i", recording, "--no-inline", *flags, "-F", ",".join(columns)).stdout

    records = script("ip", "sym").strip().split("\n\n" if call_graphs else "\n")
    expected = Counter(
        tuple(reversed(re.findall(r"\w+ (\S+)", record.replace("[unknown]", "?")))) for record in records
    )
    pid = int(script("pid").split()[0])
    assert expected.total() > 5

    for columns in CHOICES:
        text = script("ip", "sym", *columns).encode()
        result = tracectl.json("report", "-", stdin=text)
        assert [(process["name"], process["pid"]) for process in result["processes"]] == [
            ("dd" if "comm" in columns else "?", pid if {"pid", "tid"} & {*columns} else 0)
        ], columns
        assert result["warnings"] == [], columns

        period = 10**9 // 99 if "period" in columns else 1
        found: Counter[tuple[str, ...]] = Counter()
        for stack, weight in tracectl.folded("convert", "-", stdin=text).stacks.items():
            found[tuple(frame.partition("!")[2] for frame in stack[1:])] += weight
        assert found == {stack: count * period for stack, count in expected.items()}, columns


@pytest.mark.parametrize(
    "flags", [["--deltatime"], ["--deltatime", "--ns"], ["--deltatime", "--show-mmap-events"], ["--reltime"]]
)
def test_relative_times_span_what_the_plain_ones_do(
    tracectl: Tracectl, recording: Path, flags: list[str]
) -> None:
    def script(*flags: str) -> str:
        return run("perf", "script", "-i", recording, "-F", "comm,pid,time,event,ip,sym", "-G", *flags).stdout

    times = [float(time) for time in re.findall(r" (\d+\.\d+):", script())]
    result = tracectl.json("report", "-", stdin=script(*flags).encode())
    span_s = float(result["until"][1:]) - float(result["firstSample"][1:])

    assert (result["samples"], result["warnings"]) == (len(times), [])
    assert span_s == pytest.approx(times[-1] - times[0], abs=0.002)


@pytest.mark.parametrize(
    ("columns", "blanks"), [("period", r"^[ \t]+"), ("comm,period", r"^[ \t]+|(?<= ) +")]
)
def test_a_period_that_lost_its_padding_is_not_taken_for_a_pid(
    tracectl: Tracectl, recording: Path, columns: str, blanks: str
) -> None:
    text = run("perf", "script", "-i", recording, "--no-inline", "-F", f"{columns},event,ip,sym,dso").stdout
    result = tracectl("report", "-", stdin=re.sub(blanks, "", text, flags=re.MULTILINE).encode(), expect=1)
    assert "may be a pid or a period" in result.stderr
