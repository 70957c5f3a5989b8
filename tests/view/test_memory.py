"""Memory, events and levels on the page."""

import pytest

from convert import leaking
from convert.leaking import MIB
from view.viewer import firefox_only_in_matrix

pytestmark = firefox_only_in_matrix


@pytest.fixture(scope="module")
def leak(tmp_path_factory):
    return leaking.save_store(tmp_path_factory.mktemp("leaking") / "store")


def choose(page, menu, option):
    page.click(menu)
    page.click(option, "[role=dialog] button")
    return page.check()


def test_an_oom_kill_leads_to_the_memory_and_the_stacks_before_it(view, leak):
    page = view(leak)
    page.click("OOM kill")
    panes = page.check()
    chart, flame = panes["Timeline"].result, panes["Flame graph"]

    assert (chart["since"], chart["until"]) == ("2026-01-01T00:03:20Z", "2026-01-01T00:08:25Z")
    assert (chart["level"], [series["name"] for series in chart["series"]]) == ("resident", ["app"])
    assert "314.0 MiB" in panes["Timeline"].text
    assert (flame.result["measure"], flame.boxes[-1].name) == ("growth", "app!remember")
    assert flame.boxes[-1].value == 225 * MIB


def test_each_kind_of_memory_can_be_chosen(view, leak):
    page = view(leak, "--memory")
    assert page.check()["Timeline"].result["level"] == "resident"
    assert choose(page, "Kind of value", "Live memory")["Flame graph"].result["total"] == 275 * MIB

    choose(page, "Kind of value", "Allocated memory")
    panes = page.check_every_tab("app!parse")
    assert "10.0 GiB of allocated memory" in panes["Top functions"].text


def test_a_comparison_of_memory_is_in_bytes(view, leak):
    page = view(
        leak, "--memory", "growth", "--since", "2026-01-01T00:05:00Z", "--until", "2026-01-01T00:08:00Z"
    )
    page.click("Compare")
    assert "+768.0 KiB" in page.check()["Changes"].text

    page.open_tab("Flame graph")
    assert "KiB/s" in page.check()["Flame graph"].text


def test_an_event_is_counted_or_weighed(view, leak):
    page = view(leak)
    assert choose(page, "Kind of value", "order")["Flame graph"].result["total"] == 25
    assert choose(page, "Weight", "items")["Flame graph"].result["total"] == 25 * leaking.ORDER_ITEMS
    page.open_tab("Top functions")
    assert "app!order" in page.check()["Top functions"].text

    choose(page, "Kind of value", "Memory growth")
    assert {"event", "weight"}.isdisjoint(page.selection)


def test_the_thread_pool_is_beside_blocked_time(view, leak):
    text = view(leak, "--time", "blocked").check()["Timeline"].text.lower()

    assert "thread pool queue\nat most 597" in text
    assert "thread pool threads\nat most 28" in text
