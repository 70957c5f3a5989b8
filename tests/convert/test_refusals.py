"""What is asked for and can't be given is refused, and nothing else is given in its place."""

from pathlib import Path

import pytest

from convert.runtime_traces import shop_trace
from convert.traces import app_trace


@pytest.fixture
def trace(tmp_path: Path) -> Path:
    made = app_trace()
    made.calls(0, "main", count=10)
    return made.save(tmp_path / "app.nettrace")


@pytest.mark.parametrize("flags", [(), ("--format", "folded")])
@pytest.mark.parametrize(
    "name", ["flame.svgz", "FLAME.PNG", "a.png", "a.csv", "a.jfr", "a.json.gz", "a.nettrace.zst"]
)
def test_name_that_promises_another_format_is_refused(tracectl, trace, tmp_path, name, flags):
    message = tracectl("convert", trace, "-o", name, *flags, expect=2).stderr

    assert all(known in message for known in (name, "speedscope", "chromium", "pprof", "folded", "nettrace"))
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize(("name", "format_name"), [("a.svg", "folded"), ("a.html", "svg")])
def test_name_of_a_picture_takes_no_other_format(tracectl, trace, tmp_path, name, format_name):
    assert "promises" in tracectl("convert", trace, "-o", name, "--format", format_name, expect=2).stderr
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("verb", [("export",), ("metrics",), ("record", "--", "touch", "ran")])
def test_such_a_name_is_refused_before_any_work(tracectl, tmp_path, verb):
    assert "flame.png" in tracectl(verb[0], "-o", "flame.png", *verb[1:], expect=2).stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("name", "format_name"), [("a.txt", "folded"), ("a.gz", "pprof")])
def test_ending_that_is_true_of_one_format_needs_that_format(tracectl, trace, name, format_name):
    tracectl("convert", trace, "-o", name, expect=2)
    assert tracectl.json("convert", trace, "-o", name, "--format", format_name)["format"] == format_name


@pytest.mark.parametrize("name", ["a.json", "a", "web1.example", "run.2"])
def test_name_that_promises_nothing_else_gets_speedscope(tracectl, trace, name):
    assert tracectl.json("convert", trace, "-o", name)["format"] == "speedscope"


@pytest.mark.parametrize("verb", [("report",), ("convert", "-o", "out.folded")])
@pytest.mark.parametrize("kind", ["trace", "store", "runtime", "folded"])
def test_event_never_gives_another_quantity(tracectl, trace, store, tmp_path, verb, kind):
    (tmp_path / "folded").write_text("main;price 3\n")
    (tmp_path / "runtime").write_bytes(shop_trace().finished())
    source = {"trace": trace, "store": store}.get(kind, kind)
    assert tracectl.json("report", source)["samples"] > 0

    result = tracectl(*verb, source, "--event", "cache-misses", expect=1)
    assert "Leave out --event" in result.stderr
    assert (result.stdout, list(tmp_path.glob("out.*"))) == ("", [])
