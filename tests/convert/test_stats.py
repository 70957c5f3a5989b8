"""gcstats and jitstats, on made-up traces and on the public samples."""

import struct
from pathlib import Path
from typing import Any

import pytest

from convert.traces import MS, PID, Trace, app_trace
from harness import samples
from harness.commands import Tracectl
from harness.daemon import Daemon

RUNTIME = "Microsoft-Windows-DotNETRuntime"
RUNDOWN = "Microsoft-Windows-DotNETRuntimeRundown"
FOR_OTHER, FOR_GC, FOR_GC_PREPARATION = 0, 1, 6
BLOCKING, BACKGROUND, FOREGROUND = range(3)
QUICK, TIER1 = 3, 4
HOSTILE = 'a"b;\x1b[2J\x9b\n'


def utf16(*texts: str) -> bytes:
    return "".join(f"{text}\0" for text in texts).encode("utf-16-le", "surrogatepass")


class Runtime:
    """The events of one process. They may be given in any order."""

    def __init__(self, pid: int = PID, name: str = "app") -> None:
        self.pid, self.name = pid, name
        self.events: list[tuple[float, str, int, bytes, int, int]] = []

    def add(self, at_ms: float, event_id: int, payload: bytes, tid: int = 1, provider: str = RUNTIME) -> None:
        self.events.append((at_ms, provider, event_id, payload, self.pid, tid))

    def pause(self, at_ms: float, length_ms: float, reason: int = FOR_GC, tid: int = 1) -> None:
        self.add(at_ms, 9, struct.pack("<IIH", reason, 0, 0), tid)
        self.add(at_ms + 0.125, 8, bytes(2), tid)
        self.add(at_ms + length_ms, 3, bytes(2), tid)

    def start(
        self, at_ms: float, number: int, generation: int, kind: int = BLOCKING, reason: int = 0
    ) -> None:
        self.add(at_ms, 1, struct.pack("<IIIIHQ", number, generation, reason, kind, 0, 0))

    def stop(self, at_ms: float, number: int, size: int = 1, tid: int = 1) -> None:
        """The five heaps hold 10, 20... 50 times `size`, and a tenth of each was promoted."""
        heaps = [struct.pack("<QQ", 10 * n * size % 2**64, n * size) for n in range(1, 6)]
        self.add(at_ms, 2, struct.pack("<IIH", number, 0, 0), tid)
        self.add(at_ms, 4, b"".join(heaps[:4]) + b"\xff" * 30 + heaps[4], tid)

    def collect(
        self, at_ms: float, number: int, pause_ms: float, generation: int = 0, reason: int = 0
    ) -> None:
        self.pause(at_ms, pause_ms)
        self.start(at_ms + 0.25, number, generation, reason=reason)
        self.stop(at_ms + pause_ms - 0.25, number)

    def module(self, at_ms: float, key: int, path: str, provider: str = RUNTIME) -> None:
        payload = struct.pack("<QQII", key, 0, 0, 0) + utf16(path, "") + bytes(2)
        self.add(at_ms, 152 if provider == RUNTIME else 154, payload, provider=provider)

    def jitting(self, at_ms: float, name: str, il_bytes: int = 10, tid: int = 1) -> None:
        payload = (
            struct.pack("<QQII", self._method_id(name), 0, 0, il_bytes) + utf16("T", name, "") + bytes(2)
        )
        self.add(at_ms, 145, payload, tid)

    def loaded(
        self, at_ms: float, name: str, module: int = 1, flags: int = 8 | QUICK << 7, **where: Any
    ) -> None:
        payload = struct.pack("<QQQIII", self._method_id(name), module, 0x1000, 100, 0, flags)
        self.add(at_ms, 143, payload + utf16("N.T", name, "void  (int32)") + bytes(2), **where)

    def compile(self, at_ms: float, name: str, length_ms: float, module: int = 1, tier: int = QUICK) -> None:
        self.jitting(at_ms, name)
        self.loaded(at_ms + length_ms, name, module, 8 | tier << 7)

    @staticmethod
    def _method_id(name: str) -> int:
        return int.from_bytes(utf16(name)[:8], "little")


def trace_of(*runtimes: Runtime) -> Trace:
    """It lasts 10 s."""
    trace = Trace()
    for runtime in runtimes:
        trace.process(runtime.name, runtime.pid)
    events = sorted((event for runtime in runtimes for event in runtime.events), key=lambda event: event[0])
    for at_ms, provider, event_id, payload, pid, tid in events:
        trace.now_ms = at_ms
        trace.event(provider, event_id, "", payload, pid, tid)
    return trace


def save(*runtimes: Runtime) -> Path:
    return trace_of(*runtimes).save(Path("trace"))


def columns(rows: list[dict[str, Any]], *keys: str) -> list[tuple[Any, ...]]:
    return [tuple(row[key] for key in keys) for row in rows]


@pytest.fixture
def hundred() -> Runtime:
    """Collection N starts at 100 (N - 1) ms. The pauses are 0.75 to 99.75 ms, shuffled."""
    app = Runtime()
    for index in range(100):
        app.collect(index * 100, index + 1, index * 37 % 100 + 0.75, generation=index % 3)
    return app


def test_a_collection_has_all_its_figures(tracectl: Tracectl) -> None:
    app = Runtime()
    app.collect(1000, 7, 5, generation=1, reason=1)

    assert tracectl.json("gcstats", save(app))["collections"] == [
        {
            "number": 7,
            "time": "2026-01-01T00:00:01.000250Z",
            "pid": PID,
            "process": "app",
            "generation": 1,
            "reason": "Induced",
            "type": "NonConcurrentGC",
            "whole": True,
            "pauseNs": 5 * MS,
            "suspendNs": 0.125 * MS,
            "durationNs": 4.5 * MS,
            "heapAfterBytes": 150,
            "promotedBytes": 15,
            "gen0Bytes": 10,
            "gen1Bytes": 20,
            "gen2Bytes": 30,
            "largeBytes": 40,
            "pinnedBytes": 50,
        }
    ]
    row = "100 7 00:00:01.000 1 Induced NonConcurrentGC 5.000 0.125 4.500 150 B 15 B"
    assert tracectl("gcstats", "trace").stdout.splitlines()[-1].split() == row.split()


def test_percentiles_and_the_share_cover_all_pauses_whatever_is_listed(
    tracectl: Tracectl, hundred: Runtime
) -> None:
    result = tracectl.json("gcstats", save(hundred), "-n", 3)

    assert [result[f"{key}PauseNs"] / MS for key in ("p50", "p90", "p99", "max")] == [
        49.75,
        89.75,
        98.75,
        99.75,
    ]
    assert (result["count"], result["byGeneration"], result["totalPauseNs"]) == (100, [34, 33, 33], 5025 * MS)
    assert result["pausedShare"] == pytest.approx(0.5025)
    assert [row["pauseNs"] / MS for row in result["collections"]] == [99.75, 98.75, 97.75]


def test_a_long_table_has_the_longest_and_says_how_to_see_all(tracectl: Tracectl, hundred: Runtime) -> None:
    text = tracectl("gcstats", save(hundred)).stdout
    assert text.count("AllocSmall") == 20
    assert "-n 0" in text
    assert "50.25% of the 10s in which" in text

    rows = tracectl("gcstats", "trace", "-n", 0).stdout.splitlines()[-100:]
    assert [int(row.split()[1]) for row in rows] == list(range(1, 101))


def test_a_window_has_its_own_collections_and_share(tracectl: Tracectl) -> None:
    app = Runtime()
    for second in range(10):
        app.collect(second * 1000, second, 100)
    result = tracectl.json("gcstats", save(app), "--since", "+2050ms", "--until", "+5050ms")

    assert columns(result["collections"], "number", "whole", "pauseNs", "durationNs") == [
        (3, True, 100 * MS, 99.5 * MS),
        (4, True, 100 * MS, 99.5 * MS),
        (5, False, 0, None),
    ]
    assert result["pausedShare"] == pytest.approx(200 / 3000)
    assert " 5* " in tracectl("gcstats", "trace", "--until", "+5050ms").stdout


def test_a_background_collection_is_charged_only_its_own_pauses(tracectl: Tracectl) -> None:
    app = Runtime()
    app.pause(100, 10)
    app.start(101, 1, 2, BACKGROUND)
    app.start(103, 2, 1)
    app.stop(109, 2, size=2)
    app.pause(200, 4)
    app.start(201, 3, 0, FOREGROUND)
    app.stop(203, 3, size=3)
    app.pause(300, 20, FOR_GC_PREPARATION, tid=2)
    app.stop(401, 1, size=1, tid=2)
    result = tracectl.json("gcstats", save(app))

    assert columns(result["collections"], "type", "pauseNs", "durationNs", "gen0Bytes") == [
        ("BackgroundGC", (3 + 20) * MS, 300 * MS, 10),
        ("NonConcurrentGC", 7 * MS, 6 * MS, 20),
        ("ForegroundGC", 4 * MS, 2 * MS, 30),
    ]
    assert (result["pauses"], result["totalPauseNs"], result["maxPauseNs"]) == (3, 34 * MS, 20 * MS)


def test_the_sample_profilers_suspensions_are_no_pauses_and_end_none(tracectl: Tracectl) -> None:
    app = Runtime()
    app.collect(100, 1, 10)
    for at_ms in (99.5, 105, 200):
        app.pause(at_ms, 1, FOR_OTHER, tid=9)
    result = tracectl.json("gcstats", save(app))
    assert (result["pauses"], result["totalPauseNs"]) == (1, 10 * MS)


def test_time_in_two_suspensions_counts_once(tracectl: Tracectl) -> None:
    app = Runtime()
    app.collect(100, 1, 10)
    app.pause(105, 10, FOR_GC_PREPARATION, tid=2)
    assert tracectl.json("gcstats", save(app))["totalPauseNs"] == 15 * MS


def test_processes_that_collect_at_once_are_kept_apart(tracectl: Tracectl) -> None:
    web, batch = Runtime(100, "web"), Runtime(200, "batch")
    web.collect(100, 1, 1000)
    batch.collect(101, 1, 3000, generation=2)
    batch.add(5, 10, struct.pack("<IIH", 1000, 0, 0))
    batch.add(6, 10, struct.pack("<IIHQ", 0, 1, 0, 2**33))
    result = tracectl.json("gcstats", save(web, batch))

    assert columns(result["byProcess"], "process", "byGeneration", "pausedShare", "allocatedBytes") == [
        ("web", [1, 0, 0], pytest.approx(0.1), None),
        ("batch", [0, 0, 1], pytest.approx(0.3), 2**33 + 1000),
    ]
    assert result["pausedShare"] == pytest.approx(0.2)
    assert columns(tracectl.json("gcstats", "trace", "--pid", 200)["collections"], "pauseNs") == [
        (3000 * MS,)
    ]


def test_short_payloads_are_reported_and_absurd_values_do_not_wrap(tracectl: Tracectl) -> None:
    app = Runtime()
    app.start(1, 1, 2**32 - 1, kind=77, reason=99)
    app.stop(2, 1, size=2**60)
    app.compile(3, "Whole", 1)
    for event_id in (1, 2, 9, 10, 143, 145, 152):
        app.add(10, event_id, b"\1")
    collections, methods = (tracectl("--json", verb, save(app)) for verb in ("gcstats", "jitstats"))

    assert columns(collections.json()["collections"], "reason", "type", "heapAfterBytes") == [
        ("99", "77", 2**53)
    ]
    assert "4 of the runtime's events are too short" in collections.stderr
    assert methods.json()["count"] == 1
    assert "3 of the runtime's events are too short" in methods.stderr


def test_methods_add_up_by_module_and_by_tier(tracectl: Tracectl) -> None:
    app = Runtime()
    app.module(0, 1, "/srv/Shop.Web.dll")
    app.compile(10, "A", 1)
    app.compile(20, "B", 8, module=2)
    app.compile(30, "A", 4, tier=TIER1)
    app.compile(40, "C", 2, module=3)
    app.loaded(50, "Precompiled", flags=0)
    app.loaded(9000, "Listed", provider=RUNDOWN)
    app.module(9000, 2, r"C:\dotnet\System.Linq.ni.dll", RUNDOWN)
    result = tracectl.json("jitstats", save(app))

    assert columns(result["methods"], "module", "name", "tier", "durationNs") == [
        ("Shop.Web", "N.T.A(int32)", "QuickJitted", 1 * MS),
        ("System.Linq", "N.T.B(int32)", "QuickJitted", 8 * MS),
        ("Shop.Web", "N.T.A(int32)", "OptimizedTier1", 4 * MS),
        ("?", "N.T.C(int32)", "QuickJitted", 2 * MS),
    ]
    totals = ("count", "durationNs", "ilBytes", "nativeBytes")
    assert columns([result], *totals) == [(4, 15 * MS, 40, 400)]
    assert columns(result["modules"], "name", *totals) == [
        ("System.Linq", 1, 8 * MS, 10, 100),
        ("Shop.Web", 2, 5 * MS, 20, 200),
        ("?", 1, 2 * MS, 10, 100),
    ]
    assert columns(result["tiers"], "name", "count") == [("QuickJitted", 3), ("OptimizedTier1", 1)]

    text = tracectl("jitstats", "trace", "-n", 1).stdout
    assert text.split()[-6:] == ["8.000", "10", "100", str(PID), "QuickJitted", "System.Linq!N.T.B(int32)"]
    assert "and 2 more" in text


def test_modules_keep_their_names_in_a_window_and_when_an_id_is_reused(tracectl: Tracectl) -> None:
    app = Runtime()
    app.module(0, 1, "First.dll")
    app.compile(2000, "A", 1)
    app.module(2100, 1, "Second.dll")
    app.compile(2200, "B", 1)
    app.compile(2300, "C", 1, module=2)
    app.module(9000, 2, "Late.dll", RUNDOWN)
    result = tracectl.json("jitstats", save(app), "--since", "+1s", "--until", "+3s")
    assert columns(result["methods"], "module") == [("First",), ("Second",), ("Late",)]


def test_a_compilation_is_timed_from_its_own_start(tracectl: Tracectl) -> None:
    app, other = Runtime(), Runtime(200)
    for index in range(100):
        app.jitting(index / 100, "Fails")
    app.jitting(10, "Outer", il_bytes=77)
    app.compile(11, "Inner", 2)
    app.jitting(14, "Fails")
    app.jitting(15, "Outer", tid=2)
    other.jitting(16, "Outer")
    app.loaded(20, "Outer")
    app.loaded(30, "Lost")
    result = tracectl.json("jitstats", save(app, other))

    assert columns(result["methods"], "name", "durationNs", "ilBytes") == [
        ("N.T.Outer(int32)", 10 * MS, 77),
        ("N.T.Inner(int32)", 2 * MS, 10),
        ("N.T.Lost(int32)", 0, 0),
    ]
    assert result["untimed"] == 1


def test_hostile_names_stay_text(tracectl: Tracectl) -> None:
    app = Runtime(name=HOSTILE + "\udcff")
    app.module(0, 1, HOSTILE)
    app.compile(1, HOSTILE + "\ud800", 1)
    app.collect(10, 1, 1)

    assert columns(tracectl.json("jitstats", save(app))["methods"], "process", "module", "name") == [
        (f"{HOSTILE}\ufffd", HOSTILE, f"N.T.{HOSTILE}\ufffd(int32)")
    ]
    for verb in ("gcstats", "jitstats"):
        text = tracectl(verb, "trace").stdout
        assert 'a"b;\\x1b[2J' in text
        assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize(("verb", "flag"), [("gcstats", "--clrevents gc"), ("jitstats", "--clrevents jit")])
def test_an_input_without_the_events_says_how_to_record_them(
    tracectl: Tracectl, verb: str, flag: str
) -> None:
    lookalike = app_trace()
    lookalike.calls(1, "main")
    for event_id in (1, 143):
        lookalike.event("Other", event_id, "", b"\x08" * 40 + bytes(20))

    for trace in (lookalike, Trace()):
        result = tracectl(verb, "-", stdin=trace.finished(), expect=1)
        assert result.stdout == ""
        assert "dotnet-trace collect" in result.stderr
        assert flag in result.stderr


def test_the_daemon_answers_from_its_store_across_chunks(new_daemon: Any) -> None:
    daemon: Daemon = new_daemon()
    daemon.terminate()
    app = Runtime()
    app.collect(9990, 1, 20)
    app.compile(9995, "A", 7)
    for start_s in (0, 10):
        trace = app_trace(start_s, start_s + 10)
        for at_ms, provider, event_id, payload, pid, tid in sorted(app.events):
            if start_s <= at_ms / 1000 < start_s + 10:
                trace.now_ms = at_ms
                trace.event(provider, event_id, "", payload, pid, tid)
        trace.save_chunk(daemon.store)
    daemon.launch()
    window = ("--since", "2026-01-01T00:00:00Z", "--until", "2026-01-01T00:00:20Z")

    assert columns(daemon.tracectl.json("gcstats", *window)["collections"], "pauseNs") == [(20 * MS,)]
    assert columns(daemon.tracectl.json("jitstats", *window)["methods"], "durationNs") == [(7 * MS,)]


def milliseconds(expected: float) -> Any:
    return pytest.approx(expected * MS, rel=0.001, abs=0.01 * MS)


@pytest.mark.samples
@pytest.mark.parametrize("name", samples.having("gc"))
def test_collections_of_a_sample_are_those_of_traceevent(tracectl: Tracectl, name: str) -> None:
    expected = samples.EXPECTED[name]["gc"]
    if expected["count"] == 0:
        assert "no .NET garbage collections" in tracectl("gcstats", samples.FOLDER / name, expect=1).stderr
        return
    result = tracectl.json("gcstats", samples.FOLDER / name)

    assert (result["count"], result["byGeneration"]) == (expected["count"], expected["by_generation"])
    assert result["totalPauseNs"] == milliseconds(expected["total_pause_ms"])
    # TraceEvent lists one process after another.
    exact = ("number", "generation", "reason", "type", "heapAfterBytes", "promotedBytes")
    found = columns(result["collections"], *exact, "pauseNs", "suspendNs", "durationNs")
    for first in expected["first"]:
        values = [first[key] for key in (*exact[:4], "heap_after_bytes", "promoted_bytes")]
        times = [milliseconds(first[f"{key}_ms"]) for key in ("pause", "suspend", "duration")]
        assert (*values, *times) in found


@pytest.mark.samples
@pytest.mark.parametrize("name", samples.having("jit"))
def test_compilations_of_a_sample_are_those_of_traceevent(tracectl: Tracectl, name: str) -> None:
    expected = samples.EXPECTED[name]["jit"]
    if expected["method_count"] == 0:
        assert "no methods that .NET compiled" in tracectl("jitstats", samples.FOLDER / name, expect=1).stderr
        return
    result = tracectl.json("jitstats", samples.FOLDER / name)

    assert columns([result], "count", "ilBytes", "nativeBytes") == columns(
        [expected], "method_count", "il_bytes", "native_bytes"
    )
    assert result["durationNs"] == milliseconds(expected["total_ms"])


def test_a_trace_of_another_hour_does_not_dilute_the_share(tracectl: Tracectl, hundred: Runtime) -> None:
    later = app_trace(3000, 3010)
    later.calls(3_000_000, "work")
    later.save(Path("later"))
    assert tracectl.json("gcstats", save(hundred), "later")["pausedShare"] == pytest.approx(0.5025)


@pytest.mark.parametrize(
    ("is_born", "exits", "life_ms"), [(True, True, 2000), (True, False, 7000), (False, True, 5000)]
)
def test_the_share_is_of_the_time_that_a_process_lived(
    tracectl: Tracectl, is_born: bool, exits: bool, life_ms: int
) -> None:
    """It starts as a shell at 3 s, and exits at 5 s."""
    trace, app = Trace(), Runtime()
    app.collect(4000, 1, 500)
    trace.now_ms = 3000
    if is_born:
        trace.event("Universal.System", 1, "ProcessCreate", bytes([PID, 2, 0]) + b"sh" + bytes(2))
    trace.now_ms = 3010
    trace.process("app")
    for at_ms, provider, event_id, payload, pid, tid in sorted(app.events):
        trace.now_ms = at_ms
        trace.event(provider, event_id, "", payload, pid, tid)
    trace.now_ms = 5000
    if exits:
        trace.event("Universal.System", 2, "ProcessExit", b"")
    Path("store").mkdir()
    trace.save_chunk(Path("store"))

    assert tracectl.json("gcstats", "store", "--comm=app")["pausedShare"] == pytest.approx(500 / life_ms)


def test_a_longer_trace_of_the_same_time_does_not_dilute_the_share(
    tracectl: Tracectl, hundred: Runtime
) -> None:
    longer = Trace(0, 50)
    longer.process("other", 200)
    longer.calls(0, "work", pid=200)
    longer.save(Path("longer"))
    assert tracectl.json("gcstats", save(hundred), "longer")["pausedShare"] == pytest.approx(0.5025)


def save_chunk(start_s: int, sampled_ms: list[int], app: Runtime | None = None, **keys: str) -> None:
    """Ten seconds of a store, with no event of the process's start or exit."""
    trace = app_trace(start_s, start_s + 10, format="2", **keys)
    ticks = [(at_ms, "Universal.Events", 1, b"\1", PID, 1) for at_ms in sampled_ms]
    for at_ms, provider, event_id, payload, pid, tid in sorted([*ticks, *(app.events if app else [])]):
        trace.now_ms = at_ms
        trace.event(provider, event_id, "" if provider == RUNTIME else "cpu", payload, pid, tid)
    Path("store").mkdir(exist_ok=True)
    trace.save_chunk(Path("store"))


def share_in_store(tracectl: Tracectl) -> list[tuple[Any, ...]]:
    return columns(tracectl.json("gcstats", "store")["byProcess"], "pausedShare", "observedNs")


def test_the_share_leaves_out_the_time_before_gc_was_recorded_and_after_the_process_was_seen(
    tracectl: Tracectl,
) -> None:
    app = Runtime()
    app.collect(13_000, 50, 500)
    save_chunk(0, [1000, 9000])
    save_chunk(10, [11_000], app, gc_events="1")
    save_chunk(20, [21_000], gc_events="1")
    save_chunk(30, [], gc_events="1")

    assert share_in_store(tracectl) == [(pytest.approx(0.05), 10_000 * MS)]


@pytest.mark.parametrize(
    ("numbers", "share", "observed_ms"), [((7, 8), 0.5, 2000), ((7,), None, 500), ((7, 9), None, 2000)]
)
def test_where_only_collections_show_a_process_the_share_is_of_their_time_or_unknown(
    tracectl: Tracectl, numbers: tuple[int, ...], share: float | None, observed_ms: int
) -> None:
    app = Runtime()
    for index, number in enumerate(numbers):
        app.collect(4000 + 1500 * index, number, 500)
    save_chunk(0, [1000, 9000], app)

    assert share_in_store(tracectl) == [(share, observed_ms * MS)]
    assert ("%" in tracectl("gcstats", "store").stdout) == (share is not None)


def test_one_burst_of_collections_in_an_idle_process_has_no_share(tracectl: Tracectl) -> None:
    app = Runtime()
    app.collect(4000, 1, 50)
    app.collect(4060, 2, 50)
    save_chunk(0, [], app, gc_events="1")

    assert share_in_store(tracectl) == [(None, 110 * MS)]
