"""A slip gets a suggestion, and a hint is a command that a shell runs as it stands, on what was asked for."""

import re
from pathlib import Path

import pytest

from convert import incidents
from convert.traces import MS, Trace, app_trace, uleb
from harness.hints import run_hint

HOSTILE = "it's `touch hit` $(touch hit); \\[x]*\x1b\n"


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("reprot", "Did you mean report?"),
        ("stauts", "Did you mean status?"),
        ("time", "Did you mean timeline?"),
        ("top", "Did you mean report?"),
        ("report --snice 03:10", "Did you mean --since?"),
        ("report -since 03:10", "Did you mean --since?"),
        ("report --pids=1", "Did you mean --pid?"),
        ("status --ful1", "Did you mean --full?"),
        ("--sokcet x status", "Did you mean --socket?"),
        ("--last 5min report", "--last goes after the verb."),
        ("stop --frequency 9", "--frequency is not a flag here, but of start and record."),
        ("report --inclusive=yes", "--inclusive takes no value."),
        ("export --format pporf", "Did you mean pprof? Use speedscope, "),
        ("diff --format pporf", "Did you mean pprof?"),
        ("export --by programs", "Did you mean program?"),
        ("timeline --by contianer", "Did you mean container?"),
        ("report --time WALL", "Did you mean wall? Use cpu, blocked or wall."),
        ("record --backend ebpf -- true", "Did you mean bpf?"),
    ],
)
def test_a_slip_gets_a_suggestion(tracectl, typed, said):
    assert said in tracectl(*typed.split(), expect=2).stderr


@pytest.mark.parametrize(
    "typed",
    ["banana", "x" * 100, "report --banana", "report -z", "export --by banana", "timeline --by thread"],
)
def test_a_word_that_is_like_none_gets_none(tracectl, typed):
    assert "Did you mean" not in tracectl(*typed.split(), expect=2).stderr


def test_a_file_in_place_of_a_verb_gets_the_command_that_reads_it(tracectl, store):
    command = re.search("`(tracectl report.*?)`", tracectl(store, expect=2).stderr)[1]
    assert run_hint(command).json()["samples"] == 30


@pytest.mark.parametrize(
    ("window", "second"),
    [
        (("--since", "2026-01-01 03:00", "--until", "2026-01-01 03:00:01"), 29),
        (("--last=1s", "--until=@9"), 0),
    ],
)
def test_a_window_that_is_not_held_gets_the_nearest_that_is(tracectl, store, window, second):
    message = tracectl(
        "report", store, *window, "--fold", "main", expect=1, env={"TZ": "Asia/Tokyo"} if second == 0 else {}
    ).stderr
    report = run_hint(message).json()
    assert [function["name"] for function in report["functions"]] == [f"app!second{second}"]


def test_an_idle_window_gets_the_chart_of_the_selection(tracectl, store):
    window = ("--since", "+100ms", "--until", "+200ms")
    message = tracectl("report", store, *window, "--comm", "a*", "-n", 3, expect=1).stderr

    assert re.search(r"Try: tracectl timeline --since \S+ --until \S+ --comm 'a\*' \S+store$", message)
    assert run_hint(message).json()["samples"] == 30


def test_a_process_without_samples_gets_one_with_them_in_the_same_window(tracectl, store):
    flags = ("--since", "+5s", "--comm", "nobody", "--host", "other", "-o", "out.folded")
    result = run_hint(tracectl("convert", store, *flags, expect=1).stderr).json()
    assert (result["samples"], result["output"]) == (25, "out.folded")


@pytest.mark.parametrize("verb", ["report", "timeline"])
def test_waits_alone_get_a_verb_that_shows_them(tracectl, verb):
    trace = app_trace()
    trace.now_ms = 50
    trace.event("Universal.Events", 2, "cswitch", uleb(7 * MS))
    message = tracectl(verb, trace.save(Path("waits.nettrace")), expect=1).stderr
    assert run_hint(message).json()["totalNs"] == 7 * MS


def test_no_name_can_act_in_the_shell_and_the_biggest_program_is_selected_alone(tracectl):
    trace = Trace()
    for pid, name in enumerate((HOSTILE, HOSTILE, HOSTILE.replace("*", "and more"), "other"), start=1):
        trace.process(name, pid)
        trace.calls(pid, "main", pid=pid, count=2)
        trace.calls(5000, "main", pid=pid)
        trace.now_ms = 0
    trace.sorted = False
    path = trace.save(Path(f"-{HOSTILE}"))

    message = tracectl("convert", "--until", "+1s", "-o", "out.folded", "--", path).stderr
    assert "\x1b" not in message
    report = run_hint(message).json()
    assert ([process["pid"] for process in report["processes"]], report["samples"]) == ([1, 2], 4)
    assert not Path("hit").exists()


def test_a_piped_input_is_not_passed_off_as_one_that_can_be_read_again(tracectl, store):
    whole = b"".join(chunk.read_bytes() for chunk in sorted(store.glob("*.zst")))
    message = tracectl("report", "-", "--pid=1", stdin=whole, expect=1).stderr

    assert "with the piped input saved as FILE" in message
    Path("FILE").write_bytes(whole)
    assert run_hint(message).json()["samples"] == 30


def test_a_peak_at_the_start_of_an_input_is_compared_with_what_follows(tracectl):
    trace = app_trace(end_s=60, period_ns=incidents.PERIOD_NS)
    for second in range(60):
        trace.calls(second * 1000, "main", "serve", count=20)
        if second < 3:
            trace.calls(second * 1000, "main", "warm_up", count=70)

    chart = tracectl("timeline", trace.save(Path("in.nettrace"))).stdout
    assert [function["name"] for function in run_hint(chart).json()["functions"]] == ["app!warm_up"]


def test_a_diff_with_nothing_before_it_gets_its_halves(tracectl, store):
    result = run_hint(tracectl("diff", store, "--comm", "app", expect=1).stderr).json()
    assert (result["base"]["samples"], result["current"]["samples"]) == (15, 15)
