"""timeline shows when CPU time was used and by whom, with gaps and losses."""

import random
import shlex
from datetime import datetime

import pytest

from convert import incidents
from convert.traces import MS, START, Trace, app_trace


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return incidents.save_store(tmp_path_factory.mktemp("incident") / "store")


def seconds_of(time):
    return (datetime.fromisoformat(time) - START).total_seconds()


def test_buckets_and_series_each_add_up_to_the_report(store, tracectl):
    timeline, report = tracectl.json("timeline", store, "-n", 2), tracectl.json("report", store)

    assert [series["name"] for series in timeline["series"]] == ["shop", "postgres", "(others)"]
    assert [series["totalNs"] for series in timeline["series"]] == [p["totalNs"] for p in report["processes"]]
    columns = zip(*(series["cpuNs"] for series in timeline["series"]), strict=True)
    assert [sum(column) for column in columns] == [bucket["cpuNs"] for bucket in timeline["buckets"]]


def test_spike_gap_and_loss_lie_where_they_were_put(store, tracectl):
    timeline = tracectl.json("timeline", store, "--buckets", 1000)
    buckets = {seconds_of(bucket["time"]): bucket for bucket in timeline["buckets"]}

    assert (timeline["stepNs"], len(buckets)) == (10**9, incidents.END_S)
    assert (seconds_of(timeline["peak"]["since"]), seconds_of(timeline["peak"]["until"])) == incidents.SPIKE_S
    assert timeline["peak"]["name"] == "shop"
    assert [second for second, bucket in buckets.items() if bucket["heldNs"] == 0] == [
        *range(*incidents.GAP_S)
    ]
    assert {second: b["lost"] for second, b in buckets.items() if b["lost"]} == {incidents.LOSS_AT_S: 7}


def test_chart_marks_them_and_gives_the_next_command(store, tracectl):
    chart = tracectl("timeline", store, env={"TZ": "UTC"}).stdout
    axis = next(line for line in chart.splitlines() if "└" in line)
    top = next(line for line in chart.splitlines() if "┤" in line)
    columns_in_a_second = len(axis.partition("└")[2]) / incidents.END_S

    assert axis.index("!") - axis.index("└") == pytest.approx(
        incidents.LOSS_AT_S * columns_in_a_second, abs=2
    )
    assert len(top.rstrip()) - top.index("┤") == pytest.approx(
        incidents.SPIKE_S[1] * columns_in_a_second, abs=3
    )
    assert "·" in chart
    assert "tracectl diff --since 2026-01-01T00:07:" in chart
    assert max(map(len, chart.partition("Each bar")[0].splitlines()[1:])) <= 135


def test_next_command_has_the_inputs_and_the_selection(store, tracectl):
    chart = tracectl("timeline", store, "--pid", incidents.SHOP, "--comm", "sh*", "--comm", "it's").stdout
    _, *command = shlex.split(chart.partition("To see what changed: ")[2])

    assert command[5:] == ["--pid", str(incidents.SHOP), "--comm", "sh*", "--comm", "it's", str(store)]
    assert tracectl.json(*command)["functions"][0]["name"] == "app!sort_prices"


def test_gap_of_the_selected_host_is_not_filled_by_another(store, tracectl, tmp_path):
    other = Trace(*incidents.GAP_S, host="web2")
    other.process("shop")
    other.calls(incidents.GAP_S[0] * 1000, "main")
    other.save_chunk(tmp_path)

    held_s = [
        tracectl.json("timeline", store, tmp_path, "--host", host)["heldNs"] / 1e9 for host in ("web1", "*")
    ]
    assert held_s == [incidents.END_S - 60, incidents.END_S]


def test_even_load_has_no_peak(store, tracectl):
    assert tracectl.json("timeline", store, "--until", "+400s")["peak"] is None


def peak_of(tracectl, counts):
    trace = app_trace(end_s=len(counts), period_ns=100 * MS)
    for second, count in enumerate(counts):
        trace.calls(second * 1000, "main", count=count)
    peak = tracectl.json("timeline", "-", "--step", "1s", stdin=trace.finished())["peak"]
    return peak and (seconds_of(peak["since"]), seconds_of(peak["until"]))


@pytest.mark.parametrize("mean", [0.2, 2, 20])
def test_chance_of_sampling_is_no_peak_but_a_rise_above_it_is(tracectl, mean):
    chance = random.Random(3)
    counts = [sum(chance.random() < mean / 200 for _ in range(200)) for _ in range(300)]
    assert peak_of(tracectl, counts) is None

    counts[100:103] = [100] * 3
    assert peak_of(tracectl, counts) == (100, 103)


def test_long_and_uneven_rise_is_a_peak(tracectl):
    usual = [7, 10, 13, 9, 11] * 3
    assert peak_of(tracectl, usual + [34, 38, 42, 36, 40] * 5 + usual) == (15, 40)


def test_load_that_swings_or_beats_has_no_peak(tracectl):
    chance = random.Random(3)
    assert peak_of(tracectl, [max(round(chance.gauss(1000, 300)), 0) for _ in range(100)]) is None
    assert peak_of(tracectl, [500 + second if second % 10 == 0 else 50 for second in range(100)]) is None


def test_file_whose_end_is_not_known_gets_wider_buckets_as_it_is_read(tracectl, tmp_path):
    trace = app_trace(end_s=600)
    for second in range(600):
        trace.calls(second * 1000, "main", count=second)
    timeline = tracectl.json("timeline", "-", "--buckets", 10, stdin=trace.finished())

    minutes = [sum(range(start, start + 60)) * MS for start in range(0, 600, 60)]
    assert [bucket["cpuNs"] for bucket in timeline["buckets"]] == minutes


def test_names_cannot_act_on_the_terminal(tracectl):
    trace = app_trace()
    trace.process("\x1b[2Jevil")
    trace.calls(0, "main")
    assert "\\x1b[2Jevil" in tracectl("timeline", "-", stdin=trace.finished()).stdout


def test_empty_selection_is_put_down_to_its_own_cause(store, tracectl):
    in_gap = tracectl("report", store, "--since", "+610s", "--until", "+620s", expect=1).stderr
    of_nobody = tracectl("report", store, "--comm", "nobody", expect=1).stderr

    assert "nothing was being recorded in that time" in in_gap
    assert "threads, and the recorder lost 7 there" in of_nobody
