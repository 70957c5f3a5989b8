"""Blocked time on Debian's kernels, for the whole host."""

import pytest

from harness import waiter, workloads

pytestmark = pytest.mark.vm

# The last three are for starting the converter.
_WITHOUT_SYS_ADMIN = (
    "-all,+bpf,+perfmon,+sys_ptrace,+dac_read_search,+checkpoint_restore,+syslog,+setuid,+setgid,+setpcap"
)


def test_whole_host_shows_ended_and_open_waits_but_no_idle_kernel_thread(vm, guest_daemon):
    workloads.compile_to(vm.share, "waiter", flags=waiter.NO_FRAME_POINTERS)
    vm.run(f"""
        cp "$SHARE/waiter" /opt/
        sleep 1000 | waiter deadlock >/tmp/deadlock.out 2>&1 &
        jobs -p >/tmp/deadlock.pid
        until [[ -s /tmp/deadlock.out ]]; do sleep 0.1; done

        paranoid=$(</proc/sys/kernel/perf_event_paranoid)
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        setpriv --bounding-set {_WITHOUT_SYS_ADMIN} nettraced -o Backend=bpf -o OffCpu=yes \
            >/tmp/nettraced.log 2>&1 &
        echo $! >/tmp/nettraced.pid
        until tracectl status &>/dev/null; do kill -0 $! || break; sleep 0.2; done
        echo "$paranoid" >/proc/sys/kernel/perf_event_paranoid

        echo 1000 | WAITER_REPORT=/tmp/waiter.report waiter thirds
    """)
    try:
        profile = guest_daemon.export("--last 1h --time blocked")
    finally:
        vm.run("kill $(</tmp/deadlock.pid)")

    expected = waiter.measured(vm.run("cat /tmp/waiter.report && rm /tmp/waiter.report").stdout)
    run_ns = expected["compute"] + expected["take_nap"] + expected["take_lock"]
    for function in ("take_nap", "take_lock"):
        found = profile.inclusive_ns("waiter!main", "waiter!run_thirds", f"waiter!{function}")
        assert found == pytest.approx(expected[function], rel=0.1)
    assert profile.inclusive_ns("waiter!lock_forwards", "waiter!take_lock") > run_ns
    assert "vmlinux!hrtimer_nanosleep" in waiter.under(profile, "waiter!take_nap").frames
    # It sleeps until a kernel thread is wanted.
    assert waiter.under(profile, "kthreadd").total_ns < run_ns / 10
