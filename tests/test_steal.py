"""Checks of CPU time give way only to steal that was measured, and can always fail."""

import pytest

from harness import steal


@pytest.mark.parametrize(
    ("stolen_ms", "passing_ms", "failing_ms"),
    [(0, [451, 549], [449, 551]), (60, [391, 609], [389, 611]), (10_000, [326, 674], [324, 676])],
)
def test_tolerance_grows_by_what_was_stolen_up_to_a_limit(monkeypatch, stolen_ms, passing_ms, failing_ms):
    monkeypatch.setattr(steal._account, "at_test_start_ns", 0)
    monkeypatch.setattr(steal, "stolen_since_boot_ns", lambda: stolen_ms * 10**6)
    expected = steal.about(500, rel=0.1, unit_ns=1e6)

    assert [found for found in passing_ms + failing_ms if found == expected] == passing_ms


def test_share_gives_way_by_the_stolen_part_of_the_total(monkeypatch):
    monkeypatch.setattr(steal._account, "at_test_start_ns", 0)
    monkeypatch.setattr(steal, "stolen_since_boot_ns", lambda: 40 * 10**6)
    expected = steal.about_percent(60, 3, total_ns=2e9)

    assert [found for found in (54.9, 55.1, 64.9, 65.1) if found == expected] == [55.1, 64.9]
