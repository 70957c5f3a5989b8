"""--memory allocated and live, from the events of heaps."""

import random
from collections import Counter
from pathlib import Path

import pytest

from convert import outputs
from convert.traces import PID, START_S, Trace, app_trace, uleb

RECORDED_ALLOCATIONS = "4"
FOLLOWED, ENDED, LEFT = range(3)


class Heap:
    """Writes the events of one heap to whichever trace it is given."""

    def __init__(self, trace: Trace, key: int = 1, pid: int = PID) -> None:
        self.trace, self.key, self.pid, self.frees = trace, key, pid, 0

    def allocate(self, at_ms: float, block: int, size: int, *root_first: str) -> None:
        stack = [self.trace._address(self.pid, name) for name in reversed(root_first)]
        self._add(at_ms, 16, "Allocation", block, size, stack=stack)

    def free(self, at_ms: float, block: int, is_unseen: bool = False) -> None:
        self.frees += 1
        self._add(at_ms, 17, "Free", block, self.frees, is_unseen)

    def tell(self, at_ms: float, state: int = FOLLOWED) -> None:
        self._add(at_ms, 18, "Heap", state, self.frees)

    def _add(self, at_ms, event_id, name, *numbers, stack=()):
        self.trace.now_ms = at_ms
        payload = b"".join(uleb(number) for number in (self.key, *numbers))
        self.trace.event("Nettraced", event_id, name, payload, self.pid, stack=stack)


def chunk(start_s: int = 0, end_s: int = 10, recorded: str = RECORDED_ALLOCATIONS) -> Trace:
    return app_trace(start_s, end_s, format="2", recorded=recorded)


def store_of(*chunks: Trace) -> Path:
    store = Path("store")
    store.mkdir()
    for trace in chunks:
        trace.save_chunk(store)
    return store


def window(since_s: float, until_s: float) -> tuple[str, ...]:
    return ("--since", f"@{START_S + since_s}", "--until", f"@{START_S + until_s}")


def bytes_of(report) -> dict[str, int]:
    return {
        row["name"].removeprefix("app!"): row["exclusive"] for row in report["functions"] if row["exclusive"]
    }


@pytest.fixture
def heap():
    """leak() has 100 bytes that nothing frees."""
    heap = Heap(chunk())
    heap.tell(1000)
    heap.allocate(1000, 1, 100, "main", "leak")
    return heap


def live(tracectl, *chunks, flags=()):
    report = tracectl.json("report", store_of(*chunks), "--memory", "live", *flags)
    return bytes_of(report), " ".join(report["warnings"])


def test_any_window_has_what_was_allocated_in_it_and_not_freed_by_its_end(tracectl):
    """Five chunks are enough to be decoded ahead. Two heaps use the same numbers for their blocks."""
    chance = random.Random(18)
    chunks = [chunk(start_s, start_s + 10) for start_s in range(0, 50, 10)]
    heaps = [Heap(chunks[0]), Heap(chunks[0], pid=PID + 1)]
    lives, kept = [], [{}, {}]
    for step in range(1000):
        at_ms, which = step * 50 + 1, step % 2
        heaps[which].trace = chunks[at_ms // 10_000]
        if kept[which] and chance.random() < 0.4:
            block = chance.choice(list(kept[which]))
            kept[which].pop(block)["freed_s"] = at_ms / 1000
            heaps[which].free(at_ms, block)
        else:
            life = {
                "at_s": at_ms / 1000,
                "freed_s": 99,
                "size": chance.randrange(1, 2**33),
                "by": f"f{step % 7}",
            }
            lives.append(life)
            kept[which][step // 2 + 1] = life
            heaps[which].allocate(at_ms, step // 2 + 1, life["size"], "main", life["by"])
    store = store_of(*chunks)

    for flags, since_s, until_s in [
        ((), 0, 50),
        (("--last", "15s"), 35, 50),
        *((window(*edges), *edges) for edges in [(0, 10), (3, 7), (5, 45), (20, 30), (19, 21), (42, 50)]),
    ]:
        expected = {"allocated": Counter(), "live": Counter()}
        for life in lives:
            if since_s <= life["at_s"] < until_s:
                expected["allocated"][life["by"]] += life["size"]
                expected["live"][life["by"]] += life["size"] if life["freed_s"] >= until_s else 0
        for kind, sizes in expected.items():
            report = tracectl.json("report", store, "--memory", kind, *flags)
            assert (bytes_of(report), report["unit"], report["warnings"]) == (+sizes, "bytes", [])


def test_timeline_has_live_bytes_when_they_were_allocated(tracectl, heap):
    heap.allocate(3000, 2, 20, "main", "churn")
    heap.allocate(5000, 3, 3, "main", "leak")
    heap.free(9000, 2)
    store = store_of(heap.trace)

    def values(*flags):
        chart = tracectl.json("timeline", store, "--step", "2s", *flags)
        return [bucket["value"] for bucket in chart["buckets"]]

    assert values("--memory", "allocated") == [100, 20, 3, 0, 0]
    assert (
        values("--memory", "live") == values("--memory", "allocated", "--focus", "*leak") == [100, 0, 3, 0, 0]
    )


def test_export_keeps_live_bytes_among_the_losses(tracectl, heap):
    heap.trace.loss(2000, "ring-full", 1)
    heap.allocate(3000, 2, 20, "main", "other")
    heap.tell(9000)
    tracectl("convert", store_of(heap.trace), "--memory", "live", "-o", "live.nettrace")
    tracectl("convert", "live.nettrace", "--memory", "live", *window(0, 1.5), "-o", "out.folded")
    assert outputs.stacks(Path("out.folded")) == {("app!main", "app!leak"): 100}


def test_caller_of_operator_new_is_the_leaf(tracectl, heap):
    heap.allocate(
        9000, 2, 20, "main", "build", "operator new[](unsigned long)", "operator new(unsigned long)"
    )
    assert live(tracectl, heap.trace) == ({"leak": 100, "build": 20}, "")


def test_process_that_has_ended_keeps_what_it_held(tracectl, heap):
    heap.tell(2000, ENDED)
    assert live(tracectl, heap.trace) == ({"leak": 100}, "")


def test_bytes_of_an_ended_process_are_told_apart_from_a_running_one(tracectl, heap):
    heap.tell(2000, ENDED)
    after_exec = Heap(heap.trace, key=2)
    after_exec.allocate(8000, 2, 20, "main", "other")
    after_exec.free(9000, 1)
    sizes, warnings = live(tracectl, heap.trace)
    assert sizes == {"leak": 100, "other": 20}
    assert "100 B of the live bytes are what app (pid 100) still held on ending" in warnings


@pytest.mark.parametrize("cause", ["guard", "silence", "end of the boost", "new recording"])
def test_frees_after_the_probes_are_said_to_be_unknown(tracectl, heap, cause):
    later = chunk(10, 11, "0" if cause == "end of the boost" else RECORDED_ALLOCATIONS)
    if cause != "silence":
        heap.tell(9500)
    if cause == "guard":
        heap.tell(9900, LEFT)
    if cause == "new recording":
        Heap(later, key=2).tell(10_500)
    sizes, warnings = live(tracectl, heap.trace, later)
    assert sizes == {"leak": 100}
    assert "frees by app (pid 100) are not known after" in warnings
    assert ("holds no allocations for 1s" in warnings) == (cause == "end of the boost")


def test_time_before_the_boost_is_told_only_if_it_was_asked_for(tracectl):
    heap = Heap(chunk(10, 12))
    heap.allocate(11_000, 1, 100, "main", "leak")
    assert live(tracectl, chunk(recorded="0"), heap.trace) == ({"leak": 100}, "")
    (warning,) = tracectl.json("report", "store", "--memory", "allocated", *window(7, 12))["warnings"]
    assert "holds no allocations for 3s" in warning
    assert tracectl.json("report", "store", "--memory", "allocated")["heldNs"] == 2 * 10**9


def test_window_before_the_probes_came_off_is_certain(tracectl, heap):
    heap.tell(6000)
    heap.tell(7000, LEFT)
    assert live(tracectl, heap.trace, flags=window(0, 5)) == ({"leak": 100}, "")


@pytest.mark.parametrize(("until_s", "is_doubtful"), [(1.5, False), (2.5, True), (10, True)])
def test_lost_free_is_never_taken_for_a_leak_in_silence(tracectl, heap, until_s, is_doubtful):
    heap.tell(2000)
    heap.frees += 1
    heap.tell(3000)
    heap.tell(9000)
    _, warnings = live(tracectl, heap.trace, flags=window(0, until_s))
    assert ("frees by app (pid 100) were lost" in warnings) == is_doubtful


def test_address_that_is_used_again_counts_as_freed_and_is_told(tracectl, heap):
    heap.allocate(2000, 2, 20, "main", "arena")
    heap.free(9000, 2, is_unseen=True)
    sizes, warnings = live(tracectl, heap.trace)
    assert sizes == {"leak": 100}
    assert "in a way that no probe sees" in warnings


@pytest.mark.parametrize("reason", ["no return probe", ".NET"])
def test_allocations_whose_frees_are_not_seen_are_never_live(tracectl, heap, reason):
    if reason == ".NET":
        heap.trace.value_type(1, "allocated", "bytes")
        heap.trace.value(6000, 1, 20, "main", "blind")
    else:
        heap.allocate(6000, 0, 20, "main", "blind")
    heap.tell(9000)

    sizes, warnings = live(tracectl, heap.trace)
    assert sizes == {"leak": 100}
    assert "left out" in warnings
    assert reason in warnings
    assert bytes_of(tracectl.json("report", "store", "--memory", "allocated")) == {"leak": 100, "blind": 20}
    assert tracectl.json("report", "store", "--memory", "live", *window(0, 5))["warnings"] == []

    refusal = tracectl("report", "store", "--memory", "live", *window(5, 10), expect=None)
    assert refusal.returncode != 0
    assert "cannot be worked out for app (pid 100)" in refusal.stderr
    assert reason in refusal.stderr


def test_doubts_about_another_process_are_not_told(tracectl, heap):
    other = Heap(heap.trace, pid=PID + 1)
    other.allocate(2000, 0, 20, "main", "blind")
    other.allocate(2000, 1, 20, "main", "left")
    heap.tell(9000)
    assert live(tracectl, heap.trace, flags=("--pid", PID)) == ({"leak": 100}, "")


def test_heaps_are_no_part_of_time(tracectl, heap):
    heap.trace.calls(2000, "main")
    assert tracectl.json("report", store_of(heap.trace))["samples"] == 1


def test_incomplete_event_is_damage(tracectl, heap):
    heap.trace.event("Nettraced", 16, "Allocation", uleb(1))
    refusal = tracectl("report", heap.trace.save(Path("in.nettrace")), "--memory", "live", expect=1)
    assert "incomplete or impossible" in refusal.stderr


@pytest.mark.parametrize("kind", ["allocated", "live"])
def test_a_kind_of_memory_is_the_same_as_an_event(tracectl, heap, kind):
    assert bytes_of(tracectl.json("report", store_of(heap.trace), "--event", kind)) == {"leak": 100}
