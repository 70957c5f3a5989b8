"""gcstats and jitstats on a real .NET program, traced with the flags that tracectl suggests."""

import json
from pathlib import Path

import pytest

from harness import dotnet, needs, traceevent
from harness.commands import Tracectl


def record(events: str) -> Path:
    flags = ["--clrevents", events, "--clreventlevel", "verbose", "-o", "app.nettrace"]
    program = [needs.program("dotnet"), dotnet.build("Collector") / "Collector.dll", "account.json"]
    traceevent.dotnet_trace("collect", *flags, "--", *program)
    return Path("app.nettrace")


@pytest.mark.parametrize("server", ["0", "1"], ids=["workstation", "server"])
def test_gcstats_agrees_with_the_programs_own_account(
    tracectl: Tracectl, monkeypatch: pytest.MonkeyPatch, server: str
) -> None:
    dotnet.build("Collector")
    monkeypatch.setenv("DOTNET_gcServer", server)
    result = tracectl.json("gcstats", record("gc"))
    account = json.loads(Path("account.json").read_text())
    collections = {row["number"]: row for row in result["collections"]}

    assert sorted(collections) == list(range(1, account["last"] + 1))
    assert [sum(result["byGeneration"][generation:]) for generation in range(3)] == account[
        "atLeastGeneration"
    ]
    assert collections[account["lastBackground"]]["type"] == "BackgroundGC"
    assert all(row["whole"] and row["pauseNs"] > 0 and row["heapAfterBytes"] for row in collections.values())
    # The server collector also pauses between collections, to change its number of heaps.
    between_ns = result["totalPauseNs"] - sum(row["pauseNs"] for row in collections.values())
    assert between_ns >= 0 if server == "1" else between_ns == 0

    last = collections[account["last"]]
    assert (last["reason"], last["generation"]) == ("Induced", 2)
    assert last["heapAfterBytes"] == pytest.approx(account["lastHeapBytes"], rel=0.01)
    assert last["promotedBytes"] == pytest.approx(account["lastPromotedBytes"], rel=0.01)
    assert result["allocatedBytes"] == pytest.approx(account["allocatedBytes"], rel=0.05)


def test_jitstats_finds_the_programs_own_methods(tracectl: Tracectl) -> None:
    result = tracectl.json("jitstats", record("jit+loader"))
    own = [row for row in result["methods"] if row["module"] == "Collector"]

    assert {row["name"] for row in own} == {
        "Collector.Program..cctor()",
        "Collector.Program.Main(class System.String[])",
        "Collector.Program.Allocate(int32)",
    }
    assert all(row["durationNs"] > 0 and row["ilBytes"] > 0 and row["nativeBytes"] > 0 for row in own)
    # Its loop runs long enough to be replaced while it is on the stack.
    assert "OptimizedTier1OSR" in {row["tier"] for row in own if "Allocate" in row["name"]}
