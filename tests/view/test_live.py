"""The page follows a daemon: while it records, when it stops or hangs, and when it is back."""

import os
import signal

import pytest

from view.viewer import firefox_only_in_matrix

pytestmark = pytest.mark.lengthy

STATE = "[role=status][aria-label=Recording]"
TOTAL = "() => Number(document.querySelector('[aria-label=Totals] [data-value]')?.dataset.value ?? 0)"


@pytest.fixture
def recording(new_daemon, launch):
    daemon, workload = new_daemon(), launch("shares")
    daemon.record(workload.pid)
    workload.work_unwatched(300)
    return daemon, workload


def wait_for_all_samples(page, daemon):
    """The page must get there by itself."""
    total = daemon.tracectl.json("report", "--last", "1h")["total"]
    page.tab.wait_for(f"(total) => ({TOTAL})() >= total", total)
    return total


def test_page_keeps_up_while_it_records_and_says_when_it_has_stopped(view, recording):
    daemon, workload = recording
    page = view("--socket", daemon.socket)
    page.wait_for_text("Live", STATE)
    first = wait_for_all_samples(page, daemon)
    page.check()

    workload.work_unwatched(300)
    assert wait_for_all_samples(page, daemon) > first
    daemon.tracectl("stop")
    page.wait_for_text("Stopped", STATE)
    page.wait_for_text("tracectl start")
    page.check_every_tab("shares!parse_json")


def test_window_is_pinned_from_the_page(view, recording):
    daemon, _ = recording
    page = view("--socket", daemon.socket)
    wait_for_all_samples(page, daemon)
    page.click("Pause")
    shown = page.check()["Timeline"].result

    page.click("Pin")
    page.tab.wait_for("() => document.activeElement.ariaLabel === 'Name of the pin'")
    page.tab.type("slow-checkout\n")
    page.wait_for_text("Pinned as slow-checkout")
    (pin,) = daemon.tracectl.json("pin", "--list")["pins"]
    assert (pin["name"], pin["since"], pin["until"]) == ("slow-checkout", shown["since"], shown["until"])

    page.click("slow-checkout", "[aria-label=Pins] button")
    timeline = page.check()["Timeline"]
    assert timeline.result["total"] == shown["total"]
    assert "pin" in [mark["kind"] for mark in timeline.marks]


@firefox_only_in_matrix
def test_hung_or_ended_daemon_is_told_and_the_error_goes_when_it_is_back(view, recording):
    daemon, _ = recording
    page = view("--socket", daemon.socket)
    wait_for_all_samples(page, daemon)

    def wait_for_recovery():
        page.tab.wait_for("() => !document.querySelector('[role=alert]')")
        page.check()

    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        page.tab.press("2")
        page.wait_for_text("No contact", STATE)
        page.tab.press("4")
        page.wait_for_text("Lines", "[role=tab][aria-selected=true]")
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
    page.wait_for_text("Live", STATE)
    wait_for_recovery()

    daemon.terminate()
    page.tab.press("1")
    page.wait_for_text("No contact", STATE)
    daemon.launch()
    page.tab.wait_for("(css) => document.querySelector(css).innerText !== 'No contact'", STATE)
    wait_for_recovery()
