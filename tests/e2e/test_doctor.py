"""doctor tells what the host lacks, each with its remedy."""

import pytest

from harness import needs
from harness.commands import NOBODY, Tracectl, run
from harness.daemon import Daemon


def by_name(found):
    return {check["name"]: (check["result"], check["message"]) for check in found["checks"]}


@pytest.fixture
def without_daemon(new_folder):
    needs.root("sampling")
    folder = new_folder()
    return ("--json", "--socket", folder / "control", "doctor", folder / "store")


def after_mounting(script, *command, expect=0):
    result = run("unshare", "--mount", "sh", "-c", f'{script} && exec "$@"', "sh", *command, expect=expect)
    return by_name(result.json())


def test_recording_daemon_has_what_it_needs(new_daemon, launch):
    daemon = new_daemon()
    daemon.record(launch("shares").pid)

    checks = by_name(daemon.tracectl.json("doctor"))
    for name in ("kernel", "btf", "privileges", "sampling", "kallsyms", "disk", "service"):
        assert checks[name][0] == "ok", checks[name]
    assert str(daemon.store) in checks["disk"][1]
    assert "ok       sampling     the BPF back end works\n" in daemon.tracectl("doctor").stdout


def test_it_works_before_any_daemon_runs(tracectl, without_daemon):
    checks = by_name(tracectl(*without_daemon).json())
    assert checks["sampling"][0] == "ok"
    assert checks["service"][0] == "limited"
    assert "systemctl start nettraced" in checks["service"][1]


def test_user_without_privileges_learns_which_are_missing(installed, without_daemon):
    checks = by_name(Tracectl(installed["tracectl"])(*without_daemon, user=NOBODY, expect=None).json())
    assert "CAP_SYS_PTRACE" in checks["privileges"][1]
    assert "CAP_SYSLOG" in checks["kallsyms"][1]
    assert checks["sampling"][0] != "ok"


@pytest.mark.parametrize(
    ("mount", "name", "remedy"),
    [
        ("mount -t tmpfs none /sys/kernel/btf", "btf", "CONFIG_DEBUG_INFO_BTF"),
        ("mount --bind /dev/null /proc/kallsyms", "kallsyms", "CAP_SYSLOG"),
        ("mount -t tmpfs none /sys/kernel/tracing", "user_events", "mount -t tracefs"),
        ("mount -t tmpfs none /sys/fs/cgroup", "cgroups", "unified_cgroup_hierarchy"),
    ],
)
def test_each_lack_is_named_with_its_remedy(tracectl, without_daemon, mount, name, remedy):
    result, message = after_mounting(mount, tracectl.program, *without_daemon)[name]
    assert result == "limited"
    assert remedy in message


@pytest.mark.parametrize(
    ("prepare", "cause"), [("mount -o remount,ro $d", "read-only"), ("! cp /dev/zero $d", "only 0 B free")]
)
def test_disk_that_cannot_be_written_fails(tracectl, without_daemon, prepare, cause):
    script = f"d={without_daemon[-1].parent}; mount -t tmpfs -o size=64k none $d && {prepare}"
    result, message = after_mounting(script, tracectl.program, *without_daemon, expect=1)["disk"]
    assert result == "failed"
    assert cause in message


def test_it_tells_of_the_daemons_privileges_and_not_the_callers(new_folder):
    needs.root("the daemon")
    with Daemon(new_folder(), wrapper=("setpriv", "--bounding-set=-sys_ptrace")) as daemon:
        checks = by_name(daemon.tracectl.json("doctor"))
    assert checks["privileges"][0] == "limited"
    assert "lacks CAP_SYS_PTRACE (for their mappings)." in checks["privileges"][1]
