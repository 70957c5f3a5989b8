"""Each row of a timeline, and each of a report's choices, has the flag that selects just that row."""

from pathlib import Path

import pytest

from convert.test_groups import start
from convert.traces import MS, Trace, uleb

# A name, a cgroup, and a thread's name. Each process has twice the samples of the one before.
PROCESSES = [
    ("a*", "/system.slice/a.service", ""),
    ("ab", "/system.slice/a*.service", "a*"),
    ("(none)", "/", ""),
    ("(others)", "/user.slice/user@1.service/app.slice/a.service", ""),
    ("x=[1]\\", "/lxc.payload.web", ""),
    ("cut\udcc3", "/lxc.payload.web/lxc.payload.inner", ""),
    ("cut\udce2", "/system.slice/a.service", ""),
]


@pytest.fixture
def trace():
    trace = Trace(host="web[1]")
    for index, (name, cgroup, thread) in enumerate(PROCESSES):
        start(trace, name, 10 + index, cgroup)
        trace.calls(index, "main", pid=10 + index, thread=thread, count=2**index)
    return trace.save(Path("in.nettrace"))


def flag_of(row):
    return "--{flag}={value}".format(**row["select"])


def test_each_choice_selects_its_own_samples_and_no_others(tracectl, trace):
    choices = tracectl.json("report", trace)["choices"]

    assert [(row["name"], row["samples"]) for row in choices["units"]] == [
        ("a.service", 65),
        ("(none)", 52),
        ("user@1.service", 8),
        ("a*.service", 2),
    ]
    assert "ab / a* (11)" in [row["name"] for row in choices["threads"]]
    for kind in ("programs", "units", "containers", "hosts", "threads"):
        assert sum(row["value"] for row in choices[kind]) == 127 * MS
        for row in choices[kind]:
            assert tracectl.json("report", trace, flag_of(row))["total"] == row["value"], row


@pytest.mark.parametrize("by", ["program", "unit", "container", "host"])
def test_series_are_the_reports_choices(tracectl, trace, by):
    series = tracectl.json("timeline", trace, "--by", by, "-n", 10)["series"]
    choices = tracectl.json("report", trace)["choices"][f"{by}s"]

    assert [(s["name"], s["select"], s["total"]) for s in series] == [
        (c["name"], c["select"], c["value"]) for c in choices
    ]


def test_rest_is_not_taken_for_a_program_of_its_name(tracectl, trace):
    *_, program, rest = tracectl.json("timeline", trace, "-n", 3)["series"]

    assert (program["name"], program["kind"], flag_of(program)) == (
        "(others)",
        "group",
        "--only=program=(others)",
    )
    assert (rest["name"], rest["kind"], rest["select"], rest["total"]) == ("(others)", "others", None, 7 * MS)


@pytest.mark.parametrize(
    ("flags", "samples"),
    [
        (("--only=program=a*", "--only=program=ab"), 3),
        (("--only=program=a*", "--only=program=ab", "--only=unit=a.service"), 1),
        (("--unit=a", "--only=program=(others)"), 8),
    ],
)
def test_names_of_one_group_add_up_and_all_else_narrows(tracectl, trace, flags, samples):
    assert tracectl.json("report", trace, *flags)["samples"] == samples


@pytest.mark.parametrize(
    ("text", "said"), [("shop", "is not GROUP=NAME"), ("unti=shop", "Did you mean unit?")]
)
def test_bad_group_is_refused(tracectl, trace, text, said):
    assert said in tracectl("report", trace, "--only", text, expect=2).stderr


def test_kinds_of_time_are_offered_only_where_there_are_waits(tracectl, trace):
    waiting = Trace(format="2")
    waiting.calls(10, "main")
    waiting.event("Universal.Events", 2, "cswitch", uleb(MS))
    paths = (trace, waiting.save(Path("waits.nettrace")))

    offered = [tracectl.json("report", path)["choices"]["times"] for path in paths]
    assert offered == [["cpu"], ["cpu", "blocked", "wall"]]


def test_each_event_of_a_perf_recording_is_offered(tracectl):
    samples = [("cpu-clock", 1000), ("page-faults", 3), ("cpu-clock", 1000)]
    lines = [
        f"app 7 5.{i}00000: {n} {event}:\n\t1 main (/bin/app)\n\n" for i, (event, n) in enumerate(samples)
    ]
    Path("perf.txt").write_text("".join(lines))
    events = tracectl.json("report", "perf.txt")["choices"]["events"]

    assert events == ["cpu-clock", "page-faults"]
    assert [tracectl.json("timeline", "perf.txt", "--event", event)["total"] for event in events] == [2000, 3]
