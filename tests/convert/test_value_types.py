"""Values other than time, which a trace declares."""

import json
from pathlib import Path

import pytest

from convert import outputs
from convert.traces import MS, app_trace
from harness import pprof

GROWTH = {("app!main", "app!leak"): 3 * 4096, ("app!main",): 2**40}


@pytest.fixture
def mixed(tmp_path):
    """A chunk of format 1, and two that number their types differently."""
    (tmp_path / "store").mkdir()
    old, first, second = app_trace(format="1"), app_trace(10, 20, format="2"), app_trace(20, 30, format="2")
    old.calls(1, "main")
    first.value_type(1, "growth", "bytes")
    first.value_type(2, "faults", "count")
    first.calls(10_001, "main")
    first.value(10_002, 1, 4096, "main", "leak")
    first.value(10_003, 2, 7, "main", "touch")
    second.value_type(2, "growth", "bytes")
    second.value(20_001, 2, 2 * 4096, "main", "leak")
    second.value(20_002, 2, 2**40, "main")
    for trace in (old, first, second):
        trace.save_chunk(tmp_path / "store")
    return tmp_path / "store"


def test_time_is_not_mixed_with_other_values(tracectl, mixed):
    assert tracectl.json("report", mixed, "--time", "wall")["totalNs"] == 2 * MS


@pytest.mark.parametrize("round_trip", [False, True])
def test_value_reaches_each_format_with_its_unit(tracectl, mixed, round_trip):
    if round_trip:
        tracectl("convert", mixed, "--event", "growth", "-o", mixed := Path("again.nettrace"))
    for name in ("out.speedscope.json", "out.pb.gz", "out.folded"):
        tracectl("convert", mixed, "--event", "growth", "-o", name)
        assert outputs.stacks(Path(name)) == GROWTH

    assert json.loads(Path("out.speedscope.json").read_text())["profiles"][0]["unit"] == "bytes"
    assert pprof.read(Path("out.pb.gz")).value_types == "samples/count growth/bytes"


def test_report_says_what_is_counted(tracectl, mixed):
    report = tracectl.json("report", mixed, "--event", "faults")
    assert (report["unit"], report["time"], report["totalNs"]) == ("faults", None, 7)


def test_type_that_no_chunk_has_is_refused(tracectl, mixed):
    assert "Leave out --event" in tracectl("report", mixed, "--event", "other", expect=1).stderr


def test_values_of_different_units_are_not_added(tracectl, mixed, tmp_path):
    pages = app_trace(30, 40, format="2")
    pages.value_type(1, "growth", "count")
    pages.value(30_001, 1, 1, "main")
    result = tracectl("report", mixed, pages.save(tmp_path / "pages"), "--event", "growth", expect=1)
    assert "can't be added to the bytes" in result.stderr
