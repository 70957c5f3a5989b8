"""Code that comes and goes in the kernel has the names that held at the sample's time."""

import re
import shutil

import pytest

from harness import workloads
from harness.kernels import DEBIAN_KERNELS

pytestmark = pytest.mark.vm


def frames_of(profile, process, module):
    stacks = [stack for stack in profile.stacks if stack[0] == process]
    return {frame for stack in stacks for frame in stack if frame.startswith(f"{module}!")}


def test_bpf_programs_that_share_an_address_have_their_own_names(vm, guest_daemon):
    workloads.compile_to(vm.share, "bpf_spinner", sanitize=False)
    vm.run("""
        cd /tmp
        for name in early second third; do cp "$SHARE/bpf_spinner" $name; done
        mkfifo early.in
        (cat early.in | ./early early >early.out; rm early.in) &
        until [[ -s early.out ]]; do sleep 0.1; done
    """)
    guest_daemon.launch(Backend="perf")
    addresses = vm.run("""
        cd /tmp
        echo 500 >early.in
        while [[ -e early.in ]]; do sleep 0.1; done
        for name in second third; do
            sleep 1
            (echo 500; until grep "bpf_prog_.*_$name" /proc/kallsyms >&3; do :; done) \\
                3>&1 > >(./$name $name >/dev/null)
            while pidof $name >/dev/null; do sleep 0.1; done
        done
    """).stdout
    second, third = (int(line.split()[0], 16) for line in addresses.splitlines())
    assert abs(second - third) < 256, "the programs, of 1.6 KB each, overlap"

    profile = guest_daemon.export()
    for name in ("early", "second", "third"):
        (frame,) = frames_of(profile, name, "bpf")
        assert re.fullmatch(rf"bpf!bpf_prog_[0-9a-f]{{16}}_{name}", frame)


def test_modules_are_named_whenever_they_were_loaded(vm, guest_daemon, request):
    for name in ("brd", "loop"):
        shutil.copy(DEBIAN_KERNELS[request.node.callspec.params["vm"]].spare_module(name), vm.share)
    guest_daemon.launch(Frequency=199)
    vm.run("for name in on_9p on_brd on_loop; do cp /usr/bin/dd /tmp/$name; done")

    def work_until_named(frame, process, operands):
        # The daemon notices a module at its next tick, and a fast guest can be done by then.
        for _ in range(10):
            vm.run(f"/tmp/{process} {operands}")
            if frame in frames_of(guest_daemon.export(), process, frame.split("!")[0]):
                return
        pytest.fail(f"{process} was never seen in {frame}")

    work_until_named("9pnet!p9_client_rpc", "on_9p", 'if=/dev/zero of="$SHARE/zeros" bs=512 count=2000')
    vm.run('busybox insmod "$SHARE/brd.ko" rd_nr=1 rd_size=1048576')
    work_until_named("brd!brd_submit_bio", "on_brd", "if=/dev/ram0 of=/dev/null bs=1M count=500 iflag=direct")
    vm.run("""
        busybox rmmod brd
        busybox insmod "$SHARE/loop.ko"
        truncate -s 1G /tmp/disk
        busybox losetup /dev/loop0 /tmp/disk
    """)
    work_until_named("loop!loop_queue_rq", "on_loop", "if=/dev/loop0 of=/dev/null count=5000 iflag=direct")

    profile = guest_daemon.export()
    assert "brd!brd_submit_bio" in frames_of(profile, "on_brd", "brd")
    assert not frames_of(profile, "on_brd", "loop")
    assert not frames_of(profile, "on_loop", "brd")


def test_vdso_is_named_where_its_exports_only_jump(vm, guest_daemon):
    workloads.compile_to(vm.share, "clock_reads", sanitize=False)
    guest_daemon.launch()
    vm.run('cp "$SHARE/clock_reads" /tmp; echo 1000 | /tmp/clock_reads')
    profile = guest_daemon.export()
    assert profile.inclusive_ns("[vdso]!clock_gettime") > 10 * profile.exclusive_ns("[vdso]!?")
