"""Folded stacks as an input, and what is said of files that are no trace."""

import random
from pathlib import Path

import pytest

from convert.traces import MS, app_trace
from harness.commands import Tracectl


def refold(tracectl: Tracectl, text: str, *flags: str) -> str:
    return tracectl("convert", "-", "--format", "folded", "-o", "-", *flags, stdin=text.encode()).stdout


@pytest.mark.parametrize("by", ["process", "thread"])
@pytest.mark.parametrize("seed", range(5))
def test_our_folded_stacks_read_back_the_same(tracectl: Tracectl, seed: int, by: str) -> None:
    chance = random.Random(seed)

    def name() -> str:
        return "".join(chance.choices('ab 12;!?/()[]:."\\\n\té\udcff', k=chance.randint(1, 9)))

    trace, functions, total_ns = app_trace(), [name() for _ in range(20)], 0
    for pid in (1, 2, 3):
        trace.process(name(), pid)
    for at_ms in range(100):
        count, pid, stack = (
            chance.randint(1, 999),
            chance.randint(1, 3),
            chance.choices(functions, k=at_ms % 7),
        )
        trace.calls(at_ms, *stack, pid=pid, tid=10 * pid + at_ms % 2, thread=name(), count=count)
        total_ns += count * MS

    text = tracectl(
        "convert", "-", "--format", "folded", "--by", by, "-o", "-", stdin=trace.finished()
    ).stdout
    assert refold(tracectl, text, "--by", by) == text
    result = tracectl.json("report", "-", stdin=text.encode())
    assert result["totalNs"] == total_ns
    assert {process["name"] for process in result["processes"]} == {
        line.partition(";")[0] for line in text.splitlines()
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_other_tools_numbers_are_counts_of_samples(tracectl: Tracectl, encoding: str) -> None:
    text = "# a comment\r\njava;run (a.py:3);read_[k] 30\r\n\r\n"
    text += "java;run (a.py:3)\t12\r\njava;never 0\r\nidle 1\r\n"
    result = tracectl.json("report", "-", stdin=text.encode(encoding))
    assert (result["samples"], result["warnings"]) == (43, [])
    assert [
        (row["name"], row["exclusiveSamples"], row["inclusiveSamples"]) for row in result["functions"]
    ] == [
        ("read_[k]", 30, 30),
        ("run (a.py:3)", 12, 42),
        ("idle", 1, 1),
        ("java", 0, 42),
    ]


def inclusive(tracectl: Tracectl, text: str) -> dict[str, float]:
    result = tracectl.json("report", "-", stdin=text.encode())
    return {row["name"]: 100 * row["inclusiveNs"] / result["totalNs"] for row in result["functions"]}


@pytest.mark.parametrize(
    ("first", "second", "leaf"),
    [("checkout (shop.py:12)", "sweep (jobs.py:7)", "price"), ("shop!checkout", "shop!sweep", "shop!price")],
)
def test_the_root_of_another_tools_stack_is_a_function(
    tracectl: Tracectl, first: str, second: str, leaf: str
) -> None:
    text = f"{first};{leaf} 60\n{second};{leaf} 40\n"
    assert inclusive(tracectl, text) == {first: 60, second: 40, leaf: 100}
    assert refold(tracectl, text) == text


def test_another_tools_line_far_down_among_ours_keeps_its_root(tracectl: Tracectl) -> None:
    text = "app;app!main 1\n" * 10_000 + "sweep;expire 10000\n"
    assert inclusive(tracectl, text) == {"app!main": 50, "sweep": 50, "expire": 50}


@pytest.mark.parametrize(
    "numbers", [("1.5", "0.5"), ("0.000003", ".000001"), ("3e+06", "1000000"), ("1", "0.3333333333333333")]
)
def test_numbers_need_not_be_whole(tracectl: Tracectl, numbers: tuple[str, str]) -> None:
    shares = inclusive(tracectl, "main;price {}\nmain;tax {}\n".format(*numbers))
    assert shares == pytest.approx({"main": 100, "price": 75, "tax": 25}, abs=0.001)


def test_a_fraction_may_come_last(tracectl: Tracectl) -> None:
    text = "main;price 1\n" * 30_003 + "main;tax 10000.5\nmain;tax 0.5\n"
    assert inclusive(tracectl, text) == {"main": 100, "price": 75, "tax": 25}


def test_counts_past_32_bits_are_still_counts(tracectl: Tracectl) -> None:
    assert tracectl.json("report", "-", stdin=b"a;b 5000000000\na;b 1\n")["samples"] == 5_000_000_001


@pytest.mark.parametrize("mark", ["[truncated]", "[folded]", "[merged]", "CPU_TIME", "BLOCKED_TIME", "app!f"])
def test_our_stacks_keep_their_process_and_claim_no_time(tracectl: Tracectl, mark: str) -> None:
    text = f"app;app!main;{mark} {MS}\n".encode()
    result = tracectl.json("report", "-", stdin=text)
    assert (result["totalNs"], result["unit"], result["time"]) == (MS, "units", None)
    assert [process["name"] for process in result["processes"]] == ["app"]
    assert tracectl("report", "-", stdin=text).stdout.startswith(f"{MS} units\n")


def test_a_first_line_of_any_length_is_told_for_folded(tracectl: Tracectl) -> None:
    text = ";".join(f"function{index}" for index in range(20_000)) + " 5\n"
    assert refold(tracectl, text) == text


def test_folded_stacks_cut_at_any_byte_are_never_taken_for_whole(tracectl: Tracectl) -> None:
    first = "p;m!a 20000\n"
    text = first + "p;m!b 30000\n"
    for size in range(len(text)):
        result = tracectl(
            "convert", "-", "--format", "folded", "-o", "-", stdin=text[:size].encode(), expect=None
        )
        assert result.returncode == (0 if size > len("p;m!a ") else 1), size
        assert result.returncode == 1 or size == len(first) or "cut short" in result.stderr, size
        assert size < len(first) or result.stdout.startswith(first), size


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a;b 1\na;c 1,500\n", "damaged at byte 6: line 2 is not a stack"),
        (b"a;b 1\na;c 0x10\n", "line 2 is not a stack"),
        (b"a;b 1\na;c 1e99\n", "line 2 is not a stack"),
        (b"a;b 0.5\na;c 1e17\n", "line 2 makes the total too large"),
        (b"a;b 3e-9\na;c 1e-9\n", "too small for 6 decimal places"),
        (b"p;m!a 10000 20000\np;m!b 30000 40000\n", "two counts each"),
        (b"a;" * (3 << 20) + b"b 1\n", "line 1 is longer than 4 MiB"),
        (b" Performance counter stats for 'ls':\n\n" + b" " * 16 + b"12      faults\n", "`perf stat`"),
        (b"a;b 1\na;c -3\n", "damaged at byte 6"),
        (b"a;b 1 2\na;c 3 4\n", "two counts each"),
        (b"a;b 0\n", "counts are all 0"),
        (b"Chapter 1\nIt was in 1984\n", "it is plain text"),
        (b"\n# ========\n# captured on: Monday\n", "only comments"),
        (b"app 1 1.000000: PERF_RECORD_EXIT(1:1):(0:0)\n", "`perf script` text with no samples"),
        (b"# Overhead  Command\n    60.00%  app\n", "`perf report`"),
        (b"\x7fELF\2\1\1" + bytes(57), "an ELF file"),
        (b'{"traceEvents": []}', "Chromium"),
        (b'[{"a": 1}]', "it is JSON"),
        (b"<!DOCTYPE html>\n", "HTML"),
        (bytes(range(256)), "binary data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_told_for_what_it_is(tracectl: Tracectl, content: bytes, message: str) -> None:
    assert message in tracectl("report", "-", stdin=content, expect=1).stderr


def test_endless_blank_lines_are_refused_by_their_limit(tracectl: Tracectl) -> None:
    assert (
        "over 100000 comments" in tracectl("report", "-", stdin=b"\n" * 200_000 + b"a;b 1\n", expect=1).stderr
    )


def test_standard_input_is_not_split_between_two_readers(tracectl: Tracectl) -> None:
    assert "only once" in tracectl("report", "-", "-", stdin=b"a;b 1\n", expect=1).stderr


def test_a_folder_of_several_traces_says_that_it_adds_them_up(tracectl: Tracectl, tmp_path: Path) -> None:
    for name in ("one", "two"):
        (tmp_path / name).write_text("a;b 1\n")
    assert "holds 2 traces" in tracectl("report", tmp_path).stderr


def test_title_and_summary_invent_no_times_and_count_once(tracectl: Tracectl) -> None:
    result = tracectl("convert", "-", "-o", "-", stdin=b"a;b 3\n")

    assert result.json()["name"] == "stacks without times (samples)"
    assert result.stderr.endswith(" B): 3 samples.\n")
