"""An output that would be too big gives up detail, in a fixed order, and never weight."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

from convert import outputs
from convert.traces import MS, app_trace
from harness.commands import Tracectl
from harness.folded import Stack

KIB = 1024
ORDERED = [".speedscope.json", ".chromium.json"]


def fit(tracectl: Tracectl, data: bytes, suffix: str, size_kib: int, *flags: str) -> tuple[Path, str]:
    output = Path(f"out{suffix}")
    result = tracectl("convert", "-", "-o", output, f"--max-size={size_kib}K", *flags, stdin=data)
    assert output.stat().st_size <= size_kib * KIB
    return output, result.stderr


def two_phases(samples: int) -> bytes:
    """Two leaves take turns, first under `early` and then under `late`."""
    trace = app_trace(0, 200)
    for at_ms in range(samples):
        trace.calls(at_ms, "early" if at_ms < samples // 2 else "late", "ab"[at_ms % 2])
    return trace.finished()


def phase_stacks(samples: int) -> dict[Stack, int]:
    return {(f"app!{p}", f"app!{leaf}"): samples // 4 * MS for p in ("early", "late") for leaf in "ab"}


@pytest.mark.parametrize("suffix", ORDERED)
def test_time_gets_coarser_before_any_stack_is_lost(tracectl: Tracectl, suffix: str) -> None:
    data = two_phases(2000)
    assert "warning" not in fit(tracectl, data, suffix, 1000)[1]

    output, message = fit(tracectl, data, suffix, 8)
    assert "equal stacks are merged within each" in message
    assert outputs.stacks(output) == phase_stacks(2000)
    assert output.stat().st_size > 2 * KIB


def test_an_input_with_more_samples_than_are_kept_has_its_phases_in_order(tracectl: Tracectl) -> None:
    output, _ = fit(tracectl, two_phases(70_000), ".chromium.json", 64)
    assert outputs.stacks(output) == phase_stacks(70_000)
    (track,) = outputs.chromium_slices(output).values()
    first_late_ns = min(start for start, _, stack in track if stack[0] == "app!late")
    assert first_late_ns == pytest.approx(35_000 * MS, rel=0.02)


@pytest.mark.parametrize("suffix", outputs.SUFFIXES.values())
def test_the_lightest_stacks_go_into_their_callers(tracectl: Tracectl, suffix: str) -> None:
    chance, trace = random.Random(1), app_trace()
    trace.calls(0, "main", "hot", "hottest", count=500)
    for at_ms in range(1000):
        trace.calls(at_ms, "main", f"caller{at_ms % 2}", chance.randbytes(8).hex())

    output, message = fit(tracectl, trace.finished(), suffix, 4)
    assert "lightest stacks are merged into their callers" in message
    assert ("order of time is gone" in message) == (suffix in ORDERED)
    weights, by_caller = outputs.stacks(output), Counter[str]()
    for stack, weight in weights.items():
        by_caller[stack[1]] += weight
    assert by_caller == dict.fromkeys(("app!hot", "app!caller0", "app!caller1"), 500 * MS)
    assert weights["app!main", "app!hot", "app!hottest"] == 500 * MS


def many_threads(functions: int) -> bytes:
    trace = app_trace()
    for number in range(1, 501):
        trace.calls(number, "main", f"f{number % functions}", tid=1000 + number, count=number)
    return trace.finished()


@pytest.mark.parametrize("suffix", ORDERED)
def test_the_lightest_of_many_threads_are_merged(tracectl: Tracectl, suffix: str) -> None:
    output, message = fit(tracectl, many_threads(1), suffix, 8, "--by=thread")
    assert "lightest threads are merged into [others]" in message
    assert outputs.stacks(output) == {("app!main", "app!f0"): sum(range(501)) * MS}
    assert "1500" in output.read_text()


def test_speedscope_is_spared_many_threads_times_many_frames(tracectl: Tracectl) -> None:
    output, message = fit(tracectl, many_threads(500), ".speedscope.json", 1024, "--by=thread")
    document = json.loads(output.read_text())
    assert len(document["shared"]["frames"]) == 501
    assert len(document["profiles"]) * 501 <= 1024 * KIB // 16
    assert f"the {501 - len(document['profiles'])} lightest threads" in message


def test_nettrace_refuses_to_pass_the_size_and_leaves_no_file(tracectl: Tracectl) -> None:
    result = tracectl("convert", "-", "-o", "out.nettrace", "--max-size=2K", stdin=two_phases(2000), expect=1)
    assert "does not fit in 2.0 KiB" in result.stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize("size", ["0", "1023", "-1", "M", "0.5K", "5KK", "1X", "99999999999999G"])
def test_a_bad_size_is_a_usage_error(tracectl: Tracectl, size: str) -> None:
    result = tracectl("convert", "-", f"--max-size={size}", expect=2)
    assert f'--max-size: "{size}" is not a size' in result.stderr
