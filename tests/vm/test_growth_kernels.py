"""`--memory growth` on Debian's kernels, which count resident pages in different ways, with huge pages."""

import pytest

from harness import toucher, waiter
from harness.toucher import ASKED_MIB, GROWS_IN

pytestmark = pytest.mark.vm

_HUGE_PAGES = "/sys/kernel/mm/transparent_hugepage"


def test_bytes_are_those_that_became_resident(vm, guest_daemon):
    toucher.compile_to(vm.share)
    is_old = vm.run("uname -r").stdout.startswith("6.1.")
    # Linux 6.1 does not tell of shared memory, and has only one size of huge page.
    runs = {way: way for way in GROWS_IN if not (is_old and way == "shared_pages")}
    guest_daemon.launch(Backend="bpf")
    vm.run(f"""
        cp "$SHARE/toucher" /opt/
        touch_in() {{
            mkdir /sys/fs/cgroup/$1
            ln -sf toucher /opt/$1
            echo {ASKED_MIB} | sh -c "echo 0 >/sys/fs/cgroup/$1/cgroup.procs && exec $1 $2" >/dev/null
            rmdir /sys/fs/cgroup/$1
        }}
        for way in {" ".join(runs)}; do touch_in $way $way; done
        grep -q '^thp_fault_alloc [1-9]' /proc/vmstat
        if [[ -d {_HUGE_PAGES}/hugepages-64kB ]]; then
            echo never >{_HUGE_PAGES}/hugepages-2048kB/enabled
            echo madvise >{_HUGE_PAGES}/hugepages-64kB/enabled
            touch_in middle_pages huge_pages
            echo never >{_HUGE_PAGES}/hugepages-64kB/enabled
            echo inherit >{_HUGE_PAGES}/hugepages-2048kB/enabled
            (($(<{_HUGE_PAGES}/hugepages-64kB/stats/anon_fault_alloc) > 200))
        fi
    """)
    if not is_old:
        runs["middle_pages"] = "huge_pages"

    profile = guest_daemon.export("--last 1h --memory growth")
    misses = [miss for name, way in runs.items() for miss in toucher.misses(waiter.under(profile, name), way)]
    assert misses == []
