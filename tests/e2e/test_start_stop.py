"""`start` and `stop` change what is recorded, and no more than they name.

Each daemon here has a configured scope, so that no fault can widen it to the whole host.
"""

import pytest

from harness.commands import now


@pytest.fixture
def first(launch):
    return launch("shares")


@pytest.fixture
def second(launch):
    return launch("phases")


@pytest.fixture
def daemon(new_daemon, backend, first):
    """Starts by itself, on the first workload."""
    return new_daemon(Backend=backend, Autostart="yes", Pids=first.pid, Frequency=499)


def recorded_now(daemon, *workloads):
    for workload in workloads:
        workload.await_sleep()
    since = now()
    for workload in workloads:
        workload.work(150)
    return daemon.tracectl.folded("export", "--since", since).processes


def test_daemon_starts_with_its_configured_scope_and_frequency(daemon, backend, first, second):
    status = daemon.status()
    assert (status["recording"], status["backend"]) == (True, backend)
    assert (status["frequency"], status["pids"]) == (499, [first.pid])
    assert recorded_now(daemon, first, second) == {"shares"}


def test_new_frequency_keeps_the_scope_and_the_weights_stay_true(daemon, first):
    slow_ns = first.work(600, 499)
    assert "1999" in daemon.tracectl("start", "--frequency", 1999).stdout
    fast_ns = first.work(600, 1999)

    status, report = daemon.status(), daemon.tracectl.json("report")
    assert (status["frequency"], status["pids"]) == (1999, [first.pid])
    assert report["totalNs"] == pytest.approx(slow_ns + fast_ns, rel=0.1)
    assert report["samples"] == pytest.approx((slow_ns * 499 + fast_ns * 1999) / 1e9, rel=0.1)


def test_wider_scope_needs_no_replace(daemon, first, second):
    daemon.tracectl("start", "--pid", first.pid, "--pid", second.pid)
    assert recorded_now(daemon, first, second) == {"shares", "phases"}


def test_scope_that_would_end_another_recording_is_refused(daemon, first, second):
    assert "--replace" in daemon.tracectl("start", "--pid", second.pid, expect=1).stderr
    assert recorded_now(daemon, first, second) == {"shares"}


def test_replace_moves_the_scope_and_keeps_the_frequency(daemon, first, second):
    daemon.tracectl("start", "--pid", second.pid, "--replace")
    assert daemon.status()["frequency"] == 499
    assert recorded_now(daemon, first, second) == {"phases"}


def test_reset_returns_to_the_config(daemon, first, second):
    daemon.tracectl("start", "--pid", second.pid, "--frequency", 199, "--replace")
    daemon.tracectl("start", "--reset", "--replace")
    assert daemon.status()["frequency"] == 499
    assert recorded_now(daemon, first, second) == {"shares"}


def test_status_says_where_each_setting_came_from(daemon):
    def sources():
        return {setting["name"]: setting["source"] for setting in daemon.status()["settings"]}

    assert sources()["Frequency"] == "option"
    daemon.tracectl("start", "--frequency", 199)
    assert (sources()["Frequency"], sources()["ChunkSec"]) == ("start", "option")


def test_failed_start_leaves_the_recording_as_it_was(daemon, first, second):
    second.finish()
    refusal = daemon.tracectl("start", "--pid", second.pid, "--replace", expect=1)
    assert str(second.pid) in refusal.stderr
    assert recorded_now(daemon, first) == {"shares"}


def test_stop_closes_the_chunk_and_ends_sampling_while_exports_go_on(daemon, first):
    ticked_ns = first.work(500)
    daemon.tracectl("stop")
    first.work(500)

    assert daemon.status()["recording"] is False
    assert not list(daemon.store.glob("*.open"))
    total_ns = daemon.tracectl.folded("export").total_ns
    assert total_ns == pytest.approx(ticked_ns, rel=0.05, abs=first.sampling_error_ns(499)), daemon.status()


def test_start_after_stop_records_again(daemon, first):
    daemon.tracectl("stop")
    daemon.tracectl("start", "--pid", first.pid)
    assert recorded_now(daemon, first) == {"shares"}


def test_frequency_lasts_across_a_restart(daemon, first):
    daemon.tracectl("start", "--frequency", 199)
    daemon.terminate()
    daemon.launch()

    status = daemon.status()
    assert (status["recording"], status["frequency"], status["pids"]) == (True, 199, [first.pid])


def test_stop_lasts_across_a_restart(daemon):
    daemon.tracectl("stop")
    daemon.terminate()
    daemon.launch()
    assert not daemon.status()["recording"]


def test_settings_of_a_start_with_a_pid_scope_end_with_it(daemon, first, second):
    daemon.tracectl("start", "--pid", second.pid, "--frequency", 999, "--replace")
    daemon.terminate()
    daemon.launch()

    status = daemon.status()
    assert (status["recording"], status["frequency"], status["pids"]) == (True, 499, [first.pid])


def test_status_says_when_the_whole_pid_scope_has_exited(daemon, first):
    assert daemon.status()["note"] is None
    first.finish()
    assert "has exited" in daemon.status()["note"]
