"""A boost and the CPU budget change the sampling rate, and times stay true through both."""

import os

import pytest

from harness.cgroups import Cgroups
from harness.commands import now, wait_until

pytestmark = pytest.mark.capture

BASE_HZ, BOOST_HZ = 499, 1999


@pytest.fixture
def own_cgroup(cleanup):
    """`own_cgroup(workload)` moves it into a new group, and gives its path."""
    cgroups = cleanup.enter_context(Cgroups())

    def move(workload):
        path = cgroups.make(str(workload.pid))
        cgroups.move(workload.pid, path)
        return path

    return move


def assert_sampled_at(daemon, workload, frequency_hz):
    since, ticked_ns = now(), workload.work(500)
    report = daemon.tracectl.json("report", "--since", since, "--pid", workload.pid)
    assert report["totalNs"] == pytest.approx(ticked_ns, rel=0.12)
    assert report["samples"] == pytest.approx(ticked_ns * frequency_hz / 1e9, rel=0.12)


def await_end_of_boost(daemon):
    wait_until(lambda: daemon.status()["boost"] is None, "the boost to end")


def test_boost_speeds_up_its_scope_alone(daemon, launch):
    steady, boosted = launch("shares"), launch("shares")
    daemon.record(steady.pid, boosted.pid, frequency_hz=BASE_HZ)
    state = daemon.tracectl.json("start", "--pid", boosted.pid, "--frequency", BOOST_HZ, "--duration", "1h")

    assert (state["frequency"], state["boost"]["frequency"]) == (BASE_HZ, BOOST_HZ)
    assert state["boost"]["pids"] == [boosted.pid]
    assert_sampled_at(daemon, steady, BASE_HZ)
    assert_sampled_at(daemon, boosted, BOOST_HZ)
    assert (
        f"pid {boosted.pid} and descendants at {BOOST_HZ} Hz, as a boost until"
        in daemon.tracectl("status").stdout
    )


def test_boost_of_a_cgroup_takes_what_was_not_being_recorded(daemon, launch, own_cgroup):
    steady, boosted = launch("shares"), launch("shares")
    path = own_cgroup(boosted)
    daemon.record(steady.pid, frequency_hz=BASE_HZ)
    daemon.tracectl("start", "--cgroup", path, "--frequency", BOOST_HZ, "--duration", "1h")

    assert_sampled_at(daemon, steady, BASE_HZ)
    assert_sampled_at(daemon, boosted, BOOST_HZ)


def test_boost_reverts_to_the_old_rate_and_scope(daemon, launch):
    steady, boosted = launch("shares"), launch("shares")
    daemon.record(steady.pid, frequency_hz=BASE_HZ)
    daemon.tracectl("start", "--pid", boosted.pid, "--frequency", BOOST_HZ, "--duration", "300ms")
    await_end_of_boost(daemon)

    since = now()
    boosted.work(100)
    assert_sampled_at(daemon, steady, BASE_HZ)
    assert [process["pid"] for process in daemon.tracectl.json("report", "--since", since)["processes"]] == [
        steady.pid
    ]


def test_boost_with_no_scope_is_for_all_that_is_recorded(new_daemon, launch):
    daemon, workload = new_daemon(), launch("shares")
    daemon.record(workload.pid, frequency_hz=BASE_HZ)
    assert daemon.tracectl.json("start", "--frequency", BOOST_HZ, "--duration", "1h")["frequency"] == BOOST_HZ
    assert_sampled_at(daemon, workload, BOOST_HZ)

    state = daemon.tracectl.json("start")
    assert (state["frequency"], state["boost"], state["pids"]) == (BASE_HZ, None, [workload.pid])


def test_boost_of_an_idle_daemon_ends_in_a_stop_and_outlasts_no_restart(new_daemon, launch):
    daemon, workload = new_daemon(), launch("shares")
    daemon.tracectl("start", "--pid", workload.pid, "--duration", "300ms")
    await_end_of_boost(daemon)
    assert daemon.status()["recording"] is False

    daemon.tracectl("start", "--pid", workload.pid, "--duration", "1h")
    daemon.terminate()
    daemon.launch()
    assert daemon.status()["recording"] is False


@pytest.mark.parametrize(
    "flags", [("--duration", "soon"), ("--duration", "0"), ("--duration", "1h", "--reset")]
)
def test_bad_duration_is_a_usage_error(new_daemon, launch, flags):
    result = new_daemon().tracectl("start", "--pid", launch("shares").pid, *flags, expect=2)
    assert "--duration" in result.stderr


def test_max_cpu_lowers_the_rate_with_true_weights_and_raises_it_again(
    new_daemon, backend, launch, own_cgroup
):
    daemon, workload = new_daemon(Backend=backend, MaxCPU=f"{0.5 / os.cpu_count()}%"), launch("shares")
    # The rate stays low only while the workload gets a good part of a CPU.
    os.setpriority(os.PRIO_PROCESS, workload.pid, -5)
    daemon.tracectl("start", "--frequency", 9999, "--cgroup", own_cgroup(workload))

    since, ticked_ns = now(), 0
    while "slowed to keep within MaxCPU" not in daemon.log:
        ticked_ns += workload.work(200)
        assert ticked_ns < 30e9
    slowed_since, slowed_ns = now(), workload.work(1500)
    status = daemon.status()
    slowed = daemon.tracectl.json("report", "--since", slowed_since)

    assert status["frequency"] == round(9999 / status["slowdown"]) <= 5000
    assert slowed["samples"] < slowed_ns * 5200 / 1e9
    assert slowed["totalNs"] == pytest.approx(slowed_ns, rel=0.15)
    assert daemon.tracectl.json("report", "--since", since)["totalNs"] == pytest.approx(
        ticked_ns + slowed_ns, rel=0.1
    )
    wait_until(lambda: daemon.log.count("at 9999 Hz") == 2, "the rate to rise again")


def test_own_cost_never_goes_back_when_the_recording_changes(new_daemon, launch):
    daemon, workload = new_daemon(Backend="bpf"), launch("shares")
    daemon.record(workload.pid)
    workload.work(200)
    before_ns = daemon.status()["bpfNs"]

    assert daemon.tracectl.json("start", "--frequency", BASE_HZ)["bpfNs"] >= before_ns > 0
    assert daemon.tracectl.json("stop")["bpfNs"] >= before_ns
