"""What a host goes through in months: a process stuck on a dead server, a suspend, a reboot."""

import shutil

import pytest

from harness import needs, workloads
from harness.kernels import DEBIAN_KERNELS

pytestmark = pytest.mark.vm


@pytest.mark.any_kernel
def test_process_that_keeps_its_mappings_locked_holds_nothing_up_and_is_named_afterwards(
    vm, guest_daemon, request, cleanup
):
    needs.program("bindfs")
    module = DEBIAN_KERNELS[request.node.callspec.params["vm"]].spare_module("fuse")
    if module.exists():
        shutil.copy(module, vm.share)
    workloads.compile_to(vm.share, "lock_holder", sanitize=False)
    vm.run("""
        cp "$SHARE/lock_holder" /opt/
        [[ -e /dev/fuse ]] || busybox insmod "$SHARE/fuse.ko"
        mkdir -p /tmp/hung/{source,mount} && cd /tmp/hung
        echo content >source/file
        bindfs -f source mount &>/dev/null &
        echo $! >server
        until [[ -e mount/file ]]; do sleep 0.1; done
        mkfifo requests work
        shares <>work >worked 2>&1 &
        echo $! >shares
        lock_holder mount/file <>requests >answers 2>&1 &
        echo $! >holder
        until [[ -s answers ]]; do sleep 0.1; done
        kill -STOP "$(<server)"
        echo 0 >requests
        until [[ $(grep -l '^State:.D' /proc/$!/task/*/status | wc -l) == 2 ]]; do sleep 0.1; done
    """)
    cleanup.callback(vm.run, "cd /tmp/hung; kill -KILL $(cat server holder shares); umount --lazy mount")

    # Listing the threads that wait reads their stacks, which takes that lock too.
    guest_daemon.launch(OffCpu="yes", Pids="$(</tmp/hung/holder),$(</tmp/hung/shares)")
    vm.run("cd /tmp/hung; echo 300 >work; until [[ $(wc -l <worked) == 2 ]]; do sleep 0.1; done")
    assert "shares!parse_json" in guest_daemon.export().frames
    assert "does not answer" in guest_daemon.status()["note"]

    vm.run("""
        cd /tmp/hung
        kill -CONT "$(<server)"
        echo 500 >requests
        until [[ $(wc -l <answers) == 3 ]]; do sleep 0.1; done
    """)
    assert "lock_holder!work_unlocked" in guest_daemon.export().frames


@pytest.mark.any_kernel
def test_samples_from_just_before_and_just_after_a_suspend_keep_their_times(vm, guest_daemon, cleanup):
    """The guest's folders would not outlast a real suspend. This does what a resume does to the clocks that
    the daemon goes by: the wall clock leaps, and the monotonic one does not."""
    guest_daemon.launch()
    vm.run("echo 300 | shares; echo 300 | phases; tracectl report")
    cleanup.callback(vm.run, "date --set '-8 hours'")
    since = vm.run("""
        date +@%s.%N
        echo 300 | shares >/dev/null
        date --set '+8 hours' >/dev/null
        echo 300 | phases >/dev/null
    """).stdout.strip()

    before, after = guest_daemon.export(f"--since {since} --until -7h"), guest_daemon.export("--last 7h")
    assert before.processes & {"shares", "phases"} == {"shares"}
    assert after.processes & {"shares", "phases"} == {"phases"}


@pytest.mark.any_kernel
def test_windows_stay_right_in_a_store_that_spans_two_boots(vm, guest_daemon, new_daemon, launch, cleanup):
    """The earlier boot is this machine's, whose monotonic clock is far ahead of the guest's."""
    earlier, workload = new_daemon(), launch("shares")
    earlier.record(workload.pid)
    workload.work(300)
    expected = earlier.tracectl.folded("export")
    earlier.terminate()
    shutil.copytree(earlier.store, vm.share / "earlier", ignore=shutil.ignore_patterns("*.conf"))
    cleanup.callback(shutil.rmtree, vm.share / "earlier")

    # The guest's clock may be a little behind, and an earlier test may have set it forward.
    vm.run("cp -r \"$SHARE/earlier\" /var/lib/nettraced; date --set '+2 hours'")
    cleanup.callback(vm.run, "date --set '-2 hours'")
    guest_daemon.launch()
    vm.run("echo 300 | phases")

    before, after = guest_daemon.export("--since -30d --until -1h"), guest_daemon.export("--last 1h")
    assert before.stacks == expected.stacks
    assert after.processes & {"shares", "phases"} == {"phases"}
