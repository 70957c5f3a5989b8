"""What each writer writes."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from convert.traces import MS, PID, START_S, app_trace
from harness import traceevent
from harness.commands import Tracectl

KERNEL = 0xFFFF800000000000


def three_threads() -> bytes:
    trace = app_trace()
    trace.process("big", pid=200)
    for at_ms, leaf in enumerate("aaba"):
        trace.calls(at_ms, "main", leaf)
    trace.calls(5, "main", "c", tid=101, thread="worker")
    trace.calls(6, "main", pid=200, count=9)
    return trace.finished()


def speedscope(tracectl: Tracectl, *flags: str) -> Any:
    return json.loads(tracectl("convert", "-", "-o", "-", *flags, stdin=three_threads()).stdout)


def test_speedscope_keeps_time_order_and_puts_the_root_first(tracectl: Tracectl) -> None:
    document = speedscope(tracectl, "--pid", str(PID))
    names = [frame["name"] for frame in document["shared"]["frames"]]
    (profile,) = document["profiles"]
    assert [[names[i] for i in stack] for stack in profile["samples"]] == [
        ["app!main", f"app!{f}"] for f in "abac"
    ]
    assert (profile["unit"], profile["weights"]) == ("nanoseconds", [2 * MS, MS, MS, MS])


@pytest.mark.parametrize(("by", "totals_ms"), [("process", [9, 5]), ("thread", [9, 4, 1]), ("all", [14])])
def test_speedscope_has_a_profile_for_each_group_biggest_first(
    tracectl: Tracectl, by: str, totals_ms: list[int]
) -> None:
    profiles = speedscope(tracectl, "--by", by)["profiles"]
    assert [sum(profile["weights"]) // MS for profile in profiles] == totals_ms


def test_folded_by_thread_puts_the_thread_below_its_process(tracectl: Tracectl) -> None:
    profile = tracectl.folded("convert", "-", "--by=thread", "--tid=101", stdin=three_threads())
    assert profile.stacks == {("app", "worker (101)", "app!main", "app!c"): MS}


def test_report_counts_a_recursive_function_once(tracectl: Tracectl) -> None:
    trace = app_trace()
    trace.calls(1, "main", "walk", "walk", "walk", count=3)
    trace.calls(2, "main", "walk", "walk", "leaf", count=1)
    trace.calls(3, "main", count=2)

    def rows(*flags: str) -> list[tuple[str, int, int]]:
        functions = tracectl.json("report", "-", *flags, stdin=trace.finished())["functions"]
        return [(f["name"], f["exclusiveSamples"], f["inclusiveNs"] // MS) for f in functions]

    assert rows() == [("app!walk", 3, 4), ("app!main", 2, 6), ("app!leaf", 1, 1)]
    assert rows("--inclusive", "-n", "1") == [("app!main", 2, 6)]


@pytest.fixture
def export(tracectl: Tracectl, tmp_path: Path) -> Path:
    """Of chunks at 1000 Hz and 99 Hz, with the same mapping ids. Each has 2 bursts of 10 samples."""
    for start_s, period_ns, pid, function in ((0, MS, 100, "fast"), (10, 10_101_010, 200, "slow")):
        trace = app_trace(start_s, start_s + 10, period_ns)
        trace.process(function, pid)
        trace.metadata(1, '{"type":"ELF","build_id":"00c0ffee"}')
        trace.mapping(1, 0x1000, 0x2000, f"/lib/lib{function}.so", pid, metadata=1)
        trace.mapping(2, KERNEL, 2**64 - 1, "vmlinux", pid)
        trace.symbol(1, 0x1000, 0x1100, function, pid)
        trace.symbol(2, KERNEL, KERNEL + 0x100, "schedule", pid)
        for burst_ms in (start_s * 1000, start_s * 1000 + 5000):
            for tick in range(10):
                trace.sample(burst_ms + tick * period_ns / MS, KERNEL + 1, 0x1001, 0x1100, pid=pid)
        trace.loss(start_s * 1000 + 6000, "ring buffer full", samples=2)
        trace.save_chunk(tmp_path)
    tracectl("convert", tmp_path, "-o", "export.nettrace")
    return tmp_path / "export.nettrace"


def test_a_nettrace_export_reads_back_with_exact_weights_and_losses(tracectl: Tracectl, export: Path) -> None:
    report = tracectl.json("report", export)
    assert (report["samples"], report["totalNs"], report["lost"]) == (40, 20 * MS + 20 * 10_101_010, 4)
    assert (report["since"], report["until"]) == ("2026-01-01T00:00:00Z", "2026-01-01T00:00:20Z")
    assert b'"build_id":"00c0ffee"' in export.read_bytes()


def test_traceevent_names_the_samples_of_a_nettrace_export(export: Path) -> None:
    samples = traceevent.samples(export)
    assert Counter((sample.process, *sample.stack) for sample in samples) == {
        (name, f"lib{name}.so!?", f"lib{name}.so!{name}", "vmlinux!schedule"): 20 for name in ("fast", "slow")
    }
    assert samples[0].unix_ns == START_S * 10**9


def test_dotnet_trace_charges_cpu_time_for_samples_but_not_for_gaps(export: Path, tmp_path: Path) -> None:
    traceevent.dotnet_trace("convert", export, "--format", "Speedscope", "-o", tmp_path / "real")
    document = json.loads((tmp_path / "real.speedscope.json").read_text())
    names = [frame["name"] for frame in document["shared"]["frames"]]

    cpu_ms: dict[str, float] = dict.fromkeys(("libfast.so!fast", "libslow.so!slow"), 0)
    for profile in document["profiles"]:
        stack: list[tuple[str, float]] = []
        for event in profile["events"]:
            if event["type"] == "O":
                stack.append((names[event["frame"]], event["at"]))
                continue
            name, opened_ms = stack.pop()
            if name == "CPU_TIME":
                cpu_ms[stack[-2][0]] += event["at"] - opened_ms
    assert cpu_ms == pytest.approx({"libfast.so!fast": 20, "libslow.so!slow": 202.02}, rel=0.001)


def test_a_nettrace_export_ends_with_its_last_sample_not_its_last_burst(tracectl: Tracectl) -> None:
    trace = app_trace()
    for tick in range(400):  # four samples of a millisecond each in every millisecond
        trace.calls(tick / 4, "work")
    export = tracectl(
        "convert", "-", "--until=+100ms", "--format=nettrace", "-o", "-", stdin=trace.finished()
    )
    assert tracectl.json("report", "-", "--last=10ms", stdin=export.stdout_bytes)["samples"] == 40
