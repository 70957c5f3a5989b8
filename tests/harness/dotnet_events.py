"""What must have been recorded of tests/workloads/dotnet/Troubles, whichever way its events came."""

import json
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import traceevent

# Takes the arguments of tracectl, and gives its standard output.
Ask = Callable[..., str]

CHOICE = "gc,jit,exceptions,contention,Troubles-Shop:0x1:4"
COLLECTIONS, EXCEPTIONS, FIGHTS, ORDERS = 9, 40, 5, 30
TASKS = {"collect": COLLECTIONS, "throw": EXCEPTIONS, "fight": FIGHTS, "emit": ORDERS}
PROGRAM = "Troubles!Troubles.Program::"


def listed(ask: Ask, name: str) -> list[Any]:
    return [json.loads(line) for line in ask("events", "--last=1h", "--json", f"--name={name}").splitlines()]


def own_frames(event: Any) -> list[str]:
    return [
        frame.removeprefix(PROGRAM).split("(")[0] for frame in event["stack"] if frame.startswith(PROGRAM)
    ]


def check_exceptions(ask: Ask, pid: int) -> None:
    events = listed(ask, "Exception/Start")
    assert [event["fields"]["ExceptionMessage"] for event in events] == [
        f"order {n}" for n in range(EXCEPTIONS)
    ]
    for event in events:
        assert event["fields"]["ExceptionType"] == "Troubles.OrderException"
        assert (event["pid"], event["tid"]) == (pid, pid)
        assert own_frames(event) == ["Reject", "Throw", "Main"]


def check_contention(ask: Ask, account: Any) -> None:
    events = listed(ask, "Contention/*")
    starts = [e for e in events if e["name"] == "Contention/Start" and own_frames(e) == ["WaitForGate"]]
    waiters = [event["tid"] for event in starts]
    stops = [event for event in events if event["name"] == "Contention/Stop" and event["tid"] in waiters]

    assert len(waiters) == len(set(waiters)) == FIGHTS
    assert waiters[-1] == account["waiterTid"]
    assert {event["tid"] for event in stops} == set(waiters)


def sums(ask: Ask, event: str, *selection: str) -> Any:
    return json.loads(ask("report", *selection, "--json", f"--event={event}"))


def own_sites(report: Any) -> dict[tuple[str, str | None], Any]:
    return {
        (row["name"].split("Program")[-1].strip(":.").split("(")[0], row["in"]): row
        for row in report["sites"]["rows"]
    }


def exceptions_by_type(ask: Ask, *selection: str) -> dict[str, int]:
    rows = sums(ask, "exceptions", *selection)["functions"]
    return {row["name"]: row["exclusive"] for row in rows if row["exclusive"] > 0}


def exceptions_by_traceevent(trace: Path) -> Counter[str]:
    events = traceevent.events("runtime", 10**6, trace)
    return Counter(event["fields"]["ExceptionType"] for event in events if event["name"] == "Exception/Start")


def check_sums(ask: Ask) -> None:
    thrown, orders = (own_sites(sums(ask, event, "--last=1h")) for event in ("exceptions", "Order"))
    assert {site: row["value"] for site, row in thrown.items()} == {
        ("Reject", "Troubles.OrderException"): EXCEPTIONS
    }
    assert sum(row["value"] for row in orders.values()) == ORDERS
    assert sums(ask, "Order", "--last=1h", "--weight=number")["total"] == sum(range(ORDERS))

    events = listed(ask, "Contention/*")
    waiters = {
        e["tid"] for e in events if e["name"] == "Contention/Start" and own_frames(e) == ["WaitForGate"]
    }
    waited = own_sites(sums(ask, "contention", "--last=1h"))["WaitForGate", None]
    assert waited["samples"] == FIGHTS
    assert (
        abs(waited["value"] - sum(e["fields"].get("DurationNs", 0) for e in events if e["tid"] in waiters))
        <= FIGHTS
    )


def check_collections(ask: Ask, account: Any) -> None:
    collections = json.loads(ask("gcstats", "--last=1h", "--json"))["collections"]
    induced = [row for row in collections if row["reason"] == "Induced"]

    assert sorted(row["number"] for row in collections) == list(range(1, account["collections"] + 1))
    assert Counter(row["generation"] for row in induced) == dict.fromkeys(range(3), COLLECTIONS // 3)
    assert all(row["whole"] and row["heapAfterBytes"] for row in collections)
    assert sum(row["pauseNs"] for row in collections) > 0
    assert not any("stack" in event for event in listed(ask, "GC/Start"))
    triggers = [own_frames(event) for event in listed(ask, "GC/Triggered")]
    assert triggers.count(["Collect", "Main"]) == COLLECTIONS


def check_compilations(ask: Ask) -> None:
    """Their module was loaded before the recording began."""
    methods = json.loads(ask("jitstats", "--last=1h", "--json"))["methods"]
    own = {row["name"]: row for row in methods if row["module"] == "Troubles"}

    for name in ("Collect(int32)", "Reject()", "WaitForGate()", "Emit(int32)"):
        assert own[f"Troubles.Program.{name}"]["ilBytes"] > 0
    assert sum(row["durationNs"] for row in own.values()) > 0


def check_own_events(ask: Ask) -> None:
    """The other two events that it emits are outside the keywords or the level."""
    events = listed(ask, "Troubles-Shop/*")

    assert [(event["name"], event["fields"]) for event in events] == [
        ("Order", {"number": number, "item": "Größe😀"}) for number in range(ORDERS)
    ]
    assert all(own_frames(event) == ["Emit", "Main"] for event in events)


def check_with_traceevent(trace: Path, pid: int, account: Any) -> None:
    runtime = traceevent.events("runtime", 1000, trace)
    declared = traceevent.events("declared", 1000, trace)

    thrown = [(event["tid"], event["fields"]["ExceptionMessage"]) for event in runtime if event["id"] == 80]
    assert thrown == [(pid, f"order {number}") for number in range(EXCEPTIONS)]
    assert sum(event["id"] == 1 for event in runtime) == account["collections"]
    orders = [event["fields"] for event in declared if event["provider"] == "Troubles-Shop"]
    assert orders == [{"number": number, "item": "Größe😀"} for number in range(ORDERS)]
    stacks = [event["stack"] for event in traceevent.events("with-stacks", 1000, trace) if event["id"] == 80]
    assert sum(any("Reject" in frame for frame in stack) for stack in stacks) == EXCEPTIONS
