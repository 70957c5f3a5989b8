"""A time that is no date is never shown as one, and an input without times gets none."""

import json
from pathlib import Path

import pytest

from harness import needs
from harness.commands import run

SPIKE_S = 5030


@pytest.fixture
def since_boot(tmp_path: Path) -> Path:
    """A minute of perf's text from 5000 s after boot, with a spike."""
    times = sorted([5000 + tick / 10 for tick in range(600)] + [SPIKE_S + tick / 100 for tick in range(100)])
    path = tmp_path / "shop.perf.txt"
    path.write_text(
        "".join(f"shop 7/7 [0] {at:.6f}: 10000000 cpu-clock:\n\t1000 price (/bin/shop)\n\n" for at in times)
    )
    return path


@pytest.fixture(params=["folded", "perf", "nettrace"])
def timeless(request, tracectl, tmp_path: Path) -> Path:
    path = tmp_path / "shop"
    path.write_text("main;price 30\nmain;tax 10\n")
    if request.param == "folded":
        return path
    path.write_text("shop 7/7 10000000 cpu-clock:\n\t1000 price (/bin/shop)\n\n" * 4)
    if request.param == "nettrace":
        tracectl("convert", path, "-o", path := tmp_path / "shop.nettrace")
    return path


def pprof_head(path: Path) -> str:
    return run(needs.program("go"), "tool", "pprof", "-raw", "-symbolize=none", path).stdout.split(
        "Samples:"
    )[0]


@pytest.mark.parametrize("json_flag", [(), ("--json",)])
@pytest.mark.parametrize("verb", [("report",), ("timeline",), ("events",), ("diff", "--since", "+30s")])
def test_verbs_give_boot_time_in_seconds(tracectl, since_boot, verb, json_flag):
    result = tracectl(*verb, since_boot, *json_flag)
    assert "1970" not in result.stdout + result.stderr
    assert "@5000" in result.stdout or "@4970" in result.stdout


def test_peak_on_the_boot_clock_can_be_given_back(tracectl, since_boot):
    peak = tracectl.json("timeline", since_boot)["peak"]
    assert (peak["since"], peak["until"]) == (f"@{SPIKE_S}", f"@{SPIKE_S + 1}")
    assert (
        tracectl.json("report", since_boot, "--since", peak["since"], "--until", peak["until"])["samples"]
        == 110
    )


def test_outputs_give_boot_time_no_date(tracectl, since_boot, tmp_path):
    chromium = tracectl("convert", since_boot, "--format", "chromium", "-o", "-").json()
    assert chromium["otherData"]["start"] == "@4999.990"

    tracectl("convert", since_boot, "-o", "shop.pb.gz")
    assert "Time:" not in pprof_head(tmp_path / "shop.pb.gz")
    assert "Duration: 59.9" in pprof_head(tmp_path / "shop.pb.gz")
    assert tracectl.json("convert", "-", stdin=since_boot.read_bytes())["output"] == "profile.speedscope.json"


def test_timeline_of_cycles_is_not_in_cpus(tracectl, since_boot):
    since_boot.write_text(since_boot.read_text().replace("cpu-clock", "cycles"))
    chart = tracectl("timeline", since_boot).stdout

    assert "at 1.1G cycles a second where 100M is usual" in chart
    assert "CPU" not in chart


@pytest.mark.parametrize(
    "verb", [("timeline",), ("diff",), ("report", "--last", "5s"), ("convert", "--since", "+0s")]
)
def test_what_needs_times_refuses_an_input_without(tracectl, timeless, verb):
    assert "has no times" in tracectl(*verb, timeless, expect=1, timeout_s=30).stderr


def test_timeline_refuses_it_beside_an_input_with_times(tracectl, timeless, since_boot):
    if tracectl.json("report", timeless)["unit"] == "samples":
        since_boot.write_text(since_boot.read_text().replace(" 10000000 ", " "))
    assert f"{timeless} has no times" in tracectl("timeline", since_boot, timeless, expect=1).stderr


def test_input_without_times_gets_none_in_any_output(tracectl, timeless, tmp_path):
    report = tracectl.json("report", timeless)
    assert (report["since"], report["until"], report["heldNs"]) == (None, None, 0)
    assert tracectl.json("diff", timeless, "--base", timeless)["base"]["since"] is None

    chromium = json.loads(tracectl("convert", timeless, "--format", "chromium", "-o", "-").stdout)
    assert "start" not in chromium["otherData"]
    tracectl("convert", timeless, "-o", "shop.pb.gz")
    assert not {"Time:", "Duration:"} & set(pprof_head(tmp_path / "shop.pb.gz").split())
