"""Inlined functions, files and lines, and frames that have no address."""

import json
import re
from pathlib import Path

import pytest

from convert import outputs
from convert.lined_traces import INLINED, MAIN, PLAIN, STACKS, TOTAL, shop
from convert.traces import MS, app_trace
from harness import needs
from harness.commands import run


def export(tracectl, source, name, *flags):
    tracectl("convert", source, "-o", name, *flags)
    return Path(name)


@pytest.fixture(params=["file", "chunks", "round trip"])
def source(request, tracectl, tmp_path):
    if request.param == "chunks":
        (tmp_path / "store").mkdir()
        shop().save_chunk(tmp_path / "store")
        app_trace(10, 20, format="1", backend="bpf").save_chunk(tmp_path / "store")
        return tmp_path / "store"
    path = shop().save(tmp_path / "shop.nettrace")
    return path if request.param == "file" else export(tracectl, path, "again.nettrace")


def pprof_locations(path):
    """Each has its address, and its lines innermost first."""
    dump = run(needs.program("go"), "tool", "pprof", "-raw", "-symbolize=none", path).stdout
    text = re.split(r"^(?:Locations|Mappings)\n", dump, flags=re.M)[1]
    parts = re.split(r"^ *\d+: (0x\w+) M=\d+", text, flags=re.M)[1:]
    return {
        (int(address, 16), *re.findall(r"(\S+ \S*:\d+)(?::0)? s=0", re.sub(r"(:\d+):0 ", r"\1 ", lines)))
        for address, lines in zip(parts[::2], parts[1::2], strict=True)
    }


@pytest.mark.parametrize("kind", ["speedscope", "chromium", "folded"])
def test_inlined_function_is_a_frame_like_any_other(tracectl, source, kind):
    assert outputs.stacks(export(tracectl, source, "out" + outputs.SUFFIXES[kind])) == STACKS


def test_report_counts_inlined_functions_and_cut_stacks(tracectl, source):
    report = tracectl.json("report", source)

    own = {row["name"]: row["exclusiveNs"] for row in report["functions"] if row["exclusiveNs"]}
    assert own == {"app!add": 3 * MS, "app!price": 2 * MS, TOTAL: MS}
    assert (report["quality"]["stacks"], report["quality"]["wholeStacks"]) == (6, 5)
    assert "deeper" in report["quality"]["modules"][0]["stacksAdvice"]


def test_speedscope_has_each_functions_file_and_first_line(tracectl, source):
    frames = json.loads(export(tracectl, source, "out.speedscope.json").read_text())["shared"]["frames"]

    assert {frame.pop("name"): frame for frame in frames} == {
        "[truncated]": {},
        "app!main": {},
        TOTAL: {"file": "/srv/app/views.py", "line": 10},
        "app!price": {"file": "shop.c", "line": 40},
        "app!round": {"file": "math.h", "line": 9},
        "app!add": {"file": "math.h", "line": 3},
    }


def test_pprof_has_every_line_and_no_made_up_address(tracectl, source):
    assert pprof_locations(export(tracectl, source, "out.pb.gz")) == {
        (0, "[truncated] :0"),
        (MAIN, "app!main :0"),
        (0, f"{TOTAL} /srv/app/views.py:10"),
        (0, f"{TOTAL} /srv/app/views.py:12"),
        (PLAIN, "app!price :0"),
        (INLINED, "app!add math.h:3", "app!round math.h:9", "app!price shop.c:40"),
    }


def test_fold_takes_an_inlined_function_out(tracectl, tmp_path):
    path = export(tracectl, shop().save(tmp_path / "in"), "out.pb.gz", "--fold", "round")
    assert (INLINED, "app!add math.h:3", "app!price shop.c:40") in pprof_locations(path)


def test_lines_hold_while_the_address_has_their_symbol(tracectl, tmp_path):
    trace = app_trace(format="2")
    trace.mapping(1, 0x1000, 0x2000, "/bin/app")
    trace.symbol(1, 0x1000, 0x1100, "old")
    trace.sample(1, 0x1001)
    trace.location(1, 0x1001, ("app", "inner", "a.c", 1), ("app", "old", "a.c", 2))
    trace.sample(2, 0x1001, count=2)
    trace.symbol(1, 0x1000, 0x1100, "new")
    trace.sample(4, 0x1001, count=4)
    trace.sample(8, 0x1801, count=8)
    trace.location(1, 0x1801, ("app", "told", "b.c", 1), ("app", "late", "b.c", 2))
    path = trace.save(tmp_path / "in")

    for source in (path, export(tracectl, path, "again.nettrace")):
        assert outputs.stacks(export(tracectl, source, f"{source.name}.folded")) == {
            ("app!old", "app!inner"): 3 * MS,
            ("app!new",): 4 * MS,
            ("app!late", "app!told"): 8 * MS,
        }


def stacks_with_round_trip(tracectl, source):
    again = export(tracectl, source, "again.nettrace")
    stacks = outputs.stacks(export(tracectl, source, "out.folded"))
    assert outputs.stacks(export(tracectl, again, "again.folded")) == stacks
    return stacks


def test_late_lines_reach_only_their_own_mapping_and_symbol(tracectl, tmp_path):
    trace = app_trace(format="2")
    trace.mapping(1, 0x1000, 0x2000, "/bin/gone")
    trace.symbol(1, 0x1000, 0x1100, "work")
    trace.sample(1, 0x1001)
    trace.mapping(2, 0x1000, 0x2000, "/bin/app")
    trace.symbol(2, 0x1000, 0x1100, "old")
    trace.sample(2, 0x1001, count=2)
    trace.symbol(2, 0x1000, 0x1100, "work")
    trace.sample(4, 0x1001, count=4)
    trace.sample(8, 0x1801, count=8)
    trace.symbol(2, 0x1800, 0x1900, "late")
    trace.mapping(3, 0x1000, 0x2000, "/bin/next")
    trace.symbol(3, 0x1000, 0x1100, "work")
    trace.sample(16, 0x1001, count=16)
    trace.location(2, 0x1001, ("app", "inner", "a.c", 1), ("app", "work", "a.c", 2), pid=0)
    trace.location(2, 0x1801, ("app", "later", "a.c", 3), ("app", "late", "a.c", 4), pid=0)

    assert stacks_with_round_trip(tracectl, trace.save(tmp_path / "in")) == {
        ("gone!work",): MS,
        ("app!old",): 2 * MS,
        ("app!work", "app!inner"): 4 * MS,
        ("app!late", "app!later"): 8 * MS,
        ("next!work",): 16 * MS,
    }


@pytest.mark.parametrize("count", [3, 6], ids=["in turn", "decoded ahead"])
@pytest.mark.parametrize("when", ["early", "late"])
def test_lines_in_one_chunk_hold_for_the_same_build_in_all(tracectl, tmp_path, count, when):
    (store := tmp_path / "store").mkdir()
    for index in range(count):
        trace = app_trace(10 * index, 10 * index + 10, format="2", backend="bpf")
        build = "bb" if index == count - 1 else "aa"
        trace.metadata(1, f'{{"type":"ELF","build_id":"{build}"}}')
        trace.mapping(1, 0x1000, 0x2000, "/bin/app", metadata=1)
        trace.symbol(1, 0x1000, 0x1100, "work")
        for step in ("early", "sample", "late"):
            if step == "sample":
                trace.sample(10_000 * index + 1, 0x1001)
            elif step == when and index == 1:
                trace.location(1, 0x1001, ("app", "inner", "a.c", 1), ("app", "work", "a.c", 2))
        trace.save_chunk(store)

    assert stacks_with_round_trip(tracectl, store) == {
        ("app!work", "app!inner"): (count - 1) * MS,
        ("app!work",): MS,
    }


def test_location_of_over_256_lines_is_damage(tracectl, tmp_path):
    trace = app_trace(format="2")
    trace.location(1, 0x1001, *[("app", "deep", "a.c", 1)] * 257)
    trace.calls(1, "main")
    assert "is damaged" in tracectl("report", trace.save(tmp_path / "in"), expect=1).stderr


def test_inlining_makes_no_stack_much_deeper_than_a_trace_can_hold(tracectl, tmp_path):
    trace = app_trace(format="2")
    trace.mapping(1, 0x1000, 0x2000, "/bin/app")
    trace.location(1, 0x1001, *[("app", "inner", "a.c", 1)] * 255, ("app", "outer", "a.c", 2))
    trace.sample(1, *[0x1001] * 1000)

    [stack] = outputs.stacks(export(tracectl, trace.save(tmp_path / "in"), "out.folded"))
    assert stack.count("app!outer") == 1000
    assert stack.count("app!inner") == 8192 // 256 * 255


def test_line_with_no_function_is_not_counted_as_named(tracectl, tmp_path):
    trace = app_trace(format="2")
    trace.mapping(1, 0x1000, 0x2000, "/bin/app")
    trace.location(1, 0x1001, ("app", "", "a.c", 1))
    trace.sample(1, 0x1001)
    assert tracectl.json("report", trace.save(tmp_path / "in"))["quality"]["namedFrames"] == 0
