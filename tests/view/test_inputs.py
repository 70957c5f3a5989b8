"""For every kind of input, each figure on the page is that of the command beside it."""

import re

import pytest

from convert.traces import MS
from view import inputs
from view.figures import shown_name
from view.viewer import firefox_only_in_matrix


@pytest.mark.parametrize("kind", inputs.KINDS)
def test_every_figure_is_that_of_the_command(view, tracectl, tmp_path, kind):
    path = inputs.KINDS[kind](tmp_path)
    report = tracectl.json("report", path)
    hottest = report["functions"][0]
    page = view(path)
    panes = page.check_every_tab(hottest["name"])

    assert path.name in page.tab.text("h1")
    assert panes["Top functions"].result["functions"] == report["functions"]
    assert (hottest["name"], hottest["inclusive"]) in [(b.name, b.value) for b in panes["Flame graph"].boxes]
    assert ("Timeline" in panes) == (kind in inputs.WITH_TIMES)


@firefox_only_in_matrix
def test_many_short_runs_of_a_program_outweigh_one_steady_process(view, tmp_path):
    boxes = view(inputs.brief_beside_steady(tmp_path)).check()["Flame graph"].boxes

    assert {box.name: box.value for box in boxes if box.depth == 1} == {
        "brief": 1750 * MS,
        "steady": 1680 * MS,
    }


@firefox_only_in_matrix
def test_thread_time_of_dotnet_is_not_called_cpus_and_hides_no_leaf(view, tmp_path):
    panes = view(inputs.KINDS["dotnet"](tmp_path)).check()
    deepest = max(box.depth for box in panes["Flame graph"].boxes)

    assert "Threads" in panes["Timeline"].text
    assert "CPU" not in panes["Timeline"].text
    assert {box.name for box in panes["Flame graph"].boxes if box.depth == deepest} == {
        "Shop!App.price(int32)",
        "Shop!App.send(int32)",
    }


@firefox_only_in_matrix
def test_no_time_is_invented_for_folded_stacks_and_no_date_for_perf(view, tmp_path):
    folded = view(inputs.KINDS["folded"](tmp_path))
    folded.check()
    assert "no times" in folded.tab.text()
    assert folded.attributes("[role=slider]", "data-since") == []

    perf = view(inputs.KINDS["perf text"](tmp_path))
    perf.drag(0.25, 0.5)
    assert perf.check()["Timeline"].result["since"].startswith("@500")
    assert "@500" in perf.tab.text("#window")
    assert not re.search(r"\d{4}-\d\d-\d\d", perf.tab.text())


@firefox_only_in_matrix
def test_event_can_be_given_to_view_and_changed_on_the_page(view, tmp_path):
    page = view(inputs.KINDS["perf text"](tmp_path), "--event", "page-faults")
    assert page.check()["Flame graph"].result["total"] == 400 * 3

    page.click("Kind of value")
    page.click("cpu-clock", "[role=dialog] button")
    assert page.check()["Flame graph"].result["total"] == 400 * MS


@firefox_only_in_matrix
def test_blocked_time_can_be_given_to_view(view, tmp_path):
    pane = view(inputs.sleeper(tmp_path), "--time", "blocked").check()["Flame graph"]

    assert (pane.result["time"], pane.result["total"]) == ("blocked", 20 * 70 * MS)


@firefox_only_in_matrix
def test_warning_of_the_command_is_on_the_page(view, tmp_path):
    path = inputs.KINDS["nettrace"](tmp_path)
    path.write_bytes(path.read_bytes()[:-1000])

    assert all(path.name in " ".join(pane.warnings) for pane in view(path).check().values())


def test_two_files_are_compared(view, tmp_path):
    (tmp_path / "old.folded").write_text("main;price 1000\nmain;gone 500\nmain;same 700\n")
    (tmp_path / "new.folded").write_text("main;price 4000\nmain;new 300\nmain;same 700\n")
    page = view(tmp_path / "new.folded", "--base", tmp_path / "old.folded")
    page.open_tab("Flame graph")
    page.panes()
    page.click("price", "[role=treeitem]")
    assert "+300.0%" in page.check()["Flame graph"].text

    page.open_tab("Changes")
    changes = page.check()["Changes"].figures
    assert [(one.name, one.value) for one in changes[2::3]] == [("price", 3000), ("gone", -500), ("new", 300)]


def test_hostile_names_stay_text_and_select_themselves_alone(view, tmp_path):
    page = view(inputs.hostile(tmp_path))
    page.check_every_tab(f"app!{inputs.HOSTILE_NAMES[0]}")

    for rank, name in enumerate(inputs.HOSTILE_NAMES):
        weight = (len(inputs.HOSTILE_NAMES) - rank) * 100 * MS
        page.open_tab("Callers and callees")
        page.choose(f"app!{name}")
        assert page.check()["Callers and callees"].figures[0].value == weight
    page.open_tab("Flame graph")
    for name in inputs.HOSTILE_NAMES:
        page.click(name, "[aria-label=Legend] li")
        boxes = page.check()["Flame graph"].boxes
        assert [box.name for box in boxes if box.depth == 1] == [shown_name(name)]
        page.click(shown_name(name), "[role=treeitem]")
        page.go(-2)
        page.panes()

    assert "\u202e" not in page.tab.text()
    assert page.attributes("body :is(img, script)", "src") == []
