"""Every format tells the same story, and its real reader takes it."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

from convert import outputs
from convert.traces import MS, PID, Trace, app_trace, uleb
from harness import pprof, speedscope, traceevent
from harness.commands import Tracectl
from harness.folded import Stack

ODD_NAME = 'say "a;b"\\\n\x1b[31m\udcff'
each_format = pytest.mark.parametrize("suffix", outputs.SUFFIXES.values())


def convert(tracectl: Tracectl, trace: Trace, suffix: str, *flags: str) -> Path:
    tracectl("convert", "-", "-o", f"out{suffix}", *flags, stdin=trace.finished())
    return Path(f"out{suffix}").absolute()


def set_period(trace: Trace, period_ns: int) -> None:
    trace.event("Nettraced", 2, "SamplingPeriod", uleb(period_ns))


def random_trace(seed: int) -> tuple[Trace, Counter[Stack]]:
    """Recursive stacks of several threads, with a new period, often 0, at every sample."""
    chance = random.Random(seed)
    trace, expected = app_trace(), Counter[Stack]()
    trace.process("other", pid=200)
    for at_ms in range(300):
        stack = chance.choices("abc", k=chance.randint(1, 5))
        pid, count = chance.choice((PID, 200)), chance.randint(1, 3)
        period_ns = chance.choice((0, 1, chance.randrange(3 * MS))) if at_ms else 0
        set_period(trace, period_ns)
        trace.calls(at_ms, *stack, pid=pid, tid=pid + chance.randrange(3), count=count)
        expected[tuple(f"app!{name}" for name in stack)] += count * period_ns
    return trace, +expected


@each_format
@pytest.mark.parametrize(("seed", "by"), enumerate(("thread", "process", "all")))
def test_a_format_holds_the_exact_weight_of_each_stack(
    tracectl: Tracectl, suffix: str, seed: int, by: str
) -> None:
    trace, expected = random_trace(seed)
    output = convert(tracectl, trace, suffix, "--by", "process" if suffix == ".folded" else by)
    assert +outputs.stacks(output) == expected


def odd_trace() -> Trace:
    """`leaf` ends under one caller and starts under another at the same moment."""
    trace = Trace()
    trace.process(ODD_NAME)
    trace.calls(10, "main", ODD_NAME, "leaf", thread=ODD_NAME, count=5)
    trace.calls(13, "main", "leaf", thread=ODD_NAME, count=3)
    trace.calls(15, "main", ODD_NAME, thread=ODD_NAME, count=2)
    return trace


@pytest.mark.parametrize("suffix", [".speedscope.json", ".chromium.json", ".pb.gz"])
def test_speedscope_opens_each_format_whatever_the_names(tracectl: Tracectl, suffix: str) -> None:
    page = speedscope.open_profile(convert(tracectl, odd_trace(), suffix), Path("page.png"))
    (odd,) = (name for name in page.total_percent if name.startswith('app!say "a'))
    assert [page.total_percent[name] for name in ("app!main", "app!leaf", odd)] == [100, 80, 70]
    assert [page.self_percent[name] for name in ("app!leaf", odd)] == [80, 20]


def test_pprof_gets_labels_build_ids_and_names_that_are_safe_to_print(tracectl: Tracectl) -> None:
    trace = app_trace()
    trace.metadata(1, '{"type":"ELF","build_id":"00c0ffee"}')
    trace.mapping(1, 0x1000, 0x2000, "/lib/libx.so", metadata=1)
    trace.symbol(1, 0x1000, 0x1100, ODD_NAME)
    trace.sample(1, 0x1800, 0x1001, tid=4194301, thread="worker", count=3)

    profile = pprof.read(convert(tracectl, trace, ".pb.gz", "--by=thread"))
    labels = {"pid": "100", "process": "app", "tid": "4194301", "thread": "worker"}
    stack = ('libx.so!say "a;b"\\\\x0a\\x1b[31m\\xff', "libx.so!?")
    assert profile.samples == [pprof.Sample(3, 3 * MS, labels, stack)]
    assert profile.value_types == "samples/count cpu/nanoseconds"
    assert profile.mappings[1:] == ["0x1000/0x2000/0x0 /lib/libx.so 00c0ffee [FN]"]
    (by_process,) = pprof.read(convert(tracectl, trace, ".pb.gz")).samples
    assert by_process.labels == {"pid": "100", "process": "app"}


def test_chromium_puts_each_threads_calls_at_their_times_and_leaves_pauses_empty(tracectl: Tracectl) -> None:
    trace = app_trace()
    trace.calls(1, "main", "a")
    trace.calls(2.01, "main", "b")
    trace.calls(3, "work", tid=101, thread="worker")
    trace.calls(50, "main", "b")

    output = convert(tracectl, trace, ".chromium.json")
    a, b = ("app!main", "app!a"), ("app!main", "app!b")
    assert outputs.chromium_slices(output) == {
        (PID, PID): [(0, MS, a), (MS, MS, b), (49 * MS, MS, b)],
        (PID, 101): [(2 * MS, MS, ("app!work",))],
    }
    events = json.loads(output.read_text())["traceEvents"]
    labels = {(e["name"], e["tid"], e["args"]["name"]) for e in events if e["ph"] == "M"}
    assert labels >= {("process_name", PID, "app"), ("thread_name", 101, "worker")}


def layered_trace() -> Trace:
    trace = app_trace()
    trace.calls(1, "main", "wrap_a", "work", count=4)
    trace.calls(2, "main", "work", "lock", count=2)
    trace.calls(3, "wrap_b")
    return trace


@each_format
def test_a_folded_frame_leaves_its_time_with_its_caller(tracectl: Tracectl, suffix: str) -> None:
    output = convert(tracectl, layered_trace(), suffix, "--fold=wrap_*", "--fold=app!lock", "--fold=ork")
    assert outputs.stacks(output) == {("app!main", "app!work"): 6 * MS, ("[folded]",): MS}


def test_report_does_not_list_a_folded_frame(tracectl: Tracectl) -> None:
    report = tracectl.json("report", "-", "--fold=w*", stdin=layered_trace().finished())
    exclusive = {function["name"]: function["exclusiveSamples"] for function in report["functions"]}
    assert exclusive == {"app!main": 4, "app!lock": 2, "[folded]": 1}


def test_nettrace_says_that_it_cannot_fold(tracectl: Tracectl) -> None:
    result = tracectl("convert", "-", "-o", "out.nettrace", "--fold=x", expect=2)
    assert "--fold: nettrace holds addresses" in result.stderr


def mixed_trace() -> Trace:
    trace = app_trace()
    trace.calls(1, "main", count=2)
    trace.now_ms = 9
    trace.event("Universal.Events", 2, "cswitch", uleb(7 * MS))
    return trace


@pytest.mark.parametrize(
    ("time", "words"),
    [("cpu", "2ms of CPU time"), ("blocked", "7ms of blocked time"), ("wall", "9ms of wall")],
)
def test_results_name_their_kind_of_time(tracectl: Tracectl, time: str, words: str) -> None:
    arguments = ("-", "--time", time)
    data = mixed_trace().finished()
    report = tracectl.json("report", *arguments, stdin=data)
    assert (report["unit"], report["time"]) == ("nanoseconds", time)
    assert words in tracectl("report", *arguments, stdin=data).stdout
    assert words in tracectl("convert", *arguments, "-o", "-", stdin=data).stderr


COUNTED = b"main;a 3\nmain;b 4\n"


def test_counts_are_never_shown_as_time(tracectl: Tracectl) -> None:
    report = tracectl.json("report", "-", stdin=COUNTED)
    assert (report["unit"], report["time"], report["totalNs"]) == ("samples", None, 7)
    assert "CPU time" not in tracectl("report", "-", stdin=COUNTED).stdout
    assert tracectl("convert", "-", "-o", "-", stdin=COUNTED).json()["profiles"][0]["unit"] == "none"
    tracectl("convert", "-", "-o", "out.pb.gz", stdin=COUNTED)
    assert "nanoseconds" not in pprof.read(Path("out.pb.gz")).value_types

    assert "as a microsecond" in tracectl("convert", "-", "-o", "out.chromium.json", stdin=COUNTED).stderr
    assert outputs.stacks(Path("out.chromium.json")).total() == 7000
    assert "holds only time" in tracectl("convert", "-", "-o", "out.nettrace", stdin=COUNTED, expect=1).stderr
    assert not Path("out.nettrace").exists()


def test_samples_that_weigh_nothing_are_counted_but_not_drawn(tracectl: Tracectl) -> None:
    trace = app_trace()
    set_period(trace, 0)
    trace.calls(1, "main", count=3)
    table = tracectl("report", "-", stdin=trace.finished()).stdout
    assert table.startswith("3 samples")
    assert table.splitlines()[3].split() == ["0.0%", "-", "0.0%", "-", "app!main"]
    for name in ("-", "out.svg"):
        assert (
            "weigh nothing" in tracectl("convert", "-", "-o", name, stdin=trace.finished(), expect=1).stderr
        )


@pytest.mark.parametrize(("keys", "whole"), [({"backend": "bpf"}, 2), ({}, None)])
def test_only_our_recordings_claim_whole_stacks(
    tracectl: Tracectl, keys: dict[str, str], whole: int | None
) -> None:
    trace = app_trace(0, 10, MS, **keys)
    trace.calls(1, "main", count=2)
    assert tracectl.json("report", "-", stdin=trace.finished())["quality"]["wholeStacks"] == whole
    assert ("are whole" in tracectl("report", "-", stdin=trace.finished()).stdout) == bool(whole)


NAMED = b"app;lib!main;lib!a;CPU_TIME 3000000\napp;lib!main;other!?;UNMANAGED_CODE_TIME 1000000\n"


def test_report_takes_the_leaves_of_time_for_no_frames(tracectl: Tracectl) -> None:
    report = tracectl.json("report", "-", stdin=NAMED)
    exclusive = {function["name"]: function["exclusiveNs"] for function in report["functions"]}
    assert exclusive == {"lib!a": 3 * MS, "other!?": MS, "lib!main": 0}
    assert report["quality"]["frames"] == 2 * report["samples"]


def test_json_has_the_quality_in_the_words_of_the_text(tracectl: Tracectl) -> None:
    lines = tracectl.json("report", "-", stdin=NAMED)["qualityText"]
    printed = tracectl("report", "-", stdin=NAMED).stdout.splitlines()

    assert [line["label"] for line in lines] == ["Quality", "Hint"]
    assert [f"{line['label']:>10}: {line['text']}" for line in lines] == printed[-2:]


def test_many_processes_are_listed_biggest_first_with_how_to_choose(tracectl: Tracectl) -> None:
    trace = Trace()
    for number in range(1, 8):
        trace.process(f"p{number}\x1b", pid=number)
        trace.calls(number, "main", pid=number, count=number)

    for verb in (("report", "-"), ("convert", "-", "-o", "-")):
        message = tracectl(*verb, stdin=trace.finished()).stderr
        assert "7 processes have samples; choose one with --pid" in message
        listed = [line.split() for line in message.splitlines() if "(pid" in line]
        assert listed == [[f"{n / 28:.1%}", f"p{n}\\x1b", "(pid", f"{n})"] for n in (7, 6, 5, 4, 3)]
        assert "choose one" not in tracectl(*verb, "--pid=7", stdin=trace.finished()).stderr


def test_nettrace_exports_read_back_the_same_and_open_in_traceevent(tracectl: Tracectl) -> None:
    thread_time = app_trace()
    thread_time.event("Nettraced", 4, "ThreadTime", uleb(1))
    thread_time.calls(1, "main")
    inputs = {
        "periods": random_trace(7)[0].finished(),
        "blocked": mixed_trace().finished(),
        "threads": thread_time.finished(),
        "made-up": b"app 7/7 1.0: 3000000 cpu-clock:\n\t10 a (lib)\n\t20 main (lib)\n\n"
        b"app 7/7 1.1: 1000000 cpu-clock:\n\t30 [unknown] (other)\n\t20 main (lib)\n\n",
    }
    for name, data in inputs.items():
        Path(name).write_bytes(data)
        tracectl("convert", name, "--time=wall", "-o", f"{name}.nettrace")
        files = (name, f"{name}.nettrace")
        before, after = (tracectl.json("report", file, "--time=wall") for file in files)
        assert all(after[key] == before[key] for key in ("samples", "totalNs", "time", "functions")), name
        before, after = (tracectl.folded("convert", file, "--time=wall") for file in files)
        assert after == before, name
    assert tracectl.json("report", "threads.nettrace")["time"] == "thread"

    odd = convert(tracectl, odd_trace(), ".nettrace")
    samples = traceevent.samples(odd, *(Path(f"{name}.nettrace") for name in inputs))
    assert len(samples) == 3 + 300 + 1 + 1 + 2
    assert samples[0].stack == ("app!main", "app!" + ODD_NAME.replace("\udcff", "\ufffd"), "app!leaf")
    assert ("lib!main", "lib!a") in {sample.stack[:2] for sample in samples[-2:]}
