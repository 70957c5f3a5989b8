"""The group `nettraced` may read, `nettraced-admin` may also control, and nobody else may do either."""

import pytest

pytestmark = pytest.mark.vm

GROUPS = "nettraced:x:901:\nnettraced-admin:x:902:\n"
READ = {"status": "status", "export": "export -o -", "report": "report"}
CONTROL = {"start": "start --frequency 199", "stop": "stop"}
# The admin comes last, as it stops the recording.
CALLERS = {
    "--regid=1000 --clear-groups": set(),
    "--regid=1000 --groups=nettraced": {*READ},
    "--regid=nettraced --clear-groups": {*READ},
    "--regid=1000 --groups=nettraced-admin": {*READ, *CONTROL},
}


@pytest.mark.any_kernel
def test_groups_decide_who_may_read_and_who_may_control(vm, guest_daemon):
    vm.run(f"grep -q nettraced /etc/group || printf '{GROUPS}' >>/etc/group; cp $(type -p tracectl) /tmp/")
    guest_daemon.launch(Frequency=19)
    vm.run("echo 500 | shares")

    for groups, allowed in CALLERS.items():
        for verb, arguments in (READ | CONTROL).items():
            command = f"setpriv --reuid=1000 {groups} /tmp/tracectl {arguments}"
            result = vm.run(command, expect=0 if verb in allowed else 1)
            assert verb in allowed or "group" in result.stderr, groups
        assert guest_daemon.status()["recording"] is ("stop" not in allowed), groups


def test_record_without_privilege_names_the_remedy(vm):
    result = vm.run(
        "cd /tmp; setpriv --reuid=1000 --regid=1000 --clear-groups tracectl record -- true", expect=1
    )
    assert "root" in result.stderr or "sudo" in result.stderr


def test_user_records_their_own_command_where_the_kernel_allows_it(vm):
    result = vm.run(
        'setting=/proc/sys/kernel/perf_event_paranoid; trap "echo $(<$setting) >$setting" EXIT; '
        "echo 2 >$setting; cd /tmp; echo 500 | setpriv --reuid=1000 --regid=1000 --clear-groups "
        "tracectl record --format folded -o - -- shares"
    )
    assert "shares!read_request;shares!parse_json" in result.stdout
    assert "time in the kernel is left out" in result.stderr
