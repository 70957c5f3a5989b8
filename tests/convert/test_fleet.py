"""The stores of many hosts merge into one profile, and --host selects from them."""

from pathlib import Path

import pytest

from convert.traces import MS, app_trace
from harness import pprof

HOSTS = range(1, 101)


def period_ns(host):
    return 10 * MS + host


def weight_ns(hosts):
    return sum(3 * (host + 7) * period_ns(host) for host in hosts)


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """Each host has the same pids and addresses, at the same times, with a rate of its own."""
    top = tmp_path_factory.mktemp("fleet")
    for host in HOSTS:
        (top / str(host)).mkdir()
        for start_s in (0, 10, 20):
            trace = app_trace(start_s, start_s + 10, period_ns(host), host=f"web{host}")
            trace.calls(start_s * 1000, "main", f"only_on_{host}", count=host)
            trace.calls(start_s * 1000 + 1, "main", "everywhere", count=7)
            trace.loss(start_s * 1000 + 2, "ring-full", 1)
            trace.save_chunk(top / str(host))
    return sorted(top.iterdir())


def test_100_hosts_merge_with_totals_that_add_up_exactly(stores, tracectl):
    report, profile = tracectl.json("report", *stores), tracectl.folded("convert", *stores)

    assert report["totalNs"] == profile.total_ns == weight_ns(HOSTS)
    assert (report["processCount"], report["lost"], report["host"]) == (100, 300, None)
    for host in HOSTS:
        assert profile.inclusive_ns(f"app!only_on_{host}") == 3 * host * period_ns(host)


def test_host_selects_by_name_or_glob(stores, tracectl):
    report = tracectl.json("report", *stores, "--host", "web7", "--host", "web2?")

    assert (report["totalNs"], report["lost"]) == (weight_ns([7, *range(20, 30)]), 33)
    assert report["processes"][-1]["host"] == "web7"


def test_pprof_labels_each_sample_with_its_host(stores, tracectl, tmp_path):
    tracectl("convert", *stores, "-o", tmp_path / "fleet.pb.gz")
    samples = pprof.read(tmp_path / "fleet.pb.gz").samples
    assert sum(sample.weight for sample in samples if sample.labels["host"] == "web42") == weight_ns([42])


def test_timeline_by_host_puts_the_busiest_first(stores, tracectl):
    series = tracectl.json("timeline", *stores, "--by", "host", "-n", 1)["series"]
    assert [(one["name"], one["totalNs"]) for one in series] == [
        ("web100", weight_ns([100])),
        ("(others)", weight_ns(range(1, 100))),
    ]


def test_diff_tells_one_host_from_another(stores, tracectl):
    top = stores[0].parent
    found = tracectl.json("diff", top / "100", "--base", top / "50")
    assert [function["name"] for function in found["functions"]] == ["app!only_on_100", "app!only_on_50"]


def record(folder, starts, *, host=None):
    """Chunks of 10 s, in which one CPU is busy."""
    Path(folder).mkdir(exist_ok=True)
    for start_s in starts:
        trace = app_trace(start_s, start_s + 10, host=host or folder)
        for second in range(start_s, start_s + 10):
            trace.calls(second * 1000, "main", count=1000)
        trace.save_chunk(Path(folder))


def loads(timeline):
    return [bucket["cpuNs"] / bucket["heldNs"] for bucket in timeline["buckets"]]


def test_gap_of_one_host_does_not_lower_the_timeline(tracectl):
    record("whole", (0, 10, 20))
    record("patchy", (0, 20))
    found = tracectl.json("timeline", "whole", "patchy", "--by", "host", "--buckets", 6)

    assert loads(found) == [2] * 6
    assert [(one["name"], one["totalNs"] / 10**9) for one in found["series"]] == [
        ("whole", 30),
        ("patchy", 20),
        ("(estimated in gaps)", 10),
    ]
    assert found["warnings"][0].startswith("patchy recorded only 20s of the 30s")
    assert tracectl.json("report", "whole", "patchy")["totalNs"] == 50 * 10**9


def test_host_that_was_replaced_or_renamed_has_no_gap(tracectl):
    record("old", (0,))
    record("new", (10, 20))
    record("renamed", (0,), host="before")
    record("renamed", (10, 20), host="after")
    assert set(loads(tracectl.json("timeline", "old", "new", "renamed", "--buckets", 6))) == {2}


@pytest.mark.parametrize(("gap", "cpus"), [((10,), 2), ((30,), 2), ((30, 40), 1)])
def test_gap_of_one_host_is_no_change(tracectl, gap, cpus):
    """The last gap is all of the window, so only the other host can be compared."""
    record("whole", range(0, 60, 10))
    record("patchy", sorted({*range(0, 60, 10)} - {*gap}))
    flags = ("whole", "patchy", "--since=+30s", "--until=+50s", "--base-since=+0s", "--base-until=+30s")

    assert tracectl.json("diff", *flags)["functions"] == []
    assert tracectl("diff", *flags, "--format=folded").stdout.split()[1:] == [str(cpus * 20 * 10**9)] * 2
