"""Runtime traces that the real runtime wrote, against what TraceEvent gets from them."""

import itertools
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from harness import dotnet, needs, samples, traceevent
from harness.commands import Tracectl, run

SAMPLE_PROFILER = "Microsoft-DotNETCore-SampleProfiler"
HOT_LOOP = "spinner!Spinner.Program.HotLoop(int32)"
# TraceEvent has the raw names.
ALL = ("-n", "1000000", "--native")


def comparable(name: str) -> str:
    """TraceEvent puts some module names in lower case."""
    module, _, function = name.partition("!")
    return f"{module.lower()}!{function}"


def column(report: Any, key: str) -> Counter[str]:
    values: Counter[str] = Counter()
    for function in report["functions"]:
        values[comparable(function["name"])] += function[key]
    return +values


def public_trace(name: str, folder: Path) -> Path:
    return Path(shutil.copy(samples.FOLDER / name, folder / "holiday.jpg"))


def assert_top(ours: dict[str, float], top: list[Any], key: str, **tolerance: float) -> None:
    values = [entry[key] for entry in top]
    assert [ours.get(comparable(entry["name"]), 0) for entry in top] == pytest.approx(values, **tolerance)
    assert sorted(ours.values(), reverse=True)[:10] == pytest.approx(values, **tolerance)


@pytest.mark.samples
@pytest.mark.parametrize("name", samples.having("thread_time", "nettrace"))
def test_a_public_trace_gives_its_counts_and_times(tracectl: Tracectl, tmp_path: Path, name: str) -> None:
    expected, trace = samples.EXPECTED[name], public_trace(name, tmp_path)
    times = expected["thread_time"]
    report = tracectl.json("report", trace, *ALL)

    assert report["samples"] == expected["sample_count"]
    for kind in ("exclusive", "inclusive"):
        assert_top(dict(column(report, f"{kind}Samples")), expected[f"top_{kind}"], "samples", abs=0)
        in_ms = {function: ns / 1e6 for function, ns in column(report, f"{kind}Ns").items()}
        assert_top(in_ms, times[f"top_{kind}"], "ms", rel=0.001, abs=0.01)

    profile = tracectl.folded("convert", trace)
    leaves_ms = [profile.exclusive_ns(leaf) / 1e6 for leaf in ("CPU_TIME", "UNMANAGED_CODE_TIME")]
    assert leaves_ms == pytest.approx([times["cpu_ms"], times["unmanaged_ms"]], rel=0.001, abs=0.01)

    said, lost = " ".join(report["warnings"]), expected["events_lost"]
    assert f"lacks {lost} events" in said if lost else "dropped" not in said
    assert "out of order" not in said


@pytest.mark.samples
@pytest.mark.parametrize(
    "name",
    [
        name
        for name in samples.having("sample_count", "nettrace")
        if not samples.EXPECTED[name]["sample_count"]
    ],
)
def test_a_public_trace_without_samples_says_what_it_holds(
    tracectl: Tracectl, tmp_path: Path, name: str
) -> None:
    said = tracectl("report", public_trace(name, tmp_path), expect=1).stderr
    assert f"no samples, and {samples.EXPECTED[name]['event_count']} other events" in said


@pytest.fixture(scope="module")
def collected(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Method loads are on, so names come both as the program runs and from the rundown."""
    trace = tmp_path_factory.mktemp("collected") / "spinner.nettrace"
    providers = f"{SAMPLE_PROFILER},Microsoft-Windows-DotNETRuntime:0x18:5"
    command = (needs.program("dotnet"), dotnet.build("Spinner") / "Spinner.dll", "700")
    traceevent.dotnet_trace("collect", "--providers", providers, "--output", trace, "--", *command)
    return trace


def test_a_trace_by_dotnet_trace_agrees_with_traceevent(tracectl: Tracectl, collected: Path) -> None:
    theirs = traceevent.runtime_samples(collected)
    report = tracectl.json("report", collected, *ALL)

    stacks = [[comparable(frame) for frame in sample.stack] or ["?!?"] for sample in theirs]
    assert report["samples"] == len(theirs)
    assert column(report, "exclusiveSamples") == Counter(stack[-1] for stack in stacks)
    assert column(report, "inclusiveSamples") == Counter(frame for stack in stacks for frame in set(stack))
    assert column(report, "exclusiveSamples")[HOT_LOOP] > 0

    weights: Counter[str] = Counter()
    for sample, following in itertools.pairwise(
        sorted(theirs, key=lambda sample: (sample.tid, sample.unix_ns))
    ):
        if sample.tid == following.tid:
            weights[comparable(sample.stack[-1]) if sample.stack else "?!?"] += (
                following.unix_ns - sample.unix_ns
            )
    ours = column(report, "exclusiveNs")
    for name in ours | weights:
        assert ours[name] / report["totalNs"] == pytest.approx(weights[name] / weights.total(), abs=0.01)
    assert tracectl.folded("convert", collected).processes == {"Spinner"}


def test_a_real_trace_cut_anywhere_gives_a_warning_or_an_error(tracectl: Tracectl, collected: Path) -> None:
    whole = collected.read_bytes()
    sizes = {1, 8, 9, 31, 32, 60, 101, 102, *range(103, len(whole), len(whole) // 30), len(whole) - 1}
    counts = []
    for size in sorted(sizes):
        result = tracectl("--json", "report", "-", stdin=whole[:size], expect=None)
        assert result.returncode in (0, 1)
        assert "cut short" in result.stdout + result.stderr, size
        counts.append(result.json()["samples"] if result.returncode == 0 else 0)
    assert counts == sorted(counts)
    assert counts[-1] == tracectl.json("report", collected)["samples"]


def test_an_export_of_a_real_trace_reads_back_the_same(tracectl: Tracectl, collected: Path) -> None:
    tracectl("convert", collected, "-o", "export.nettrace")
    by_thread = ("--by", "thread")
    assert tracectl.folded("convert", "export.nettrace", *by_thread) == tracectl.folded(
        "convert", collected, *by_thread
    )
    assert (
        tracectl.json("report", "export.nettrace")["samples"] == tracectl.json("report", collected)["samples"]
    )


def test_a_real_trace_without_rundown_keeps_its_samples_and_says_why_names_lack(
    tracectl: Tracectl, tmp_path: Path
) -> None:
    trace = tmp_path / "trace"
    settings = {
        "DOTNET_EnableEventPipe": "1",
        "DOTNET_EventPipeOutputPath": str(trace),
        "DOTNET_EventPipeRundown": "0",
        "DOTNET_EventPipeConfig": f"{SAMPLE_PROFILER}:0:5",
    }
    run(needs.program("dotnet"), dotnet.build("Spinner") / "Spinner.dll", "200", env=settings)

    report = tracectl.json("report", trace)
    assert column(report, "exclusiveSamples") == {"?!?": report["samples"]}
    assert any("has no rundown" in warning for warning in report["warnings"])
