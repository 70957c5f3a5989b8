"""Each output that tracectl can read gives the report of the input that it was made from."""

import struct
from pathlib import Path

import pytest

from convert import lined_traces, outputs
from convert.runtime_traces import shop_trace
from convert.traces import MS, PID, app_trace, uleb

SUFFIXES = outputs.SUFFIXES | {"nettrace": ".nettrace"}


def busy_host() -> bytes:
    """Inlined frames, a cut stack, waits, a value, an unnamed frame, no stack at all, and two processes."""
    trace = lined_traces.shop()
    trace.value_type(1, "growth", "bytes")
    trace.sample(10, 0x1F00, lined_traces.MAIN, tid=101, thread="pool")
    trace.sample(11, 0x9000)
    trace.sample(12)
    for at_ms, stack in (20, (lined_traces.INLINED, lined_traces.MAIN)), (40, (lined_traces.PLAIN, 0x12)):
        trace.now_ms = at_ms
        trace.event("Universal.Events", 2, "cswitch", uleb(7 * MS + 1), stack=stack)
    trace.event("Nettraced", 7, "Value", uleb(1) + uleb(4096), stack=[lined_traces.INLINED])
    trace.process("worker", 200)
    for at_ms, leaf in enumerate(("operator!=", "loop", "loop", "operator!=", "<b>\N{CRAB}"), 50):
        trace.calls(at_ms, "loop", leaf, pid=200)
    return trace.finished()


KINDS = {
    "cpu": (busy_host(), ()),
    "blocked": (busy_host(), ("--time", "blocked")),
    "wall": (busy_host(), ("--time", "wall")),
    "bytes": (busy_host(), ("--memory", "growth")),
    "thread": (shop_trace().finished(), ()),
    "samples": (b"main;price 3\nmain 2\n", ()),
}


def report(tracectl, path, *flags):
    result = tracectl.json("report", path, "-n", "1000", *flags)
    processes = [(row["name"], row["pid"], row["samples"], row["total"]) for row in result["processes"]]
    keys = "samples", "total", "unit", "measure", "time", "functions"
    return {key: result[key] for key in keys} | {"processes": processes}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["speedscope", "chromium", "pprof", "nettrace"])
def test_output_gives_the_same_report(tracectl, name, kind):
    content, flags = KINDS[kind]
    Path("input").write_bytes(content)
    output = "out" + SUFFIXES[name]
    if (name, kind) == ("nettrace", "samples"):
        assert "holds only time" in tracectl("convert", "input", "-o", output, expect=1).stderr
        return
    if (name, kind) == ("chromium", "bytes"):
        assert "only time" in tracectl("convert", "input", "-o", output, *flags, expect=1).stderr
        assert not Path(output).exists()
        return

    tracectl("convert", "input", "-o", output, *flags)
    assert report(tracectl, output, *flags) == report(tracectl, "input", *flags)
    if kind == "wall":
        for part in (), ("--time", "blocked"):
            assert report(tracectl, output, *part) == report(tracectl, "input", *part)


@pytest.mark.parametrize("name", ["speedscope", "chromium", "pprof"])
def test_waits_that_are_merged_for_size_stay_waits(tracectl, name):
    trace = app_trace(format="2")
    trace.mapping(1, 0x1000, 0x9000, "/bin/app")
    trace.location(1, 0x1000, ("app", "main", "a.c", 1))
    for number in range(1, 3000):
        trace.location(1, 0x1000 + number, ("app", f"job{number * 7919:x}", "a.c", number))
        stack = (0x1000 + number, 0x1000)[: 1 + number % 2]
        trace.sample(10 * number, *stack)
        trace.event("Universal.Events", 2, "cswitch", uleb(MS + number), stack=stack)
    output = "out" + SUFFIXES[name]
    result = tracectl("convert", trace.save(Path("input")), "--time=wall", "--max-size=16K", "-o", output)

    assert "merged into their callers" in result.stderr
    for kind in "--time=cpu", "--time=blocked":
        assert report(tracectl, output, kind)["total"] == report(tracectl, "input", kind)["total"] > 0


@pytest.mark.parametrize("kind", KINDS)
def test_folded_gives_the_same_weights_though_it_has_no_unit_and_no_counts(tracectl, kind):
    content, flags = KINDS[kind]
    Path("input").write_bytes(content)
    tracectl("convert", "input", "-o", "out.folded", *flags)

    before, after = (
        {row["name"]: (row["exclusive"], row["inclusive"]) for row in report(tracectl, *source)["functions"]}
        for source in (("input", *flags), ("out.folded",))
    )
    assert after == before


@pytest.mark.parametrize("name", ["speedscope", "chromium", "pprof"])
def test_threads_units_and_hosts_can_still_be_selected(tracectl, name):
    trace = app_trace(format="2", host="web1")
    cgroup = b"/system.slice/shop.service"
    trace.event(
        "Nettraced", 3, "ProcessCgroup", uleb(PID) + struct.pack("<H", len(cgroup)) + cgroup + bytes(4)
    )
    trace.process("app")
    trace.calls(1, "main", tid=101, thread="pool", count=3)
    trace.calls(5, "main")
    trace.process("cron", 200)
    trace.calls(6, "main", pid=200)
    output = "out" + SUFFIXES[name]
    tracectl("convert", trace.save(Path("input")), "--by", "thread", "-o", output)

    for flags, samples in {"--tid=101": 3, "--comm=pool": 3, "--unit=shop": 4, "--host=web1": 5}.items():
        assert tracectl.json("report", output, flags)["samples"] == samples, flags
