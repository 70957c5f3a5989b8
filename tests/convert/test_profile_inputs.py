"""pprof, speedscope and other tracers' stack counts as inputs."""

import gzip
import json
from pathlib import Path

import pytest

from convert import profiles
from convert.profiles import evented, pprof, sampled, speedscope
from convert.traces import MS, app_trace
from harness import needs, sanitizers
from harness import pprof as go_pprof
from harness.commands import run

HEAP = ("alloc_objects/count", "alloc_space/bytes", "inuse_space/bytes"), ((2, 64, 0), (1, 4096, 512))


def raw(content):
    return content.encode() if isinstance(content, str) else content


def stacks(tracectl, content, *flags):
    result = tracectl("convert", "-", "--format", "folded", "-o", "-", *flags, stdin=raw(content))
    return profiles.parse_folded(result.stdout)


def totals(tracectl, content, *flags):
    report = tracectl.json("report", "-", *flags, stdin=raw(content))
    return report["samples"], report["total"], report["unit"], report["time"]


def refusal(tracectl, content, *flags):
    result = tracectl("report", "-", *flags, stdin=raw(content), expect=1)
    assert result.stdout == ""
    return result.stderr


@pytest.mark.parametrize("content", [pprof(), pprof(packed=False), gzip.compress(pprof())], ids=len)
def test_pprof_gives_its_inlined_frames_processes_and_counts(tracectl, content):
    assert stacks(tracectl, content) == {"shop;shop!main;shop!price;shop!tax": 31, "shop;shop!main": 10}
    assert totals(tracectl, content) == (4, 41, "nanoseconds", "cpu")
    assert totals(tracectl, content, "--pid", "700") == (3, 31, "nanoseconds", "cpu")


def test_pprof_keeps_its_lines_and_build_id(tracectl):
    tracectl("convert", "-", "-o", "out.pb.gz", stdin=pprof())
    main, tax = go_pprof.Place("shop!main", "shop.c", 7), go_pprof.Place("shop!tax", "shop.c", 30)
    assert go_pprof.read_lines(Path("out.pb.gz")) == {(main, tax): 31, (main,): 10}
    assert b"abcd" in gzip.decompress(Path("out.pb.gz").read_bytes())


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        (pprof(*HEAP), (), (1, 512, "bytes", None)),
        (pprof(*HEAP, default="alloc_space"), (), (2, 4160, "bytes", None)),
        (pprof(*HEAP), ("--event", "alloc_objects"), (2, 3, "alloc_objects", None)),
        (pprof(), ("--event", "samples"), (4, 4, "samples", None)),
        (pprof(("samples/count", "wall/microseconds")), (), (4, 41_000, "nanoseconds", "thread")),
        (pprof(("contentions/count", "delay/nanoseconds")), (), (2, 41, "nanoseconds", None)),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_sample_type_is_chosen_as_pprof_does_or_by_event(tracectl, content, flags, expected):
    assert totals(tracectl, content, *flags) == expected


def test_pprof_cut_anywhere_is_refused(tracectl):
    for content in pprof(), gzip.compress(pprof()):
        for size in [*range(1, len(content), 7), *range(len(content) - 12, len(content))]:
            refusal(tracectl, content[:size])


@pytest.mark.parametrize(
    ("unit", "scale", "meaning"),
    [
        ("nanoseconds", 1, ("nanoseconds", "thread")),
        ("microseconds", 1000, ("nanoseconds", "thread")),
        ("milliseconds", MS, ("nanoseconds", "thread")),
        ("seconds", 1000 * MS, ("nanoseconds", "thread")),
        ("bytes", 1, ("bytes", None)),
        ("none", 1, ("units", None)),
    ],
)
def test_speedscope_is_read_in_each_unit(tracectl, unit, scale, meaning):
    for part in sampled(unit, 3, 2), evented(unit, -1, 2, 4):
        assert stacks(tracectl, speedscope(part)) == {"shop;main;price": 3 * scale, "shop;main": 2 * scale}
        assert totals(tracectl, speedscope(part))[2:] == meaning


@pytest.mark.parametrize(
    ("name", "frame"),
    [("Cart::operator!=", "cart.cpp!Cart::operator!="), ("shop-operator!price", "shop-operator!price")],
)
def test_only_a_module_ends_at_an_exclamation_mark(tracectl, name, frame):
    profile = json.loads(speedscope(sampled("none", 1, 1)))
    profile["shared"]["frames"][1] = {"name": name, "file": "cart.cpp"}
    assert f"shop;main;{frame}" in stacks(tracectl, json.dumps(profile))


def test_fractions_keep_their_total(tracectl):
    assert totals(tracectl, speedscope(sampled("nanoseconds", *[0.25] * 400)))[1] == 100
    assert totals(tracectl, speedscope(sampled("none", 1.5, 2)))[1:3] == (3_500_000, "millionths")
    assert totals(tracectl, speedscope(sampled("none", 1, 1)))[:3] == (2, 2, "samples")


def test_profiles_of_different_units_are_not_added(tracectl):
    both = speedscope(sampled("seconds", 1, 1), sampled("bytes", 8, 8), sampled("milliseconds", 1, 1))
    report = tracectl.json("report", "-", stdin=both.encode())
    assert report["total"] == 2002 * MS
    assert "--event bytes" in report["warnings"][0]
    assert totals(tracectl, both, "--event", "bytes")[1:3] == (16, "bytes")


def test_functions_of_one_name_in_two_files_stay_apart(tracectl):
    document = json.loads(speedscope(sampled("none", 1, 1)))
    document["shared"]["frames"] = [{"name": "run", "file": f"{name}.py", "line": 3} for name in "ab"]
    assert set(stacks(tracectl, json.dumps(document))) == {"shop;a.py!run;b.py!run", "shop;a.py!run"}


@pytest.mark.parametrize(
    ("text", "expected"), profiles.STACK_COUNTS.items(), ids=lambda value: str(len(value))
)
def test_stack_counts_give_their_stacks(tracectl, text, expected):
    assert stacks(tracectl, text) == expected
    assert totals(tracectl, text) == (sum(expected.values()), sum(expected.values()), "samples", None)


def test_offcputime_gives_blocked_time(tracectl):
    blocked = stacks(tracectl, profiles.BCC_OFF_CPU, "--time", "blocked")
    assert blocked == {"shop;[Missed User Stack];schedule;BLOCKED_TIME": 2_500_000}
    assert "Give --time blocked" in refusal(tracectl, profiles.BCC_OFF_CPU)


def test_maps_are_never_added(tracectl):
    text = profiles.BPFTRACE + "@bytes[\n    malloc+0\n]: 4096\n"
    report = tracectl.json("report", "-", stdin=text.encode())
    assert report["total"] == 321
    assert "left out: @bytes" in report["warnings"][0]
    assert stacks(tracectl, text, "--event", "bytes") == {"malloc": 4096}
    assert "one of @cpu, @bytes" in refusal(tracectl, text, "--event", "start")


TEXTS = speedscope(sampled("bytes", 3, 2)), profiles.BPFTRACE, profiles.BCC_PROFILE, profiles.DTRACE


@pytest.mark.parametrize("text", TEXTS, ids=len)
def test_text_is_read_as_users_save_it(tracectl, text):
    expected = stacks(tracectl, text)
    if text.startswith("{"):
        text = json.dumps(dict(reversed(json.loads(text).items())), indent=2)
    for encoding in "utf-8-sig", "utf-16":
        assert stacks(tracectl, text.replace("\n", "\r\n").encode(encoding)) == expected


@pytest.mark.parametrize("text", TEXTS[1:], ids=len)
def test_stack_counts_cut_within_an_entry_never_pass_as_whole(tracectl, text):
    start = text.index("\n", text.index(" 20\n")) + 3
    for size in range(start, len(text.rstrip()) + 1, 2):
        result = tracectl("report", "-", stdin=text[:size].encode(), expect=None)
        assert result.returncode == 1 or "cut short" in result.stderr, text[:size]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pprof(values=((1, -5), (1, 5))), "negative values"),
        (pprof(values=((1,), (1, 5))), "not one value for each"),
        (pprof(values=((1, 2**62), (1, 1))), "add up to over"),
        (pprof() + profiles.field(2, profiles.message(99)), "an id stands for nothing"),
        (pprof(values=((0, 0), (0, 0))), "no samples"),
        (speedscope(sampled("bytes", 3, 2))[:-1], "cut short"),
        (speedscope(sampled("bytes", 3, 2)) * 2, "data follows"),
        (speedscope(sampled("bytes", 3, -2)), "negative"),
        (speedscope(sampled("bytes", 3, 2, 1)), "not one weight for each"),
        (speedscope(sampled("years", 3, 2)), "no unit"),
        (speedscope(sampled("bytes", *[1] * 40) | {"weights": [1] * 39}), "not one weight for each"),
        (speedscope(sampled("bytes", *[1] * 40)).replace("[0]]", "[0],]"), "malformed"),
        (speedscope(sampled("bytes", *[1] * 40)).replace(", [0]]", " [0]]"), "malformed"),
        (speedscope(sampled("bytes", *[1] * 40))[:200], "cut short"),
        (speedscope(sampled("bytes", 3, 2) | {"samples": [[0], [2]]}), "not listed"),
        (speedscope(evented("bytes", 0, 5, 4)), "lies before"),
        (speedscope(evented("bytes", 0, 1, 2)).replace('"C"', '"O"'), "never ends"),
        (speedscope(evented("bytes", 0, 1, 2)).replace('"C", "frame": 1', '"C", "frame": 0'), "innermost"),
        ('{"traceEvents": [{"ph": "X", "name": "a", "ts": 0, "dur": 5}]}', "open it in Perfetto"),
        ('[{"ph": "X", "name": "a", "ts": 0, "dur": 5}]', "open it in Perfetto"),
        ('{"profiles": [' + "0," * 25_000_000 + "0]}", "25 million values"),
        ("@[\n    tax+28\n]: \n[4, 8)    3 |@@@@|\n", "count() and sum()"),
        ("@[\n    tax+28\n@[\n    tax+28\n]: 3\n", "line 3 follows a stack that has no count"),
        ("@calls[shop]: 3\n", "no map with kstack or ustack"),
        (profiles.BCC_PROFILE.replace("        20\n", ""), "has no count"),
        ("heap profile: 1: 16 [1: 16] @ heap/1048576\n", "go tool pprof -proto"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(tracectl, content, message):
    assert message in refusal(tracectl, content)


def test_long_text_that_is_used_without_end_is_refused(tracectl):
    field, message = profiles.field, profiles.message
    head = field(1, message(0)) + field(6, b"") + field(6, b"x" * 2**20) + field(5, message(1, 1))
    locations = b"".join(field(4, message(n) + field(4, message(1)) * 200) for n in range(1, 2000))
    # The first fields tell the format.
    assert "used more often" in refusal(tracectl, field(9, 1) * 3 + head + locations)


def test_stacks_of_a_large_speedscope_file_are_not_all_held(tracectl):
    part = sampled("bytes", *[1] * 50_000) | {"name": '"samples": [', "samples": [[0, 1] * 20] * 50_000}
    Path("big").write_text(speedscope(part))
    result = run(needs.path("/usr/bin/time", "time"), "-f%M", tracectl.program, "report", "big", "--json")

    assert json.loads(result.stdout)["total"] == 50_000
    assert 1024 * int(result.stderr.split()[-1]) < 8 * Path("big").stat().st_size or sanitizers.enabled()


def test_profile_past_the_size_limit_is_refused(tracectl):
    with Path("big").open("wb") as file:
        file.write(pprof())
        file.truncate(2**40)
    assert "over 256 MiB" in tracectl("report", "big", expect=1).stderr


@pytest.mark.parametrize("content", [pprof(), *TEXTS], ids=len)
def test_profile_gets_no_times_and_no_other_event(tracectl, content):
    report = tracectl.json("report", "-", stdin=raw(content))
    assert (report["since"], report["until"], report["firstSample"]) == (None, None, None)
    assert "has no times" in refusal(tracectl, content, "--last", "1s")
    assert "Leave out --event" in refusal(tracectl, content, "--event", "cache-misses")


def test_export_in_a_folder_is_not_added_to_its_trace(tracectl, store, tmp_path):
    (folder := tmp_path / "folder").mkdir()
    trace = app_trace()
    trace.calls(0, "main", count=30)
    trace.save(folder / "app.nettrace")
    for place in store, folder:
        tracectl("convert", place, "-o", "out.pb.gz")
        Path("out.pb.gz").rename(place / "out.pb.gz")
        report = tracectl.json("report", place)
        assert report["total"] == 30 * MS
        assert "out.pb.gz is left out" in report["warnings"][0]
