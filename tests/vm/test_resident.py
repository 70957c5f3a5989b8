"""Units and containers have their cgroups' own figures, where the scope has all of them."""

import pytest

from harness import workloads
from harness.resident import MIB

pytestmark = [pytest.mark.vm, pytest.mark.any_kernel]

CONTAINER = "c0" * 32
# Each group has 16 MiB in three processes, and the unit 4 MiB in a tmpfs beside.
START = f"""
    mkdir -p /tmp/resident/shm && cd /tmp/resident && mount -t tmpfs none shm
    echo +memory >/sys/fs/cgroup/cgroup.subtree_control
    for group in pool.service docker-{CONTAINER}.scope; do
        mkdir /sys/fs/cgroup/$group
        mkfifo $group.in && touch $group.out
        (echo $BASHPID >/sys/fs/cgroup/$group/cgroup.procs &&
            exec "$SHARE/tenant" 2) <>$group.in >$group.out 2>&1 &
        echo $! >$group.pid
        echo 16 >$group.in
        until [[ $(wc -l <$group.out) == 2 ]]; do kill -0 $!; sleep 0.1; done
    done
    (echo $BASHPID >/sys/fs/cgroup/pool.service/cgroup.procs && head -c 4M /dev/zero >shm/file)
    sleep 2.5  # for the kernel to sum its counters
"""
END = """
    cd /tmp/resident && umount shm
    for pid in *.pid; do
        echo 1 >"/sys/fs/cgroup/${pid%.pid}/cgroup.kill"
        until rmdir "/sys/fs/cgroup/${pid%.pid}" 2>/dev/null; do sleep 0.1; done
    done
"""


def test_forked_workers_count_their_shared_pages_once_in_a_unit_or_a_container(vm, guest_daemon, cleanup):
    def rows(flags):
        series = vm.run(f"tracectl timeline --memory --json --last 1ms {flags}").json()["series"]
        return {row["name"]: (row["basis"], round(row["highest"] / (4 * MIB)) * 4) for row in series}

    workloads.compile_to(vm.share, "tenant", sanitize=False)
    vm.run(START)
    cleanup.callback(vm.run, END)

    guest_daemon.launch()
    assert rows("--unit pool") == {"pool.service": ("cgroup", 20)}
    assert rows("--by container")[CONTAINER] == ("cgroup", 16)
    assert rows("--unit pool --by program")["tenant"] in {("sum", 48), ("sum", 52)}

    guest_daemon.terminate()
    guest_daemon.launch(Pids="$(</tmp/resident/pool.service.pid)")
    assert rows("--unit pool")["pool.service"] in {("sum", 48), ("sum", 52)}
