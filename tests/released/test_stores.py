"""What a release stored opens, whole. record_store.py says where the expected values come from."""

import json
import re
from collections import Counter
from datetime import datetime

import pytest

from harness import needs
from harness.paths import ROOT
from released import stores
from released.stores import WINDOW


@pytest.fixture(scope="module", params=stores.RELEASED, ids=lambda folder: folder.name)
def released(request):
    return request.param


@pytest.fixture(scope="module")
def expected(released):
    return json.loads((released / "expected.json").read_text())


@pytest.fixture(scope="module")
def reopened(released, new_folder):
    needs.root("the daemon")
    with stores.daemon_on_copy(released, new_folder()) as daemon:
        yield daemon


@pytest.fixture(scope="module", params=["folder", "daemon"])
def ask(request, released, tracectl):
    """Runs a verb on all of the store."""
    if request.param == "folder":
        return lambda verb, *flags: tracectl(verb.replace("export", "convert"), released / "store", *flags)
    daemon = request.getfixturevalue("reopened")
    return lambda verb, *flags: daemon.tracectl(verb, *WINDOW, *flags)


def own_stacks(ask, time):
    stacks = Counter()
    for line in ask("export", "--time", time, "--format", "folded", "-o", "-").stdout.splitlines():
        stack, _, weight = line.rpartition(" ")
        process, *frames = stack.split(";")
        native = [frame for frame in frames if frame.startswith(f"{process}!") and "::" not in frame]
        stacks[";".join([process, *native])] += int(weight)
    return stacks


def test_todays_format_has_a_store():
    version = re.search(r"#define STORE_FORMAT_VERSION (\d+)", (ROOT / "common/store/layout.h").read_text())
    folders = [stores.FOLDER / f"format-{number}" for number in range(1, int(version[1]) + 1)]
    assert set(stores.RELEASED) == set(folders), "run: sudo ./dev freeze store"


def test_cpu_time_and_waits_are_all_there_under_their_names(ask, expected):
    assert own_stacks(ask, "cpu") == expected["cpu_ns"]
    assert own_stacks(ask, "blocked") == expected["blocked_ns"]


def test_summaries_give_the_timeline_with_its_host_and_unit(ask, expected):
    timeline = ask("timeline", "--json", "--by", "unit").json()

    assert timeline["host"] == expected["host"]
    assert {series["name"]: series["totalNs"] for series in timeline["series"]} == {
        expected["settings"]["Units"]: sum(expected["cpu_ns"].values())
    }


def test_events_are_all_there_with_their_fields_and_stacks(ask, expected):
    result = ask("events", "--json")
    events = [json.loads(line) for line in result.stdout.splitlines()]
    events = [event for event in events if not event["provider"].startswith(("Universal.", "Nettraced"))]
    assert Counter(f"{event['provider']}/{event['id']}" for event in events) == expected["events"]

    thrown = [event for event in events if event["name"] == "Exception/Start"]
    messages = [f"order {number}" for number in range(expected["exceptions"])]
    assert [event["fields"]["ExceptionMessage"] for event in thrown] == messages
    assert all("Troubles!Troubles.Program::Reject()" in event["stack"] for event in thrown)

    orders = [event for event in events if event["name"] == "order"]
    first, flood = orders[: expected["orders"]], orders[expected["orders"] :]
    assert all(event["fields"] == {"number": 7, "item": "teas"} for event in first)
    assert all("emitter!write_bytes" in event["stack"] for event in first)
    assert re.search(rf"\b{expected['flood'] - len(flood)}\b", result.stderr), "the rest were lost"


def test_collections_are_all_there(ask, expected):
    collections = ask("gcstats", "--json").json()["collections"]
    induced = [row["generation"] for row in collections if row["reason"] == "Induced"]
    assert induced == list(range(expected["induced_collections"]))


def test_daemon_finishes_the_open_chunk_and_finds_all_whole(released, reopened, expected):
    verdict = reopened.tracectl.json("verify")

    assert len(list(released.glob("store/*.open"))) == 1
    assert len(reopened.closed_chunks()) == verdict["chunks"] == len(list(released.glob("store/*.zst*")))
    assert (verdict["damagedCount"], verdict["samples"]) == (0, expected["samples"])


def test_daemon_takes_up_the_saved_settings(reopened, expected):
    settings = reopened.status()["settings"]
    saved = {row["name"]: row["value"] for row in settings if row["source"] == "start" and row["value"]}
    assert saved == expected["settings"]


def test_pin_keeps_its_window_and_selection(reopened, expected):
    (pin,) = reopened.tracectl.json("pin", "--list")["pins"]
    profile = reopened.tracectl.folded("export", "--pin", expected["pin"]["name"])

    for end in ("since", "until"):
        assert datetime.fromisoformat(pin[end]) == datetime.fromisoformat(expected["pin"][end])
    assert pin["selection"] == expected["pin"]["selection"]
    assert profile.total_ns == sum(
        ns for stack, ns in expected["cpu_ns"].items() if stack.startswith("shares")
    )
