"""A daemon that is given no scope records every process."""

import pytest

from harness.daemon import BACKENDS

pytestmark = pytest.mark.vm


@pytest.mark.parametrize("backend_name", BACKENDS)
def test_daemon_with_no_scope_records_every_process(vm, guest_daemon, backend_name):
    vm.run(
        """
        mkfifo /tmp/go
        (cat /tmp/go | phases >/tmp/phases.out; rm /tmp/go /tmp/phases.out) &
        until [[ -s /tmp/phases.out ]]; do sleep 0.1; done
    """
    )
    guest_daemon.launch(Backend=backend_name)
    vm.run("""
        echo 500 >/tmp/go
        echo 500 | shares
        echo 500 | setpriv --reuid=nobody --regid=nogroup --clear-groups syscalls
        while [[ -e /tmp/go ]]; do sleep 0.1; done
    """)

    status, profile = guest_daemon.status(), guest_daemon.export()
    assert (status["recording"], status["backend"], status["pids"]) == (True, backend_name, [])
    assert profile.inclusive_ns("phases!main", "phases!phase_a") > 0, "it was there before the daemon"
    assert profile.inclusive_ns("shares!read_request", "shares!parse_json") > 0, "it came and went"
    assert profile.inclusive_ns("syscalls!draw_random_bytes", "vmlinux!entry_SYSCALL_64_after_hwframe") > 0


@pytest.mark.parametrize("backend_name", BACKENDS)
@pytest.mark.any_kernel
def test_idle_cpus_give_no_samples(vm, guest_daemon, backend_name):
    guest_daemon.launch(Backend=backend_name)
    vm.run("echo 200 | shares; sleep 1")

    profile = guest_daemon.export()
    assert "shares" in profile.processes
    assert "vmlinux!do_idle" not in profile.frames


@pytest.mark.any_kernel
def test_bpf_is_the_back_end_by_default(guest_daemon):
    guest_daemon.launch()
    status = guest_daemon.status()
    assert (status["backend"], status["frequency"]) == ("bpf", 99)


@pytest.mark.any_kernel
def test_window_stays_right_when_the_wall_clock_is_stepped(vm, guest_daemon):
    guest_daemon.launch()
    vm.run("echo 400 | shares; date --set '+1 day'; sleep 3; echo 400 | phases")

    today, yesterday = guest_daemon.export("--last 1h"), guest_daemon.export("--since -25h --until -23h")
    assert today.processes & {"shares", "phases"} == {"phases"}
    assert yesterday.processes & {"shares", "phases"} == {"shares"}


@pytest.mark.parametrize("backend_name", BACKENDS)
@pytest.mark.any_kernel
def test_boost_of_one_process_comes_on_top_of_the_whole_host(vm, guest_daemon, backend_name):
    guest_daemon.launch(Backend=backend_name, Frequency=49)
    vm.run("""
        (tracectl start --pid "$BASHPID" --frequency 499 --duration 1h; echo 400 | shares)
        echo 400 | phases
    """)

    for name, frequency_hz in (("shares", 499), ("phases", 49)):
        report = vm.run(f"tracectl report --json --last 1h --comm {name}").json()
        assert report["totalNs"] / report["samples"] == pytest.approx(1e9 / frequency_hz, rel=0.1)
