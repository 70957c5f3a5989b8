"""The text of `perf script`, in the shapes that people make it."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from convert.perf_texts import MS, THREE_SAMPLES, frame, record, switch
from convert.traces import app_trace, zstd
from harness import needs, samples, workloads
from harness.commands import Tracectl, run

THREE_STACKS = {("app", "app!main", "app!parse"): 2 * MS, ("app", "app!main", "app!send"): MS}


def stacks(tracectl: Tracectl, text: str | bytes, *flags: str) -> dict[tuple[str, ...], int]:
    data = text.encode() if isinstance(text, str) else text
    return dict(tracectl.folded("convert", "-", *flags, stdin=data).stacks)


def report(tracectl: Tracectl, text: str, *flags: str) -> Any:
    return tracectl.json("report", "-", *flags, stdin=text.encode())


def refusal(tracectl: Tracectl, text: str, *flags: str) -> str:
    return tracectl("report", "-", *flags, stdin=text.encode(), expect=1).stderr


def our_spelling(name: str) -> str:
    module, function = name.replace("[unknown]", "?").replace("[kernel.kallsyms]", "vmlinux").split("!")
    if function.startswith("_"):
        function = run(needs.program("c++filt"), "--no-params", "--no-verbose", function).stdout.strip()
    return f"{module}!{function}"


@pytest.mark.samples
@pytest.mark.parametrize("name", samples.having("sample_count", "perf-script"))
def test_public_samples_give_their_counts_and_top_lists(tracectl: Tracectl, name: str) -> None:
    expected, path = samples.EXPECTED[name], samples.FOLDER / name
    for event, count in expected["events_by_name"].items():
        assert tracectl.json("report", path, "--event", event)["samples"] == count
    if expected["sample_count"] == 0:
        assert "no samples of CPU time" in tracectl("report", path, expect=1).stderr
        return

    result = tracectl.json("report", path)
    assert result["samples"] == expected["sample_count"]
    functions = {function["name"]: function for function in result["functions"]}
    for kind in ("exclusive", "inclusive"):
        for top in expected[f"top_{kind}"]:
            assert functions[our_spelling(top["name"])][f"{kind}Samples"] == top["samples"]


@pytest.mark.parametrize(
    ("header", "comm", "pid"),
    [
        ("app    10 5000.000001:    1000000 cpu-clock:", "app", 10),
        ("app 9/10 [002] 5000.000001001: 1000000 cpu-clock:ppp: ", "app", 9),
        ("Web Content 2  4711 [000]  5000.000001:    1000000 task-clock:u: ", "Web Content 2", 4711),
        ("pool [123] 7/8 5000.000001: 1000000 cpu-clock/call-graph=fp/:", "pool [123]", 7),
        ("kworker/0:1-ev    12 [000] 5000.000001: 1000000 cpu-clock:", "kworker/0:1-ev", 12),
        ("v 1.5: x    12 5000.000001: 1000000 cpu-clock:", "v 1.5: x", 12),
        ("1234  1234 5000.000001: 1000000 cpu-clock:", "1234", 1234),
        ("#1 worker    12 5000.000001: 1000000 cpu-clock:", "#1 worker", 12),
        (":-1    -1 [001] 5000.000001: 1000000 cpu-clock:", ":-1", 0),
        ("    12 5000.000001: 1000000 cpu-clock:", "?", 12),
        ("app 5000.000001: 1000000 cpu-clock:", "app", 0),
        ("app\t\t9/10\t[000] 5000.0:\t\t1000000 cpu-clock:", "app", 9),
        ("sshd: me    12    1000000 cpu-clock: ", "sshd: me", 12),
        ("worker 1    12 cpu-clock: ", "worker 1", 12),
        ("app    1000000 cpu-clock: ", "app", 0),
        ("app     9/10    5000.000001: ", "app", 9),
        ("my app     9/10    ", "my app", 9),
        ("", "?", 0),
        ("shop   700 U       50.000000:    1000000 cpu-clock: ", "shop", 700),
        ("shop   700 [000] K     2026-01-02 03:04:05.000006    50.000000: 1000000 cpu-clock: ", "shop", 700),
        ("Thread K   700    50.000000:    1000000 cpu-clock: ", "Thread K", 700),
    ],
)
def test_any_columns_and_any_name_are_read(tracectl: Tracectl, header: str, comm: str, pid: int) -> None:
    result = report(tracectl, f"{header}\n{frame('work')}{frame('main')}\n" * 2)
    assert [(process["name"], process["pid"]) for process in result["processes"]] == [(comm, pid)]
    assert [(row["name"], row["exclusiveNs"]) for row in result["functions"]] == [
        ("app!work", 2 * MS if "1000000" in header else 2),
        ("app!main", 0),
    ]


def test_a_number_in_a_name_is_no_pid_where_other_records_have_none(tracectl: Tracectl) -> None:
    text = record(0, "f", thread="worker 1") + record(1, "f", thread="app")
    assert set(stacks(tracectl, text)) == {("worker 1", "app!f"), ("app", "app!f")}


def test_a_process_has_the_name_of_its_main_thread_until_an_exec(tracectl: Tracectl) -> None:
    threads = ["pool 7/8", "sh 7/7", "ls 7/7"]
    text = "".join(record(index, f"f{index}", thread=thread) for index, thread in enumerate(threads))
    assert set(stacks(tracectl, text, "--comm", "sh")) == {("sh", "app!f0"), ("sh", "app!f1")}
    assert set(stacks(tracectl, text, "--since", "+2ms")) == {("ls", "app!f2")}


def test_frames_are_spelled_as_the_daemon_spells_them(tracectl: Tracectl) -> None:
    kernel = 0xFFFFFFFF81000000
    spellings = {
        frame("schedule+0x2a", "[kernel.kallsyms]", kernel): "vmlinux!schedule",
        frame("nf_hook", "/lib/modules/6.1/nf-tables.ko.xz", kernel): "nf_tables!nf_hook",
        frame("ext4_map", "[ext4]", kernel): "ext4!ext4_map",
        frame("[unknown]", "[unknown]"): "?!?",
        frame("[unknown]", "[vdso]"): "[vdso]!?",
        frame("read+0x1", "/opt/my (old) libs/libc.so.6 (deleted)"): "libc.so.6!read",
        frame("std::map<int, void (*)(int)>::at(int const&) const+0x10"): (
            "app!std::map<int, void (*)(int)>::at(int const&) const"
        ),
        frame("(anonymous namespace)::X::operator+"): "app!(anonymous namespace)::X::operator+",
        frame("_ZN5space4workEi+0x4"): "app!space::work",
        frame("_$LT$shop..Cart$u20$as$u20$core..fmt..Debug$GT$::fmt::h0123456789abcdef+0x10"): (
            "app!<shop::Cart as core::fmt::Debug>::fmt"
        ),
        frame("shop::run::_$u7b$$u7b$closure$u7d$$u7d$::h0123456789abcdef.llvm.42"): (
            "app!shop::run::{{closure}}"
        ),
        frame("void [Shop] dynamicClass::f(pMT: 0x7f12ab34cd00,int32)[Optimized]", "/tmp/perf-7.map"): (
            "Shop!dynamicClass::f(?,int32)"
        ),
        frame("core::fmt::write::h0123456789abcdef"): "app!core::fmt::write",
        frame("void [Shop] Cart::Add(int32)[OptimizedTier1]+0x3", "/tmp/perf-7.map"): "Shop!Cart::Add(int32)",
        frame("instance void [Shop] Cart::Pay()", "/tmp/perf-7.map"): "Shop!Cart::Pay()",
        frame("JS:*parse /a.js:1:14", "/tmp/jitted-7-12.so"): "[anon]!JS:*parse /a.js:1:14",
        frame("host", "/lib/libz.so", 0x77): "libz.so!host",
        frame("guest+0x2", "inlined", 0x77): "libz.so!guest",
        f"\t{0x99:16x} no_module(int)\n": "?!no_module(int)",
    }
    assert stacks(tracectl, record(0, *spellings)) == {("app", *spellings.values()): MS}


def test_records_of_one_line_have_one_frame_or_none(tracectl: Tracectl) -> None:
    start = "             app 24425   883.086025:     250000 cpu-clock:ppp: "
    text = f"{start}     564c262be14c add+0x23 (/usr/bin/app)\n" * 2 + f"{start}\n"
    assert stacks(tracectl, text) == {("app", "app!add"): 500_000, ("app", "?!?"): 250_000}


SAVED_FORMS = {
    "CRLF": THREE_SAMPLES.replace("\n", "\r\n").encode(),
    "mark": THREE_SAMPLES.encode("utf-8-sig"),
    "UTF-16LE": ("\ufeff" + THREE_SAMPLES.replace("\n", "\r\n")).encode("utf-16-le"),
    "UTF-16BE": ("\ufeff" + THREE_SAMPLES).encode("utf-16-be"),
    "long header": ("# ========\n" + "# cmdline : sh -c a;b 1\n" * 20_000 + "#\n" + THREE_SAMPLES).encode(),
    "no blank lines": THREE_SAMPLES.replace("\n\n", "\n").encode(),
    "no last line break": THREE_SAMPLES.rstrip().encode(),
    "tabs as spaces": THREE_SAMPLES.expandtabs().encode(),
    "unindented": re.sub(r"(?m)^[ \t]+", "", THREE_SAMPLES).encode(),
    "as a browser shows it": re.sub(r" +", " ", re.sub(r"(?m)^\s+", "", THREE_SAMPLES)).encode(),
    "source lines": THREE_SAMPLES.replace(")\n", ")\n  app.c:12\n").encode(),
    "side band": ("perf     0     0.000000: PERF_RECORD_COMM: app:100/100\n" + THREE_SAMPLES).encode(),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_text_is_read_however_it_was_saved(tracectl: Tracectl, tmp_path: Path, form: str) -> None:
    (tmp_path / "a.png").write_bytes(SAVED_FORMS[form])
    result = tracectl.json("report", tmp_path / "a.png")
    assert (result["warnings"], result["since"]) == ([], "@5000")
    assert stacks(tracectl, zstd(SAVED_FORMS[form])) == THREE_STACKS


def test_utf16_keeps_characters_that_straddle_a_read(tracectl: Tracectl) -> None:
    name = "é" + "\N{CRAB}" * 50_001
    assert stacks(tracectl, record(0, name, "x" + name).encode("utf-16")) == {
        ("app", f"app!{name}", f"app!x{name}"): MS
    }


def test_stray_lines_are_left_out_and_located(tracectl: Tracectl) -> None:
    first = record(0, "main", "parse")
    text = first + "Warning:\n" + record(1, "lost").replace("5000.", "50?0,").replace(":", "") + first
    result = report(tracectl, text)
    assert result["samples"] == 2
    assert [f"3 in all, from line 5 at byte {len(first)}" in warning for warning in result["warnings"]] == [
        True
    ]


def test_lost_records_are_a_loss(tracectl: Tracectl) -> None:
    result = report(tracectl, THREE_SAMPLES + "app   100/100 [001] 5000.003000: PERF_RECORD_LOST lost 17\n")
    assert (result["samples"], result["lost"]) == (3, 17)


MIXED = (
    record(0, "fault", event="page-faults:u", period=7)
    + record(1, "spin", event="cpu_core/cycles/P", period=900)
    + record(2, "tick")
)


def test_cpu_time_is_taken_though_it_comes_last_and_the_other_kinds_are_named(tracectl: Tracectl) -> None:
    assert stacks(tracectl, MIXED) == {("app", "app!tick"): MS}
    [warning] = report(tracectl, MIXED)["warnings"]
    assert "--event picks one of the others: page-faults:u (1), cycles:P (1)" in warning


def test_cpu_time_is_found_after_any_number_of_other_events(tracectl: Tracectl) -> None:
    text = "app 1 1.000000: 1 page-faults:\n" * 110_000 + record(0, "tick")
    assert stacks(tracectl, text) == {("app", "app!tick"): MS}


def test_event_picks_a_kind_with_or_without_its_modifiers(tracectl: Tracectl) -> None:
    assert stacks(tracectl, MIXED, "--event", "page-faults:u") == {("app", "app!fault"): 7}
    assert stacks(tracectl, MIXED, "--event", "cycles") == {("app", "app!spin"): 900}
    assert "page-faults:u (1), cycles:P (1), cpu-clock (1)" in refusal(tracectl, MIXED, "--event", "x")
    assert "is no time" in refusal(tracectl, MIXED, "--event", "page-faults", "--time", "wall")


@pytest.mark.parametrize("name", ["{}/cycles/", "{}/cycles/P", "{}/cycles:Pu/"])
@pytest.mark.parametrize("flags", [(), ("--event", "cycles")])
def test_the_cores_of_a_hybrid_cpu_make_one_profile(
    tracectl: Tracectl, name: str, flags: tuple[str, ...]
) -> None:
    atom, core = name.format("cpu_atom"), name.format("cpu_core")
    text = record(0, "tax", event=atom, period=100) + record(1, "price", event=core, period=100) * 3
    assert stacks(tracectl, text, *flags) == {("app", "app!price"): 300, ("app", "app!tax"): 100}
    assert stacks(tracectl, text, "--event", atom) == {("app", "app!tax"): 100}


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [("cycles:u", "cycles"), ("cpu-clock:k", "cpu-clock:pp"), ("cpu/cycles/u", "cycles:uk")],
)
def test_the_wider_of_two_events_is_taken(tracectl: Tracectl, narrow: str, wide: str) -> None:
    text = record(0, "tax", event=narrow) + record(1, "price", event=wide)
    assert set(stacks(tracectl, text)) == {("app", "app!price")}
    assert set(stacks(tracectl, text, "--event", wide.partition(":")[0])) == {("app", "app!price")}
    assert set(stacks(tracectl, text, "--event", narrow)) == {("app", "app!tax")}


@pytest.mark.parametrize("event", ["cycles", "cpu-clock"])
def test_samples_without_periods_claim_no_time(tracectl: Tracectl, event: str) -> None:
    times_ms = [0.003 * number for number in range(8)] + [10, 20, 30, 40, 50, 60]
    result = report(tracectl, "".join(record(at_ms, "f", period=None, event=event) for at_ms in times_ms))
    assert (result["totalNs"], result["unit"], result["time"]) == (14, "samples", None)


def test_cycles_are_not_added_to_blocked_time(tracectl: Tracectl) -> None:
    text = switch(0, 100, 0, "wait") + switch(30, 0, 100) + record(31, "main", event="cycles")
    assert "counts cycles, which can't be added to blocked time" in refusal(tracectl, text, "--time", "wall")
    assert stacks(tracectl, text, "--time", "blocked") == {("app", "app!wait", "BLOCKED_TIME"): 30 * MS}


@pytest.mark.parametrize("columns", ["", "            shop   700", "shop 700/700 [001]"])
def test_lines_without_times_or_call_graphs_are_a_sample_each(tracectl: Tracectl, columns: str) -> None:
    lines = (f"{columns} {0x401100:16x} {name} (/opt/shop)\n" for name in ("price", "price", "price", "tax"))
    process = "shop" if columns else "?"
    assert stacks(tracectl, "".join(lines)) == {(process, "shop!price"): 3, (process, "shop!tax"): 1}


def test_frames_without_headers_may_be_indented_unevenly(tracectl: Tracectl) -> None:
    text = f"\n{frame('f')}\n{frame('g').lstrip()}\n"
    assert stacks(tracectl, text) == {("?", "app!f"): 1, ("?", "app!g"): 1}


def test_a_message_among_unindented_frames_is_no_frame(tracectl: Tracectl) -> None:
    text = re.sub(r"(?m)^[ \t]+", "", THREE_SAMPLES).replace("\n\n", "\n3 out of order events recorded.\n")
    assert stacks(tracectl, text) == THREE_STACKS


@pytest.mark.parametrize("short", [False, True])
def test_switches_give_blocked_time(tracectl: Tracectl, short: bool) -> None:
    text = (
        switch(0, 100, 0, "main", "wait", short=short)
        + switch(30, 0, 100, "idle", short=short)
        + record(31, "main", thread="app   100 [001]")
    )
    blocked, running = {("app", "app!main", "app!wait", "BLOCKED_TIME"): 30 * MS}, {("app", "app!main"): MS}
    assert stacks(tracectl, text) == running
    assert stacks(tracectl, text, "--time", "blocked") == blocked
    assert stacks(tracectl, text, "--time", "wall") == blocked | running


def test_a_wait_ends_at_a_switch_record_and_no_sample_stands_in_for_one(tracectl: Tracectl) -> None:
    leaves, runs = switch(0, 100, 0, "wait"), record(31, "main", thread="app   100 [001]")
    exact = report(
        tracectl, f"{leaves}app 100 [001] 5000.020000: PERF_RECORD_SWITCH IN\n{runs}", "--time", "blocked"
    )
    assert (exact["totalNs"], exact["warnings"]) == (20 * MS, [])
    assert "but not when they return" in refusal(tracectl, leaves + runs, "--time", "blocked")


def test_a_wait_that_lacks_its_end_is_left_out_and_counted(tracectl: Tracectl) -> None:
    text = switch(0, 100, 0, "wait") + switch(5, 0, 100) + switch(10, 100, 0, "wait")
    result = report(tracectl, text + record(31, "main", thread="app   100 [001]"), "--time", "blocked")
    assert result["totalNs"] == 5 * MS
    assert "does not show the end of 1 waits" in result["warnings"][0]


@pytest.mark.parametrize(
    ("event", "times_us", "until"),
    [
        ("cpu-clock", [0, 1000, 1001, 1002], None),
        ("probe:hit", [0, 7, 7, 7], None),
        ("probe:hit", [0, *sorted(3 * list(range(1, 20)))], 19),
        ("cpu-clock", [0, 1000, 1000, 1000], 3001.5),
    ],
)
def test_relative_times_are_used_only_if_they_show_their_kind(
    tracectl: Tracectl, event: str, times_us: list[int], until: float | None
) -> None:
    text = "".join(record(time / 1000 - 5_000_000, "main", event=event) for time in times_us)
    result = report(tracectl, text, "--event", event)

    assert result["samples"] == len(times_us)
    assert (result["until"] and float(result["until"][1:]) * 1e6) == pytest.approx(until, abs=1)
    assert any("--deltatime" in warning for warning in result["warnings"]) == (until is None)


def test_running_time_does_not_pass_for_blocked_time(tracectl: Tracectl) -> None:
    text = "".join(switch(at_ms, 100, 0, "wait") for at_ms in (0, 10, 20))
    assert "but not when they return" in refusal(tracectl, text, "--time", "blocked")


def test_waits_with_no_stacks_get_the_flags_that_print_them(tracectl: Tracectl) -> None:
    [warning] = report(tracectl, switch(0, 100, 0) + switch(5, 0, 100), "--time", "blocked")["warnings"]
    assert "+ip,+sym,+dso" in warning


def test_each_record_is_an_event_with_its_details(tracectl: Tracectl) -> None:
    details = "259,76 R 4096 () 57622160 + 8 [fio]"
    text = f"  fio 7/8 [021] 1.791544: 1 block:block_rq_issue: {details} ffffffff8beead90 f ([ext4])\n"
    lines = tracectl("events", "-", "--json", stdin=(text + record(0, "main")).encode()).stdout.splitlines()
    assert [
        [event[key] for key in ("provider", "name", "pid", "tid", "fields")]
        for event in map(json.loads, lines)
    ] == [
        ["perf", "block:block_rq_issue", 7, 8, {"details": details}],
        ["perf", "cpu-clock", 100, 100, {"details": ""}],
    ]


def test_text_cut_at_any_byte_gives_the_whole_records(tracectl: Tracectl) -> None:
    first, second = record(0, "m", "a", thread="p 1"), record(1, "m", "b", thread="p 1")
    text = first + second
    for size in range(len(text)):
        result = tracectl("report", "-", "--json", stdin=text[:size].encode(), expect=None)
        if result.returncode != 0:
            assert (result.returncode, size < len(first) - 2) == (1, True), result.stderr
            continue
        found = result.json()
        assert {row["name"] for row in found["functions"]} <= {"app!m", "app!a", "app!b"}, size
        assert found["totalNs"] >= MS * (size >= len(first))
        assert "cut short" in result.stderr or size in (len(first), len(text) - 2, len(text) - 1), size


def test_limits_are_errors_with_an_offset(tracectl: Tracectl) -> None:
    long_line = refusal(tracectl, THREE_SAMPLES + "x" * (5 << 20))
    assert f"damaged at byte {len(THREE_SAMPLES)}: line 13 is longer than 4 MiB" in long_line
    assert "deeper than 16384 frames" in refusal(tracectl, record(0, *["f"] * 16385))


def test_inputs_of_one_unit_merge_and_others_are_refused(tracectl: Tracectl, tmp_path: Path) -> None:
    trace = app_trace()
    trace.calls(1, "main", "send")
    texts = {
        "perf": THREE_SAMPLES,
        "cycles": record(0, "f", event="cycles"),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    merged = tracectl.folded("convert", "perf", trace.save(tmp_path / "trace"))
    assert merged.stacks == {**THREE_STACKS, ("app", "app!main", "app!send"): 2 * MS}
    for other in ("perf", "trace"):
        message = tracectl("report", "cycles", other, expect=1).stderr
        assert re.search(r"counts (cycles|nanoseconds), which can't be added", message)


@pytest.fixture(scope="module")
def perf_data(tmp_path_factory: pytest.TempPathFactory) -> Path:
    needs.root("perf record")
    folder = tmp_path_factory.mktemp("perf")
    program = workloads.compile_to(folder, "shares", sanitize=False)
    flags = ["--quiet", "-N", "--no-bpf-event", "-g", "-F999", "-ecpu-clock", "-epage-faults"]
    run(needs.program("perf"), "record", *flags, "-o", folder / "perf.data", program, stdin=b"500\n")
    return folder / "perf.data"


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--header --ns --show-task-events --show-mmap-events -F+pid",
        "--hide-call-graph",
        "-Fcomm,pid,tid,time,event,ip,sym,dso",
        "-Fcomm,tid,period,event,ip,sym,symoff,dso",
        "-Fcomm,event,ip,sym,dso",
    ],
)
def test_the_real_perf_agrees_with_its_own_report(tracectl: Tracectl, perf_data: Path, flags: str) -> None:
    table = run(
        "perf", "report", "-i", perf_data, "--stdio", "--no-children", "-gnone", "-n", "--sort=dso,sym"
    ).stdout
    clock = next(part for part in table.split("# Samples: ") if "'cpu-clock" in part.partition("\n")[0])
    counts: Counter[str] = Counter()
    percents: dict[str, float] = {}
    for percent, count, dso, symbol in re.findall(
        r"^ +([\d.]+)% +(\d+) +(\S+) +\[.\] (\S+)", clock, re.MULTILINE
    ):
        name = f"{dso}!{'?' if symbol.startswith('0') else symbol}".replace("[kernel.kallsyms]", "vmlinux")
        name = name.replace("[kernel.vmlinux]", "vmlinux").replace("[unknown]", "?")
        counts[name] += int(count)
        percents[name] = percents.get(name, 0) + float(percent)
    assert counts["shares!parse_json"] > counts["shares!compress_body"] > 0

    result = report(tracectl, run("perf", "script", "-i", perf_data, *flags.split()).stdout)
    rows = {row["name"]: row for row in result["functions"] if row["exclusiveSamples"] > 0}
    assert {name: row["exclusiveSamples"] for name, row in rows.items()} == counts
    for name, row in rows.items():
        assert 100 * row["exclusiveNs"] / result["totalNs"] == pytest.approx(percents[name], abs=1)
    has_periods = "-Fcomm" not in flags or "period" in flags
    assert result["totalNs"] == pytest.approx(counts.total() * (10**9 / 999 if has_periods else 1), rel=0.001)
    assert [process["name"] for process in result["processes"]] == ["shares"]
    assert not any("no part of a record" in warning for warning in result["warnings"])


def test_the_real_perf_shows_a_sleep_as_blocked_time(tracectl: Tracectl) -> None:
    needs.root("perf record")
    if "sched:sched_switch" not in run(needs.program("perf"), "list", "sched:sched_switch").stdout:
        pytest.skip("perf sees no tracepoints; mount tracefs")
    flags = ["--quiet", "-N", "--no-bpf-event", "-g", "-esched:sched_switch", "--switch-events"]
    run("perf", "record", *flags, "-o", "sleep.data", "sleep", "0.2")
    text = run("perf", "script", "-i", "sleep.data", "-F+pid,+ip,+sym,+dso", "--show-switch-events").stdout
    profile = tracectl.folded("convert", "-", "--time", "blocked", stdin=text.encode())
    assert profile.inclusive_ns("vmlinux!do_nanosleep") >= 100 * MS
    assert profile.exclusive_ns("BLOCKED_TIME") == profile.total_ns


def test_times_since_boot_are_not_shown_as_dates(tracectl: Tracectl) -> None:
    text = (record(0, "main") + record(1500, "main")).encode()
    assert (
        "from @5000.000 to @5001.500 on the input's own clock" in tracectl("report", "-", stdin=text).stdout
    )
    assert "from" not in tracectl("report", "-", stdin=b"app;main 1\n").stdout.splitlines()[0]


def test_times_since_boot_are_shown_to_people_as_since_takes_them(tracectl: Tracectl) -> None:
    text = record(250, "main") + record(1500, "main")
    title = tracectl("convert", "-", "-o", "-", stdin=text.encode()).json()["name"]

    assert title == "@5000.250 to @5001.500"
    message = refusal(tracectl, text, "--since=@6000")
    assert "no samples since @6000; the input holds @5000.250 to @5001.5" in message
