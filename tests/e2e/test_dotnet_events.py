"""start --dotnet records what a real .NET program does. tests/vm has the same through user_events."""

import json
import os
import signal
from datetime import datetime
from pathlib import Path

import pytest

from harness import dotnet, dotnet_events, processes
from harness.commands import now, run, wait_until
from harness.daemon import Daemon
from harness.dotnet import Spinner
from harness.dotnet_events import CHOICE, COLLECTIONS, EXCEPTIONS, TASKS, listed, own_frames
from harness.jit_files import RUNTIME
from harness.pauses import stopped

MS = 10**6
STORMS = 100


class Troubles(Spinner):
    def __init__(self, folder, *wrapper):
        self._account = folder / "account.json"
        super().__init__(*wrapper, "dotnet", dotnet.build("Troubles") / "Troubles.dll", self._account)

    @property
    def account(self):
        return json.loads(self._account.read_text())

    def await_session(self):
        wait_until(lambda: self.ask(0, "emit") or self.account["isHeard"], "the daemon's session")


def asker(daemon):
    return lambda *arguments: daemon.tracectl(*arguments).stdout


def start(daemon, pid, choice=CHOICE):
    daemon.tracectl("start", f"--pid={pid}", f"--dotnet={choice}")


def unix_ns(event):
    seconds, fraction = event["time"].removesuffix("Z").split(".")
    return int(datetime.fromisoformat(f"{seconds}Z").timestamp()) * 10**9 + int(fraction)


def store_an_event(daemon, app):
    app.ask(1, "throw")
    wait_until(lambda: daemon.tracectl("events", "--last=1h", expect=None).returncode == 0, "the event")


def thrown_numbers(daemon):
    return [int(e["fields"]["ExceptionMessage"].split()[1]) for e in listed(asker(daemon), "Exception/Start")]


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(ChunkSec=60)


@pytest.fixture
def app(tmp_path, cleanup):
    return cleanup.enter_context(Troubles(tmp_path))


@pytest.fixture(scope="module")
def recorded(new_folder):
    """A daemon that has recorded all of TASKS from a program that was running and idle, and that program."""
    with Troubles(new_folder()) as app, Daemon(new_folder(), ChunkSec=60) as daemon:
        start(daemon, app.pid)
        app.await_session()
        for task, count in TASKS.items():
            app.ask(count, task)
        daemon.tracectl("stop")
        yield daemon, app


def test_each_exception_is_there_with_its_thread_and_stack(recorded):
    dotnet_events.check_exceptions(asker(recorded[0]), recorded[1].pid)


def test_each_fight_over_a_lock_is_there_with_the_waiters_stack(recorded):
    dotnet_events.check_contention(asker(recorded[0]), recorded[1].account)


def test_events_are_summed_by_the_programs_function(recorded):
    dotnet_events.check_sums(asker(recorded[0]))


def test_the_time_before_exceptions_were_asked_for_is_told_of(daemon, app):
    def warnings(*window):
        return " ".join(daemon.tracectl.json("report", "--event=exceptions", *window)["warnings"])

    start(daemon, app.pid, "gc,Troubles-Shop:")
    app.await_session()
    start(daemon, app.pid)
    since = f"--since={now()}"
    app.await_session()
    app.ask(1, "throw")
    daemon.tracectl("stop")
    assert "holds no exceptions for" in warnings("--last=1h")
    assert "holds no exceptions for" not in warnings(since)


def test_exception_counts_are_the_programs_and_traceevents(daemon, tracectl, tmp_path):
    """The runtime writes a trace of its own meanwhile."""
    own, export = tmp_path / "own.nettrace", tmp_path / "export.nettrace"
    tracing = [
        "DOTNET_EnableEventPipe=1",
        f"DOTNET_EventPipeOutputPath={own}",
        f"DOTNET_EventPipeConfig={RUNTIME}:8000:4",
    ]
    with Troubles(tmp_path, "env", *tracing) as app:
        start(daemon, app.pid)
        app.await_session()
        app.ask(STORMS, "storm")
        daemon.tracectl("stop")
        thrown = app.account["thrownByType"]
        app.finish()
    daemon.tracectl("export", "--last=1h", "-o", export)

    assert sorted(thrown.values()) == [STORMS, 2 * STORMS, 3 * STORMS, 8 * STORMS]
    assert dotnet_events.exceptions_by_type(asker(daemon), "--last=1h") == thrown
    for trace in (own, export):
        assert dotnet_events.exceptions_by_type(lambda *words: tracectl(*words).stdout, str(trace)) == thrown
        assert dotnet_events.exceptions_by_traceevent(trace) == thrown
        sites = dotnet_events.own_sites(tracectl.json("report", trace, "--event=exceptions"))
        assert set(sites) == {("Fail", kind) for kind in thrown}


def test_gcstats_counts_the_programs_collections(recorded):
    dotnet_events.check_collections(asker(recorded[0]), recorded[1].account)


def test_jitstats_names_methods_and_their_modules(recorded):
    dotnet_events.check_compilations(asker(recorded[0]))


def test_a_provider_gives_the_events_of_its_keywords_and_level(recorded):
    dotnet_events.check_own_events(asker(recorded[0]))


def test_stop_ends_the_sessions(recorded):
    wait_until(lambda: dotnet.session_count(recorded[1].pid) == 0, "the sessions to end")


def test_gcstats_names_the_choice_that_gives_bytes_allocated(recorded):
    daemon, _ = recorded
    assert "--dotnet Microsoft-Windows-DotNETRuntime:0x1:5" in daemon.tracectl("gcstats", "--last=1h").stdout


def test_gcstats_observes_a_process_beyond_its_collections(recorded):
    result = recorded[0].tracectl.json("gcstats", "--last=1h")
    (process,) = result["byProcess"]
    last_throw_ns = unix_ns(listed(asker(recorded[0]), "Exception/Start")[-1])
    first_throw_ns = unix_ns(listed(asker(recorded[0]), "Exception/Start")[0])
    starts_ns = [unix_ns(event) for event in listed(asker(recorded[0]), "GC/Start")]

    assert process["observedNs"] >= max(last_throw_ns, *starts_ns) - min(first_throw_ns, *starts_ns)


def test_timeline_marks_the_pauses_alike_from_chunks_and_from_summaries(recorded):
    ask = recorded[0].tracectl.json
    pauses = ask("gcstats", "--last=1h")["pauses"]
    fine, coarse = (
        [mark for mark in ask("timeline", "--step", step)["marks"] if mark["kind"] == "collection"]
        for step in ("1s", "10s")
    )

    assert sum(mark["count"] for mark in fine) == sum(mark["count"] for mark in coarse) == pauses
    assert len(coarse) < len(fine)
    assert (coarse[0]["since"], coarse[-1]["until"]) == (fine[0]["since"], fine[-1]["until"])


def test_gcstats_takes_a_window(recorded):
    daemon = recorded[0]
    starts = listed(asker(daemon), "GC/Start")
    window = daemon.tracectl.json("gcstats", "--since", starts[2]["time"], "--until", starts[5]["time"])

    assert [row["number"] for row in window["collections"]] == [e["fields"]["Count"] for e in starts[2:5]]


def test_chromium_has_the_events_and_pauses_on_their_threads_track(recorded, tmp_path):
    daemon, app = recorded
    trace = tmp_path / "app.chromium.json"
    daemon.tracectl("export", "--last=1h", "-o", trace)
    events = json.loads(trace.read_text())["traceEvents"]
    on_main = [event for event in events if (event["pid"], event["tid"]) == (app.pid, app.pid)]
    pauses = [event["args"] for event in on_main if (event["ph"], event["name"]) == ("B", "GC pause")]
    thrown = [event["args"] for event in on_main if event["name"] == "Exception/Start"]

    assert [pause["generation"] for pause in pauses] == [turn % 3 for turn in range(COLLECTIONS)]
    assert [own_frames(event) for event in thrown] == EXCEPTIONS * [["Reject", "Throw", "Main"]]
    assert "Contention/Start" in {e["name"] for e in events if e["tid"] == app.account["waiterTid"]}


def test_a_nettrace_export_keeps_the_events_for_traceevent(recorded, tracectl, tmp_path):
    daemon, app = recorded
    trace = tmp_path / "app.nettrace"
    daemon.tracectl("export", "--last=1h", "-o", trace)
    dotnet_events.check_with_traceevent(trace, app.pid, app.account)
    dotnet_events.check_exceptions(lambda verb, _, *rest: tracectl(verb, trace, *rest).stdout, app.pid)


def test_events_have_their_true_times_across_flushes_and_changes_of_settings(daemon, app):
    start(daemon, app.pid, "exceptions,Troubles-Shop:0x1:4")
    app.await_session()
    app.begin_task(400, "trickle")
    for frequency in (100, 200, 300):
        daemon.status()
        daemon.tracectl("start", "--frequency", frequency)
    app.wait()
    daemon.tracectl("stop")

    assert thrown_numbers(daemon) == list(range(400))
    times = [unix_ns(event) for event in listed(asker(daemon), "Exception/Start")]
    before = app.account["thrownAtNs"]
    assert all(
        low - MS < time < high + MS for low, time, high in zip(before, times, before[1:], strict=False)
    )


def test_an_export_waits_for_the_latest_events(daemon, app):
    start(daemon, app.pid, "exceptions,Troubles-Shop:0x1:4")
    app.await_session()

    def is_whole_at_once():
        app.ask(1, "throw")
        lines = daemon.tracectl("events", "--name=Exception/Start", expect=None).stdout
        return f'"order {len(app.account["thrownAtNs"]) - 1}"' in lines

    assert sum(is_whole_at_once() for _ in range(4)) >= 3


def test_a_program_that_starts_later_in_namespaces_has_the_hosts_ids_and_times(daemon, tmp_path):
    # The shell says nothing itself: it is in scope before the program starts.
    launcher = [
        "sh",
        "-c",
        'echo ready; read go; exec "$@"',
        "sh",
        "unshare",
        "--pid",
        "--fork",
        "--mount-proc",
    ]
    with Troubles(tmp_path, *launcher, "--time", "--monotonic=86400") as app:
        start(daemon, app.pid)
        app.ask(0, "go")
        app.await_session()
        pid = int(Path(f"/proc/{app.pid}/task/{app.pid}/children").read_text())
        for task, count in TASKS.items():
            app.ask(count, task)
        daemon.tracectl("stop")

    dotnet_events.check_exceptions(asker(daemon), pid)
    times = [unix_ns(event) for event in listed(asker(daemon), "Exception/Start")]
    before = app.account["thrownAtNs"]
    assert all(
        low - MS < time < high + MS for low, time, high in zip(before, times, before[1:], strict=False)
    )
    waiters = {
        e["tid"] for e in listed(asker(daemon), "Contention/Start") if own_frames(e) == ["WaitForGate"]
    }
    # A thread that ended before its id could be looked up has tid 0.
    assert app.account["waiterTid"] < min(waiters - {pid, 0})


def test_event_of_a_thread_that_was_never_seen_is_put_on_no_other(daemon, tmp_path):
    with Troubles(tmp_path, "unshare", "--pid", "--fork", "--mount-proc") as app:
        start(daemon, app.pid)
        app.await_session()
        with stopped(daemon.pid):
            app.ask(2, "fight")
        daemon.tracectl("stop")

    fights = listed(asker(daemon), "Contention/Start")
    assert [event["tid"] for event in fights if len(event["stack"]) > 0] == [0, 0]


def test_event_that_misses_its_window_is_counted_and_gets_no_other_time(daemon, app):
    start(daemon, app.pid, "exceptions,Troubles-Shop:0x1:4")
    app.await_session()
    count = 0

    def dropped():
        return {row["reason"]: row["otherRecords"] for row in daemon.status()["losses"]}["runtime-dropped"]

    # The runtime sends every 100 ms, so the stop nearly always comes first.
    while count < 5 and dropped() == 0:
        app.ask(1, "throw")
        count += 1
        with stopped(app.pid):
            daemon.status()
        run("sleep", 0.3)
    daemon.tracectl("stop")

    assert dropped() > 0
    kept = daemon.tracectl("events", "--last=1h", expect=None).stdout.count("Exception/Start")
    assert kept + dropped() == count


def test_what_the_runtime_drops_or_the_gate_refuses_is_counted(daemon, app):
    count = 150_000
    start(daemon, app.pid, "Troubles-Shop:0x1:4")
    app.await_session()
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        app.ask(count, "emit")
    finally:
        os.kill(daemon.pid, signal.SIGCONT)
    daemon.tracectl("stop")

    losses = {row["reason"]: row["otherRecords"] for row in daemon.status()["losses"]}
    kept = daemon.tracectl("events", "--last=1h", "--name=Order").stdout.count("\n")
    assert kept < count
    assert kept + losses["runtime-dropped"] + losses.get("flood", 0) == count


def test_a_stopped_program_holds_up_nothing_and_is_recorded_when_it_goes_on(daemon, app):
    os.kill(app.pid, signal.SIGSTOP)
    try:
        wait_until(lambda: processes.status(app.pid)["State"].startswith("T"), "the program to stop")
        start(daemon, app.pid)
        wait_until(lambda: "has not answered" in daemon.tracectl("status").stdout, "a note")
    finally:
        os.kill(app.pid, signal.SIGCONT)
    app.await_session()
    app.ask(3, "throw")
    daemon.tracectl("stop")
    assert thrown_numbers(daemon) == [0, 1, 2]


def test_a_program_outlives_a_killed_daemon_and_ends_its_session(daemon, app):
    start(daemon, app.pid)
    app.await_session()
    daemon.kill()
    wait_until(lambda: app.ask(5, "emit") or not app.account["isHeard"], "the session to end")


def test_the_command_line_is_not_stored_whatever_the_providers(daemon, app):
    since = now()
    providers = "Microsoft-DotNETCore-EventPipe:,Microsoft-Windows-DotNETRuntime:0x8000:4"
    start(daemon, app.pid, f"{providers},Troubles-Shop:0x1:4")
    app.await_session()
    app.ask(1, "throw")
    daemon.tracectl("stop")

    assert "order 0" in daemon.tracectl("events", "--since", since).stdout
    stored = run("zstd", "-dc", *daemon.closed_chunks()).stdout_bytes
    assert "account.json".encode("utf-16le") not in stored


@pytest.mark.parametrize("word", ["gcc", "App:xyz:4", "App:1:6", ":1:4", "App:1:4:key=value", "*:1:4"])
def test_a_wrong_choice_is_refused_with_the_right_ones(daemon, word):
    result = daemon.tracectl("start", f"--pid={os.getpid()}", f"--dotnet={word}", expect=2)
    assert "gc, jit, exceptions, contention, or Provider:keywords:level" in result.stderr


def gaps(daemon):
    counts = {row["reason"]: row["otherRecords"] for row in daemon.status()["losses"]}
    return counts["not-enabled"], counts["stream-cut"]


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_last_events_of_a_killed_app_count_as_a_gap(daemon, tmp_path, cleanup, is_killed):
    app = cleanup.enter_context(Troubles(tmp_path, "sh", "-c", '"$@"; true', "sh"))
    app.ask(0, "emit")
    start(daemon, app.pid)
    app.await_session()
    store_an_event(daemon, app)
    if is_killed:
        os.kill(*processes.children(app.pid), signal.SIGKILL)
        wait_until(lambda: gaps(daemon) == (0, 1), "the gap", 30)
    else:
        app.finish()
    daemon.tracectl("stop")

    assert gaps(daemon) == (0, is_killed)
    assert ("stream-cut" in daemon.tracectl("events", "--last=1h").stderr) == is_killed


def test_the_time_before_a_new_app_is_joined_counts_as_a_gap_in_events_alone(daemon, tmp_path, cleanup):
    app = cleanup.enter_context(Troubles(tmp_path, "sh", "-c", 'echo ready; read go; "$@"; true', "sh"))
    start(daemon, app.pid)
    app.ask(0, "emit")
    app.await_session()
    store_an_event(daemon, app)

    assert gaps(daemon) == (1, 0)
    assert "not-enabled" in daemon.tracectl("events", "--last=1h").stderr
    assert "not-enabled" not in daemon.tracectl("report", "--last=1h").stderr
