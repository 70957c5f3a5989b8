"""Windows, processes and threads."""

from pathlib import Path

import pytest

from convert.traces import MS, PID, START_S, app_trace
from harness.commands import Tracectl
from harness.folded import Profile


def seconds(profile: Profile) -> list[int]:
    return sorted(int(stack[-1].removeprefix("app!second")) for stack in profile.stacks)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], range(30)),
        (["--since", "+8s", "--until", "+12s"], range(8, 12)),
        (["--since", f"@{START_S + 8}.000000001"], range(9, 30)),
        (["--until", "2026-01-01T00:00:10Z"], range(10)),
        (["--last", "12s"], range(18, 30)),
        (["--last", "3s", "--until", "+21s"], range(18, 21)),
    ],
)
def test_a_window_has_its_start_but_not_its_end(
    tracectl: Tracectl, store: Path, flags: list[str], expected: range
) -> None:
    chunks = sorted(store.glob("*.zst"))
    piped = b"".join(chunk.read_bytes() for chunk in chunks)
    assert seconds(tracectl.folded("convert", store, *flags)) == list(expected)
    assert seconds(tracectl.folded("convert", *reversed(chunks), *flags)) == list(expected)
    assert seconds(tracectl.folded("convert", "-", *flags, stdin=piped)) == list(expected)


def test_times_are_read_and_shown_in_the_callers_zone(tracectl: Tracectl, store: Path) -> None:
    zone = {"TZ": "XYZ-2"}
    assert seconds(tracectl.folded("convert", store, "--since", "2026-01-01 02:00:28", env=zone)) == [28, 29]
    message = tracectl("report", store, "--since", "2026-01-01 03:00", env=zone, expect=1).stderr
    assert "no samples since 2026-01-01 03:00:00 XYZ" in message
    assert "the store holds 2026-01-01 02:00:00 XYZ to 2026-01-01 02:00:30 XYZ" in message


def test_only_a_window_that_is_partly_held_gets_a_warning(tracectl: Tracectl, store: Path) -> None:
    assert tracectl("report", store, "--last", "30s").stderr == ""
    assert "30s of its 40s" in tracectl("report", store, "--last", "40s").stderr
    sorted(store.glob("*.zst"))[1].unlink()
    warning = tracectl("report", store, "--last", "30s").stderr
    assert "nothing from 2026-01-01 00:00:10 UTC to 2026-01-01 00:00:20 UTC" in warning


def test_only_a_window_that_covers_a_loss_is_warned_of_it(tracectl: Tracectl) -> None:
    trace = app_trace()
    trace.calls(1, "f")
    trace.loss(5000, "ring buffer full", samples=17)
    covering = tracectl("report", "-", "--json", stdin=trace.finished())
    assert covering.json()["lost"] == 17
    assert "ring buffer full" in covering.stderr
    assert tracectl("report", "-", "--until", "+5s", stdin=trace.finished()).stderr == ""


def test_list_of_events_both_shows_a_loss_and_warns_of_it(tracectl: Tracectl) -> None:
    trace = app_trace()
    trace.calls(1, "f")
    trace.loss(5000, "ring-full", samples=17)
    result = tracectl("events", "-", stdin=trace.finished())
    assert result.stdout.count("Nettraced/Loss") == 1
    assert "lost 17 samples" in result.stderr


def test_list_of_events_has_mappings_and_symbols_only_when_they_are_asked_for(tracectl: Tracectl) -> None:
    trace = app_trace()
    trace.calls(1, "f")
    trace.now_ms = 5000
    trace.symbol(PID, 1, 2, "late")

    def names(*flags: str) -> list[str]:
        lines = tracectl("events", "-", *flags, stdin=trace.finished()).stdout.splitlines()
        return [line.split()[2].partition("/")[2] for line in lines]

    assert names() == ["ExistingProcess", "cpu"]
    assert names("--name=Process*") == ["ProcessMapping", "ProcessSymbol", "ProcessSymbol"]
    said = tracectl("events", "-", "--since=+4s", stdin=trace.finished(), expect=1).stderr
    assert "only events that name frames or measure memory: ProcessSymbol" in said


def two_processes() -> bytes:
    trace = app_trace()
    trace.process("database", pid=200)
    trace.calls(1, "f", count=1)
    trace.calls(2, "f", tid=101, thread="worker", count=2)
    trace.calls(3, "f", pid=200, count=4)
    return trace.finished()


@pytest.mark.parametrize(
    ("flags", "samples"),
    [
        (["--pid=100"], 3),
        (["--pid=100", "--pid=200"], 7),
        (["--tid=101"], 2),
        (["--comm=data*"], 4),
        (["--comm=work?r"], 2),
        (["--pid=100", "--tid=100", "--tid=200"], 1),
    ],
)
def test_flags_of_one_kind_add_and_kinds_narrow(tracectl: Tracectl, flags: list[str], samples: int) -> None:
    assert tracectl.folded("convert", "-", *flags, stdin=two_processes()).total_ns == samples * MS


def test_an_empty_selection_names_the_processes_that_are_there(tracectl: Tracectl) -> None:
    message = tracectl("report", "-", "--pid=7", stdin=two_processes(), expect=1).stderr
    assert "database (pid 200), app (pid 100)" in message


@pytest.mark.parametrize(
    "flags",
    [
        ["--since=25:00"],
        ["--last=soon"],
        ["--last=1s", "--since=+1s"],
        ["--since=+2s", "--until=+1s"],
        ["--pid=x"],
    ],
)
def test_a_bad_selection_is_a_usage_error(tracectl: Tracectl, store: Path, flags: list[str]) -> None:
    assert flags[-1].partition("=")[0].lstrip("-") in tracectl("report", store, *flags, expect=2).stderr


def test_windows_share_a_long_loss_by_their_overlap(tracectl: Tracectl) -> None:
    trace = app_trace()
    for second in range(7):
        trace.calls(1000 * second, "work")
    trace.loss(6500, "ring-full", samples=400, duration_ms=4000)

    def lost(since: str, until: str) -> int:
        return int(
            tracectl.json("report", "-", "--since", since, "--until", until, stdin=trace.finished())["lost"]
        )

    parts = [lost("+0", "+2.5s"), lost("+2.5s", "+3.5s"), lost("+3.5s", "+9s")]
    assert parts == pytest.approx([0, 100, 300], abs=1)
    assert sum(parts) == 400


@pytest.mark.parametrize(("stacks", "expected"), [(b"a 1\n", "1 sample\n"), (b"a 1\nb 1\n", "2 samples\n")])
def test_the_summary_counts_one_sample_in_the_singular(
    tracectl: Tracectl, stacks: bytes, expected: str
) -> None:
    assert tracectl("report", "-", stdin=stacks).stdout.startswith(expected)


def test_open_chunk_of_a_folder_is_said_to_lack_waits(tracectl: Tracectl, tmp_path: Path) -> None:
    trace = app_trace()
    trace.calls(0, "main")
    (tmp_path / "store").mkdir()
    chunk = trace.save_chunk(tmp_path / "store")
    chunk.rename(chunk.with_name(chunk.name.split("--")[0] + ".nettrace.zst.open"))

    assert tracectl.json("report", "store")["warnings"] == []
    (warning,) = tracectl.json("report", "store", "--time=wall")["warnings"]
    assert "lacks the waits that have not ended" in warning
