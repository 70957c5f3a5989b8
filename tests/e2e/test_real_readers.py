"""TraceEvent, dotnet-trace and speedscope open what we write, and find in it what we find."""

import json
from collections import Counter
from itertools import groupby

import pytest

from harness import speedscope, traceevent
from harness.commands import run
from harness.daemon import FREQUENCY_HZ
from harness.paths import BUILD
from harness.recording import SHARES

pytestmark = pytest.mark.lengthy


def export(recording, path):
    recording.daemon.tracectl("export", *recording.window, "-o", path)
    return path


def unpack(chunk, folder):
    plain = folder / chunk.stem
    run("zstd", "-d", chunk, "-o", plain)
    return plain


def entering_libraries(process, frames):
    """TraceEvent shows no inlined function, and the system's libraries may have debug information. So of
    each run of frames in one of those, only the outermost is kept."""
    kept = [process]
    for module, run_of_frames in groupby(frames, lambda frame: frame.partition("!")[0]):
        kept += list(run_of_frames)[: 1 if module.startswith(("lib", "ld-linux")) else None]
    return tuple(kept)


def our_counts(profile):
    """Samples for each stack, as TraceEvent spells it: lower-case modules, and `[truncated]![truncated]`."""
    counts = Counter()
    for (process, *frames), weight in profile.stacks.items():
        parts = (frame.partition("!") for frame in frames)
        spelled = (f"{module.lower()}!{function or module}" for module, _, function in parts)
        counts[entering_libraries(process, spelled)] += round(weight * FREQUENCY_HZ / 1e9)
    return counts


def their_counts(samples):
    return Counter(entering_libraries(sample.process, sample.stack) for sample in samples)


def test_traceevent_reads_each_closed_chunk_as_we_do(shares, tracectl, tmp_path):
    chunks = shares.daemon.closed_chunks()
    assert len(chunks) >= 2

    samples = traceevent.samples(*(unpack(chunk, tmp_path) for chunk in chunks))
    assert their_counts(samples) == our_counts(tracectl.folded("convert", *chunks))
    assert len(samples) == shares.daemon.status()["samples"]


def test_traceevent_reads_a_nettrace_export_as_we_do(shares, tmp_path):
    samples = traceevent.samples(export(shares, tmp_path / "window.nettrace"))

    assert their_counts(samples) == our_counts(shares.profile())
    assert {(sample.pid, sample.tid) for sample in samples} == {(shares.pid, shares.pid)}
    # A sync point holds whole milliseconds.
    since_s, until_s = float(shares.since[1:]) - 0.002, float(shares.until[1:]) + 0.002
    assert all(since_s <= sample.unix_ns / 1e9 < until_s for sample in samples)


def test_traceevent_names_kernel_frames_and_several_processes_as_we_do(daemon, launch, tmp_path):
    in_kernel, family = launch("syscalls"), launch("family")
    daemon.record(in_kernel.pid, family.pid)
    in_kernel.work(300)
    family.work(250)
    daemon.tracectl("stop")
    daemon.tracectl("export", "-o", tmp_path / "all.nettrace")
    ours = our_counts(daemon.tracectl.folded("export"))

    chunks = [unpack(chunk, tmp_path) for chunk in daemon.closed_chunks()]
    assert any(stack[-1].startswith("vmlinux!") for stack in ours)
    assert their_counts(traceevent.samples(*chunks)) == ours
    assert their_counts(traceevent.samples(tmp_path / "all.nettrace")) == ours


def test_we_count_each_sample_of_a_nettrace_export_once(shares, tracectl, tmp_path):
    assert tracectl.folded("convert", export(shares, tmp_path / "window.nettrace")) == shares.profile()


def inclusive_times(document):
    """The time under each frame of speedscope's evented profiles, which dotnet-trace writes."""
    times = Counter()
    for profile in document["profiles"]:
        for event in profile["events"]:
            name = document["shared"]["frames"][event["frame"]]["name"]
            times[name] += float(event["at"]) * (1 if event["type"] == "C" else -1)
    return times


def test_dotnet_trace_turns_a_nettrace_export_into_a_named_profile(shares, tmp_path):
    trace = export(shares, tmp_path / "window.nettrace")
    traceevent.dotnet_trace("convert", trace, "--format", "Speedscope", "--output", tmp_path / "theirs")

    times = inclusive_times(json.loads((tmp_path / "theirs.speedscope.json").read_text()))
    assert times.keys() >= {"shares!main", *SHARES, *(caller for caller, _ in SHARES.values())}
    # It charges each sample the time until the next, so a busy machine skews its shares.
    assert times["shares!parse_json"] > times["shares!compress_body"] > 0


def test_speedscope_opens_an_export_and_shows_its_functions(shares, tmp_path, backend):
    profile = export(shares, tmp_path / "shares.speedscope.json")
    page = speedscope.open_profile(profile, screenshot=BUILD / f"speedscope-{backend}.png")

    for function, (caller, percent) in SHARES.items():
        assert page.self_percent[function] == pytest.approx(percent, abs=3)
        assert page.total_percent[caller] == pytest.approx(percent, abs=3)
