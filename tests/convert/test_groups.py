"""`--by` merges the processes of a program, a unit, a container or a host, in every format."""

import json
from collections import Counter
from pathlib import Path

import pytest

from convert import outputs
from convert.traces import MS, Trace, uleb
from harness import pprof
from harness.commands import Tracectl
from harness.hints import run_hint

CONTAINER = "3f9a2c" + "0" * 58
BUILD = f"/system.slice/docker-{CONTAINER}.scope"
SCOPE = BUILD.rpartition("/")[2]
# Milliseconds. No run of cc1 has a tenth of what shop has.
GROUPS = {
    "program": {"cc1": 100, "shop": 60, "make": 7, "cron": 3},
    "unit": {SCOPE: 107, "shop.service": 60, None: 3},
    "container": {CONTAINER: 107, None: 63},
    "host": {"web1": 170},
}
each_grouping = pytest.mark.parametrize("by", GROUPS)


def start(trace: Trace, name: str, pid: int, cgroup: str) -> None:
    payload = uleb(pid) + len(cgroup).to_bytes(2, "little") + cgroup.encode() + bytes(4)
    trace.event("Nettraced", 3, "ProcessCgroup", payload, pid)
    trace.process(name, pid)


def build_beside_a_shop(host: str = "web1") -> Trace:
    trace = Trace(host=host)
    start(trace, "shop", 10, "/system.slice/shop.service")
    start(trace, "make", 20, BUILD)
    start(trace, "cron", 30, "/")
    trace.calls(100, "main", "serve", pid=10, count=60)
    trace.calls(100, "main", "plan", pid=20, count=7)
    trace.calls(100, "main", "wait", pid=30, count=3)
    for pid in range(1000, 1050):
        start(trace, "cc1", pid, BUILD)
        trace.calls(pid * 5, "main", "parse", pid=pid)
        trace.calls(pid * 5 + 1, "main", "parse", pid=pid, tid=pid + 100)
    return trace


@pytest.fixture
def trace() -> Path:
    return build_beside_a_shop().save(Path("in.nettrace"))


def expected_ns(by: str, nameless: str | None) -> dict[str | None, int]:
    return {name or nameless: ms * MS for name, ms in GROUPS[by].items()}


def profiles(tracectl: Tracectl, *arguments: str | Path) -> list[tuple[str, int]]:
    document = tracectl("convert", *arguments, "-o", "-").json()
    return [(profile["name"], sum(profile["weights"]) // MS) for profile in document["profiles"]]


def test_speedscope_opens_on_the_program_whose_short_runs_took_the_most(tracectl, trace):
    assert profiles(tracectl, trace) == [
        ("cc1 (50 processes)", 100),
        ("shop (10)", 60),
        ("make (20)", 7),
        ("cron (30)", 3),
    ]
    by_process = profiles(tracectl, trace, "--by", "process")
    assert (len(by_process), by_process[0]) == (53, ("shop (10)", 60))


def test_speedscope_names_a_unit_and_what_is_in_none(tracectl, trace):
    assert profiles(tracectl, trace, "--by", "unit") == [
        (f"{SCOPE} (51 processes)", 107),
        ("shop.service", 60),
        ("[no unit]", 3),
    ]


def test_a_program_is_one_group_on_all_hosts(tracectl, trace):
    other = build_beside_a_shop("web2").save(Path("other.nettrace"))
    assert profiles(tracectl, trace, other)[:2] == [("cc1 (100 processes)", 200), ("shop (2 processes)", 120)]
    assert profiles(tracectl, trace, other, "--by", "host") == [
        (f"{host} (53 processes)", 170) for host in ("web1", "web2")
    ]


@each_grouping
def test_folded_lines_start_with_the_group(tracectl, trace, by):
    weights = Counter()
    for stack, weight in tracectl.folded("convert", trace, "--by", by).stacks.items():
        assert stack[1] == "app!main"
        weights[stack[0]] += weight
    assert weights == expected_ns(by, f"[no {by}]")


@each_grouping
def test_pprof_has_the_groups_label_and_no_other(tracectl, trace, by):
    tracectl("convert", trace, "--by", by, "-o", "out.pb.gz")
    label, weights = "process" if by == "program" else by, Counter()
    for sample in pprof.read(Path("out.pb.gz")).samples:
        assert set(sample.labels) <= {label}
        weights[sample.labels.get(label)] += sample.weight
    assert weights == expected_ns(by, None)


@each_grouping
def test_chromium_has_a_track_for_each_group(tracectl, trace, by):
    output = Path("out.chromium.json")
    tracectl("convert", trace, "--by", by, "-o", output)
    events = json.loads(output.read_text())["traceEvents"]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    tracks = outputs.chromium_slices(output)

    assert len(tracks) == len(GROUPS[by])
    weights = {names[pid]: sum(length for _, length, _ in slices) for (pid, _), slices in tracks.items()}
    assert weights == expected_ns(by, f"[no {by}]")


def test_chromium_puts_an_event_on_the_track_of_its_group(tracectl):
    trace = build_beside_a_shop()
    start(trace, "quiet", 40, "/")
    for pid in (1007, 40):
        trace.event("Shop", 1, "order", b"", pid)
    arguments = ("convert", "-", "--by", "program", "--format", "chromium", "-o", "-")
    events = tracectl(*arguments, stdin=trace.finished()).json()["traceEvents"]

    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    assert [names[e["pid"], e["tid"]] for e in events if e["ph"] == "i"] == ["cc1 (50 processes)", "quiet"]


@pytest.mark.parametrize(("by", "same_as"), [*((by, by) for by in GROUPS), ("process", "program")])
def test_timeline_has_a_row_for_each_group(tracectl, trace, by, same_as):
    series = tracectl.json("timeline", trace, "--by", by)["series"]
    assert {row["name"]: row["totalNs"] for row in series} == expected_ns(same_as, "(none)")


def test_chart_cuts_a_containers_id_to_what_selects_it(tracectl, trace):
    assert f" {CONTAINER[:12]}\n" in tracectl("timeline", trace, "--by", "container").stdout
    assert tracectl.json("report", trace, "--container", CONTAINER[:12])["totalNs"] == 107 * MS


def test_the_biggest_are_listed_by_program(tracectl, trace):
    listed = [line.strip() for line in tracectl("report", trace).stderr.splitlines()]
    assert listed[1:3] == [
        "58.8%  cc1 (50 processes; the biggest, pid 1000, has 1.2%)",
        "35.3%  shop (pid 10)",
    ]
    assert "of cc1 (50 processes), shop (pid 10)" in tracectl("report", trace, "--pid=1", expect=1).stderr

    report = tracectl.json("report", trace)
    assert (report["processCount"], report["programCount"], report["processes"][0]["name"]) == (53, 4, "shop")
    assert report["programs"][0] == {
        "name": "cc1",
        "processCount": 50,
        "samples": 100,
        "total": 100 * MS,
        "totalNs": 100 * MS,
        "biggestPid": 1000,
        "biggest": 2 * MS,
        "biggestNs": 2 * MS,
    }


@pytest.mark.parametrize(
    ("flags", "meant_ms"),
    [("--comm mkae", 7), ("--unit shpo", 60), ("--unit shops.service", 60), ("--unit db --tid 1", 100)],
)
def test_an_empty_selection_leads_to_the_name_that_was_meant_or_to_the_biggest_program(
    tracectl, trace, flags, meant_ms
):
    assert (
        run_hint(tracectl("report", trace, *flags.split(), expect=1).stderr).json()["totalNs"]
        == meant_ms * MS
    )


def test_the_biggest_process_of_one_program_is_advised_within_the_selection(tracectl, trace):
    message = tracectl("report", trace, "--unit", SCOPE, "--tid=1100", "--tid=1101", "--tid=1102").stderr
    assert run_hint(message).json()["totalNs"] == MS
