"""The page's tables read as the text does, and lead from one function to the next."""

import re

import pytest

from convert import incidents
from convert.traces import MS, app_trace, uleb
from view.viewer import firefox_only_in_matrix

pytestmark = [pytest.mark.lengthy, firefox_only_in_matrix]

ROWS = """(label) => [...document.querySelectorAll(`[role=grid][aria-label="${label}"] tbody tr`)].map(
    (row) => [...row.cells].map((cell) => (cell.querySelector(".whole") ?? cell).textContent).join(" "))"""


def rows(page, label):
    page.panes()
    return page.tab.evaluate(ROWS, label)


def printed(result):
    """The rows of the text's tables."""
    return [" ".join(row.split()) for row in re.findall(r"(?m)^ +[-+]?\d+\.\d[% ].*", result.stdout)]


def go_to(page, query):
    page.tab.goto(f"{page.viewer.url}?{query}")


def test_figures_are_rounded_and_worded_as_in_the_text(view, tracectl, tmp_path):
    # Of 1,600 s, these are ties of a share and of a time, and each way to write a time.
    trace = app_trace(format="2")
    for name, ms in {"a": 100_000, "b": 1125, "c": 999, "d": 59_960, "e": 1, "f": 1_337_915}.items():
        trace.calls(1, "main", name, count=ms)
    trace.mapping(1, 0x1000, 0x2000, "/lib/libnameless.so")
    trace.sample(2, 0x1001, count=100_000)
    trace.mapping(2, 0x2000, 0x3000, "/bin/app")
    trace.location(2, 0x2001, ("app", "take_lock", "a.c", 1))
    trace.location(2, 0x2002, ("libc.so.6", "futex_wait", "b.c", 1))
    trace.now_ms = 5000
    trace.event("Universal.Events", 2, "cswitch", uleb(1125 * MS), stack=[0x2002, 0x2001])
    path = trace.save(tmp_path / "in")
    page = view(path)

    page.open_tab("Top functions")
    report = tracectl("report", path)
    assert "6.2% 1min 40s 6.2% 1min 40s app!a" in rows(page, "Functions")
    assert rows(page, "Functions") == printed(report)
    page.click("Quality", "summary")
    quality = re.findall(r"(?m)^ *(?:Quality|Hint): (.*)", report.stdout)
    assert [line in page.tab.text("details") for line in quality] == [True, True]

    page.choose("app!main")
    calls = tracectl("report", path, "--callers", "main", "--callees", "main")
    assert rows(page, "Called by") + rows(page, "Spent in") == printed(calls)

    go_to(page, "tab=functions&time=blocked")
    waits = printed(tracectl("report", path, "--time", "blocked"))
    assert rows(page, "Waits") == ["100.0% 1.12s app!take_lock libc.so.6!futex_wait"]
    assert rows(page, "Waits") == [row.replace(", in", "") for row in waits]


def test_smallest_function_is_found_and_its_callers_are_walked_by_keyboard(view, tmp_path):
    # As a glob, each of the callers would match more than itself, or nothing.
    callers = [b"m!a\\*", b"m!operator[]", b"m!not\xffutf8", b"main"]
    stacks = [b"m!main;m!f%d 2" % number for number in range(5000)]
    stacks += [b"m!main;m!a* 9", b"m!main;m!a\\x 9", b";".join([*reversed(callers), b"m!Needle 1"])]
    (tmp_path / "in.folded").write_bytes(b"\n".join(stacks) + b"\n")
    names = [name.decode(errors="replace") for name in callers]
    page = view(tmp_path / "in.folded")

    page.open_tab("Top functions")
    assert len(rows(page, "Functions")) == 100
    page.tab.evaluate("() => document.querySelector('.more-rows').scrollIntoView()")
    page.tab.wait_for("() => document.querySelectorAll('tr[data-name]').length >= 200")
    page.tab.press("/")
    page.tab.type("needle")
    page.tab.wait_for("() => document.querySelectorAll('tr[data-name]').length === 1")
    page.choose("m!Needle")

    def wait_for_focus(name):
        page.panes()
        page.tab.wait_for("(name) => document.activeElement.dataset.name === name", name)

    for name in names:
        wait_for_focus(name)
        assert rows(page, "Called by") == [f"100.0% 1 {name}"]
        page.tab.press("Enter")
    page.wait_for_text("(nothing: stacks start here)")
    assert rows(page, "Spent in") == [f"100.0% 1 {names[-2]}"]
    for name in reversed(names):
        page.go(-1)
        wait_for_focus(name)


def test_base_can_be_an_hour_earlier_typed_or_the_first_half(view, store, tracectl):
    since, until = (f"2026-01-01T00:{second // 60:02}:{second % 60}Z" for second in incidents.SPIKE_S)
    page = view(store, "--since", since, "--until", until)
    page.click("Compare")
    page.open_tab("Changes")
    changes = printed(tracectl("diff", store, "--since", since, "--until", until))
    assert rows(page, "Changed functions") == changes == ["+1200.0 0.0 1200.0 app!sort_prices"]

    page.click("An hour earlier")
    page.wait_for_text(
        "--base-since 2025-12-31T23:07:12Z --base-until 2025-12-31T23:07:17Z", "[data-command]"
    )

    page.click("2025-12-31", "[aria-label=Base] button")
    page.tab.wait_for("() => document.activeElement.matches('[aria-label=Base] input')")
    page.tab.press("Control+a")
    page.tab.type("+60s")
    page.tab.press("Tab", "Control+a")
    page.tab.type("2026-01-01 00:02")
    page.tab.press("Enter")
    page.wait_for_text(
        "--base-since 2026-01-01T00:01:00Z --base-until 2026-01-01T00:02:00Z", "[data-command]"
    )
    assert rows(page, "Changed functions") == changes

    go_to(page, "tab=changes&compare=")
    page.click("Compare the halves")
    page.wait_for_text(
        "--base-since 2026-01-01T00:00:00Z --base-until 2026-01-01T00:07:30Z", "[data-command]"
    )
    assert rows(page, "Changed functions") == ["-13.3 13.3 0.0 app!sort_prices"]
