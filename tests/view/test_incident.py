"""An incident in a store is found on the page, in which one selection drives every part."""

from datetime import datetime

import pytest

from convert import incidents
from convert.traces import MS, START
from harness import speedscope
from harness.browser import Browser
from harness.commands import wait_until
from view.viewer import Page, firefox_only_in_matrix, viewing

pytestmark = pytest.mark.lengthy

SPIKE = ("--since", "2026-01-01T00:07:12Z", "--until", "2026-01-01T00:07:17Z")
SPIKE_NS = 5 * 120 * incidents.PERIOD_NS


def seconds_of(time):
    return (datetime.fromisoformat(time) - START).total_seconds()


def values_of(pane):
    return {box.name: box.value for box in pane.boxes}


def colours_of(page):
    css = "[aria-label=Legend] li"
    colours = [style.split(";")[0] for style in page.attributes(f"{css} i", "style")]
    return dict(zip(page.attributes(css, "data-name"), colours, strict=True))


def test_drag_over_the_spike_narrows_every_part_and_compare_names_the_cause(view, store):
    page = view(store)
    marks = {mark["kind"]: mark for mark in page.check()["Timeline"].marks}
    assert set(marks) == {"gap", "loss", "peak"}
    assert (seconds_of(marks["gap"]["since"]), seconds_of(marks["gap"]["until"])) == incidents.GAP_S

    page.drag(427 / incidents.END_S, 443 / incidents.END_S)
    panes = page.check_every_tab("app!sort_prices")
    window = panes["Timeline"].result
    assert (seconds_of(window["since"]), seconds_of(window["until"])) == (425, 445)
    assert "2026-01-01 00:07:05 to 00:07:25 UTC" in page.tab.text("#window")
    assert values_of(panes["Flame graph"])["app!sort_prices"] == SPIKE_NS

    page.click("Compare")
    assert page.check()["Changes"].figures[2].name == "app!sort_prices"
    page.open_tab("Flame graph")
    grown = next(box for box in page.check()["Flame graph"].boxes if box.name == "app!sort_prices")
    assert (grown.base, grown.value) == (0, SPIKE_NS / 20)


@firefox_only_in_matrix
def test_noise_is_no_peak_and_a_program_keeps_its_colour(view, store):
    page = view(store, "--until", "2026-01-01T00:03:00Z")
    assert page.check()["Timeline"].marks == []
    before = colours_of(page)

    page.click("postgres", "[aria-label=Legend] li")
    page.check()
    assert colours_of(page) == {"postgres": before["postgres"]}
    assert len(set(before.values())) == 3


@firefox_only_in_matrix
def test_red_and_green_programs_are_told_apart_by_stripes(view, tmp_path):
    script = tmp_path / "two.txt"
    sample = "{0} {1}/{1} {2}.0: 1000000 cpu-clock:\n\t1000 work (/bin/app)\n\n"
    rows = [("shop", 7, 5000), ("shop", 7, 5001), ("orders.py", 8, 5002)]
    script.write_text("".join(sample.format(*row) for row in rows))
    page = view(script)
    page.panes()
    assert ["gradient" in style for style in page.attributes("[aria-label=Legend] i", "style")] == [
        False,
        True,
    ]


def shown(page):
    return [part for pane in page.panes().values() for part in (pane.command, *pane.figures, *pane.boxes)]


def test_back_reload_and_a_pasted_link_give_the_same_page(view, store):
    page = view(store)
    whole = shown(page)
    page.click("peak", "[aria-label=Marks] button")
    peak = shown(page)
    page.click("shop", "[aria-label=Legend] li")
    page.panes()
    page.click("app!serve", "[role=treeitem]")
    page.tab.press("/")
    page.tab.type("sort")
    assert page.check()["Flame graph"].figures[-1].value == SPIKE_NS
    last, link = shown(page), page.address

    page.go(-2)
    assert shown(page) == peak
    page.go(-1)
    assert shown(page) == whole
    page.go(3)
    assert shown(page) == last
    page.tab.call("reload")
    assert shown(page) == last
    page.tab.goto("about:blank")
    page.tab.goto(link)
    assert shown(page) == last


@firefox_only_in_matrix
def test_filter_given_to_view_is_shown_and_can_be_removed(view, store):
    page = view(store, "--comm", "postgres", *SPIKE)
    assert "shop" not in values_of(page.check()["Flame graph"])
    assert "postgres" in page.tab.text("[aria-label='Filters in force']")

    page.click("Remove")
    assert values_of(page.check()["Flame graph"])["app!sort_prices"] == SPIKE_NS
    page.tab.call("reload")
    assert "shop" in values_of(page.panes()["Flame graph"])


@firefox_only_in_matrix
def test_empty_selection_says_so_and_offers_the_way_back(view, store):
    page = view(store, *SPIKE)
    page.tab.goto(f"{page.viewer.url}?comm=nobody")
    assert not any(pane.boxes for pane in page.panes().values())

    page.click("Remove the filters")
    page.check()
    assert page.attributes("[role=alert]", "role") == []


def tab_to(page, css):
    for _ in range(60):
        page.tab.press("Tab")
        if page.tab.evaluate("(css) => document.activeElement.matches(css)", css):
            return
    pytest.fail(f"Tab never reaches {css}")


def test_cause_is_found_by_keyboard_alone(view, store):
    page = view(store, "--since", "2026-01-01T00:07:00Z", "--until", "2026-01-01T00:08:00Z")
    step_ns = page.check()["Timeline"].result["stepNs"]
    tab_to(page, "[role=slider]")
    for key in ("PageUp", "Shift+PageUp"):
        page.tab.press(key)
        page.tab.wait_for_paint()
    page.tab.press("Enter")
    assert seconds_of(page.check()["Timeline"].result["since"]) == pytest.approx(420 + 10 * step_ns / 1e9)

    page.go(-1)
    page.panes()
    tab_to(page, "[role=tree]")
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter"):
        page.tab.press(key)
        page.tab.wait_for_paint()
    assert [box.name for box in page.check()["Flame graph"].boxes if box.is_chosen] == ["app!serve"]

    page.tab.press("2", "/")
    page.tab.type("sort_p")
    page.panes()
    tab_to(page, "tr[data-name]")
    page.tab.press("Enter")
    page.tab.press("/", "Escape")
    calls = page.check()["Callers and callees"].figures
    assert (calls[1].name, calls[1].value) == ("app!rebuild_cache", SPIKE_NS)


def test_heat_map_shows_work_that_comes_once_a_second(view, store):
    page = view(store, *SPIKE)
    page.click("Heat map")
    seconds = [[int(value) for value in row["values"].split()] for row in page.check()["Heat map"].steps]

    assert len(seconds) == 5
    assert all(first > 1200 * MS and not any(rest) for first, *rest in seconds)


def test_downloads_are_named_by_host_and_window_and_hold_the_selection(view, store, tracectl, browser):
    page = view(store, *SPIKE, "--comm", "shop")
    total = page.check()["Flame graph"].result["total"]
    page.click("Download")
    for kind, suffix in (("pprof", "pb.gz"), ("nettrace", "nettrace")):
        page.click(kind, "[role=dialog] a")
        page.wait_for_text(f".{suffix}", "[role=dialog] [role=status]")
        path = browser.downloads / page.tab.text("[role=dialog] [role=status]").removeprefix("Saved ")

        # Firefox makes an empty file first.
        wait_until(lambda path=path: path.exists() and path.stat().st_size > 0, "the download")
        assert "000712" in path.name
        assert tracectl.json("report", path)["total"] == total


@firefox_only_in_matrix
def test_download_says_that_it_merged_detail_to_fit(view, tmp_path):
    stacks = tmp_path / "wide.folded"
    stacks.write_text("".join(f"main;{f'{n:04}_' * 180} 1\n" for n in range(8000)))
    page = view(stacks)
    page.panes()
    page.click("Download")
    page.click("svg", "[role=dialog] a")
    page.wait_for_text("merged into their callers", "[role=dialog] li")

    page.click("folded", "[role=dialog] a")
    page.wait_for_text("Saved wide.folded.folded", "[role=dialog]")
    assert "merged" not in page.tab.text("[role=dialog]")


@firefox_only_in_matrix
def test_slowly_sampled_thread_is_charted_as_one_steady_cpu(view, tmp_path):
    script = tmp_path / "slow.txt"
    sample = "app 7/7 {:.6f}: 100000000 cpu-clock:\n\t1000 work (/bin/app)\n\n"
    script.write_text("".join(sample.format(5000 + n / 10) for n in range(100)))
    page = view(script)
    loads = [float(step["load"]) for step in page.check()["Timeline"].steps[:-1]]
    assert loads == pytest.approx([1] * len(loads))
    assert len(loads) >= 10


# speedscope needs WebGL, which Firefox lacks without a display.
@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_speedscope_opens_on_everything_selected(view, store):
    page = view(store, *SPIKE)
    flame = page.check()["Flame graph"]
    (link,) = page.attributes("a[href^=speedscope]", "href")
    page.tab.goto(page.viewer.url + link)
    shares, _ = speedscope.read_sandwich(page.tab)

    for name in ("app!sort_prices", "app!run_query"):
        assert abs(shares[name] - 100 * values_of(flame)[name] / flame.result["total"]) <= 0.5


_LOOK = """() => {
    const lightness = (rgb) => rgb.match(/[\\d.]+/g).slice(0, 3).reduce((sum, one) => sum + one / 765, 0);
    const { color, backgroundColor } = getComputedStyle(document.body);
    const { scrollWidth, scrollHeight } = document.documentElement;
    const flame = document.querySelector("[role=tree]").getBoundingClientRect();
    return [lightness(color), lightness(backgroundColor), scrollWidth, scrollHeight, flame.height];
}"""


def test_dark_page_in_another_zone_fits_a_laptop(store, tmp_path):
    with viewing(store, *SPIKE) as viewer, Browser(is_dark=True, zone="Asia/Kolkata") as browser:
        page = Page(browser.tab(), viewer, tmp_path)
        page.tab.goto(viewer.url)
        page.check()
        text, ground, width, height, flame_height = page.tab.evaluate(_LOOK)

        assert "2026-01-01 05:37:12 to 05:37:17 +05:30" in page.tab.text("#window")
        assert ground < 0.2 < 0.7 < text
        assert (width, height) == (1366, 768)
        assert flame_height > 250
        page.assert_clean()
