"""A level holds until it changes: a bar has its mean and its peak, and a gap is no zero."""

import random
from pathlib import Path

import pytest

from convert import levels
from convert.levels import IN_CONTAINER, IN_UNIT, MIB, OF_CGROUP
from convert.traces import MS, app_trace, uleb

SHOP = "/system.slice/shop.service"
BOX = "b0" * 32


def chart(tracectl, *arguments):
    return tracectl.json("timeline", "--memory", *arguments)


def mib(rows, key):
    return [row[key] / MIB for row in rows]


def rows_of(timeline):
    return {row["name"]: (row["basis"], row["highest"] / MIB) for row in timeline["series"]}


@pytest.fixture
def store(tmp_path):
    """`db` sleeps on 100 MiB. `job` holds 10 from 5 s, 410 for half a second, and exits. 20 to 30 s is a gap,
    and from 30 to 40 s memory was not recorded."""
    first, second, last = levels.recorded(0, 10), levels.recorded(10, 20), levels.recorded(40, 50)
    for trace in (first, second, last):
        levels.holder(trace, 1, "db")
        levels.holder(trace, 2, "job.py", program="python3")
        levels.resident(trace, trace.start_s * 1000, 1, {7: 100 * MIB})
    levels.resident(first, 5000, 2, {8: 10 * MIB})
    for at_ms, held in ((10_000, 10), (12_000, 410), (12_500, 0)):
        levels.resident(second, at_ms, 2, {8: held * MIB})

    without = app_trace(30, 40, host="web")
    without.calls(31_000, "main")
    for trace in (first, second, without, last):
        trace.save_chunk(tmp_path)
    return tmp_path


def test_bar_has_the_mean_and_the_peak_and_what_was_not_recorded_is_a_gap(store, tracectl):
    timeline = chart(tracectl, store, "--step=10s")
    job, db = timeline["series"]

    assert mib(timeline["buckets"], "value") == [105, 122.5, 0, 0, 100]
    assert mib(timeline["buckets"], "peak") == [110, 510, 0, 0, 100]
    assert (
        [bucket["heldNs"] for bucket in timeline["buckets"]] == db["heldNs"] == [10**10, 10**10, 0, 0, 10**10]
    )
    assert (job["name"], job["highest"], job["total"]) == ("job.py", 410 * MIB, round(27.5 * MIB / 3))
    assert (timeline["unit"], timeline["time"], timeline["totalNs"], timeline["samples"]) == (
        "bytes",
        None,
        0,
        0,
    )
    assert timeline["warnings"][0].startswith("10s of the window was recorded without resident memory.")


def test_window_has_what_was_told_before_it_and_nothing_after_it(store, tracectl):
    timeline = chart(tracectl, store, "--step=10s", "--since=+11s", "--until=+12s")
    assert rows_of(timeline) == {"db": ("sum", 100), "job.py": ("sum", 10)}

    chunk = sorted(store.glob("*.zst"))[1].rename("chunk")
    assert rows_of(chart(tracectl, chunk, "--buckets=2", "--last=7s")) == {"db": ("sum", 100)}


@pytest.mark.parametrize("flag", ["--pid=8", "--comm=python3", "--comm=job*", "--only=program=job.py"])
def test_selection_takes_a_holder_as_it_takes_a_process(store, tracectl, flag):
    assert chart(tracectl, store, flag)["highest"] == 410 * MIB


def test_text_shows_the_peak_and_leads_on_to_the_growth_of_what_climbed(store, tracectl):
    lines = tracectl("timeline", "--memory", "--by=process", "--step=2s", store).stdout.splitlines()

    assert lines[0].startswith("Resident memory of up to 510.0 MiB, and 109.2 MiB on average, from ")
    assert lines[2:4] == [" bytes (sum)", "510Mi ┤" + " " * 18 + "███" + " " * 54]
    assert next(line for line in lines if line.endswith("db (7)")).split()[:3] == [
        "█" * 30 + "·" * 30 + "█" * 15,
        "100.0",
        "MiB",
    ]
    assert lines[-1] == (
        "To see what made it grow: tracectl report --memory growth --since 2026-01-01T00:00:00Z "
        f"--until 2026-01-01T00:00:14Z --pid 8 {store}"
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--since=+30s", "--until=+40s"], "no resident memory was recorded in this window"),
        (["--pid=8", "--since=+40s"], "no selected process held memory"),
    ],
)
def test_window_with_nothing_says_why(store, tracectl, flags, message):
    result = tracectl("timeline", "--memory", store, *flags, expect=None)
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert message in result.stderr


def test_frames_do_not_narrow_it(store, tracectl):
    timeline = chart(tracectl, store, "--focus=main", "--until=+20s")
    assert (timeline["highest"], len(timeline["warnings"])) == (510 * MIB, 1)
    assert "has no stacks" in timeline["warnings"][0]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--by=unit"], {"shop.service": ("cgroup", 130), "(none)": ("sum", 1)}),
        (["--unit=shop"], {"shop.service": ("cgroup", 130)}),
        (["--by=container"], {BOX: ("cgroup", 20), "(none)": ("sum", 301)}),
        ([], {"worker": ("sum", 300), "boxed": ("sum", 25), "init": ("sum", 1)}),
        (["--by=unit", "--comm=worker"], {"shop.service": ("sum", 300)}),
        (["--by=unit", "--pid=11"], {"shop.service": ("sum", 100)}),
        (["--by=unit", f"--container={BOX}"], {"shop.service": ("sum", 25)}),
        (["--by=process", "--limit=1"], {"worker (11)": ("process", 100), "(others)": ("sum", 226)}),
    ],
)
def test_cgroups_own_figure_stands_for_its_processes_only_if_all_are_selected(tracectl, flags, expected):
    trace = levels.recorded()
    for key, (name, cgroup, groups, by_pid) in enumerate(
        [
            ("", SHOP, OF_CGROUP | IN_UNIT, {0: 130}),
            ("", f"{SHOP}/{BOX}", OF_CGROUP | IN_CONTAINER, {0: 20}),
            ("worker", f"{SHOP}/main", IN_UNIT, {11: 100, 12: 100, 13: 100}),
            ("boxed", f"{SHOP}/{BOX}", IN_UNIT | IN_CONTAINER, {20: 25}),
            ("init", "/", 0, {1: 1}),
        ],
        start=1,
    ):
        levels.holder(trace, key, name, cgroup)
        levels.resident(trace, 0, key, {pid: held * MIB for pid, held in by_pid.items()}, groups)

    assert rows_of(chart(tracectl, trace.save(Path("trace")), *flags)) == expected


def test_host_that_did_not_record_has_a_gap_and_hosts_of_one_name_add_up(tracectl, tmp_path):
    for folder, host, end_s in (("a", "web", 20), ("b", "web", 20), ("c", "db", 10)):
        trace = levels.recorded(0, end_s, host)
        levels.holder(trace, 1, "app")
        levels.resident(trace, 0, 1, {7: MIB})
        (tmp_path / folder).mkdir()
        trace.save_chunk(tmp_path / folder)

    web, db = chart(tracectl, "a", "b", "c", "--by=host", "--step=10s")["series"]
    assert (web["values"], db["heldNs"], db["total"]) == ([2 * MIB] * 2, [10**10, 0], MIB)


@pytest.mark.parametrize("seed", range(3))
def test_means_are_exact_and_no_peak_is_above_the_truth(tracectl, seed):
    choice, trace = random.Random(seed), levels.recorded(0, 60)
    now = {key: {} for key in (1, 2, 3)}
    totals = []  # for each tenth of a second, by holder
    for key in now:
        levels.holder(trace, key, f"program{key}")
    for tenth in range(600):
        if choice.random() < 0.3:
            key, pid = choice.choice(list(now)), choice.randrange(1, 5)
            now[key][pid] = choice.randrange(4) * choice.randrange(100) * 100 * 4096
            levels.resident(trace, tenth * 100, key, {key * 10 + pid: now[key][pid]})
        totals.append({key: sum(held.values()) for key, held in now.items()})

    timeline = chart(tracectl, trace.save(Path("trace")), "--buckets=6")
    steps = [totals[first : first + 100] for first in range(0, 600, 100)]
    for series in timeline["series"]:
        key = int(series["name"][-1])
        assert series["values"] == [sum(tenth[key] for tenth in step) // 100 for step in steps]
        assert series["peaks"] == [max(tenth[key] for tenth in step) for step in steps]
    for bucket, step in zip(timeline["buckets"], steps, strict=True):
        assert max(max(tenth.values()) for tenth in step) <= bucket["peak"]
        assert bucket["value"] <= bucket["peak"] <= max(sum(tenth.values()) for tenth in step)


def test_other_levels_stand_beside_blocked_time_and_are_unknown_once_they_expire(tracectl):
    trace = app_trace(0, 6, format="2")
    trace.calls(0, "main")
    for at_ms, length in ((1000, 0), (2000, 10), (2500, 40)):
        levels.own(trace, at_ms, "threadpool-queue", length, lasts_ms=1500)
    levels.own(trace, 2500, "of-a-later-version", 5)
    trace.now_ms = 5000
    trace.event("Universal.Events", 2, "cswitch", uleb(1000 * MS))
    path = trace.save(Path("trace"))

    (queue,) = tracectl.json("timeline", path, "--time=blocked", "--step=1s")["levels"]
    assert queue["values"] == [None, 0, 25, 40, None, None]
    assert queue["peaks"] == [None, 0, 40, 40, None, None]
    text = tracectl("timeline", path, "--time=blocked", "--step=1s").stdout
    assert "····    ████████········     40 thread pool queue\n" in text
    assert "levels" not in tracectl.json("timeline", path)
