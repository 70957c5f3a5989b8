"""The programs find each other wherever they are installed."""

import re
import socket

from harness import needs
from harness.commands import Tracectl
from harness.daemon import Daemon


def test_installed_daemon_records_and_exports(installed, backend, new_folder, launch):
    workload = launch("shares")
    with Daemon(new_folder(), program=installed["nettraced"], Backend=backend) as daemon:
        daemon.record(workload.pid)
        workload.work(200)
        profile = Tracectl(installed["tracectl"]).folded("--socket", daemon.socket, "export")
    assert "shares!parse_json" in profile.frames


def test_installed_tracectl_records_a_command(installed, compiled, tmp_path):
    needs.root("sampling")
    output = tmp_path / "out.speedscope.json"
    Tracectl(installed["tracectl"])("record", "-o", output, "--", compiled("shares"), stdin=b"300\n")
    assert "shares!parse_json" in output.read_text()


def test_installed_units_name_the_installed_daemon_and_its_socket(installed):
    (program,) = re.findall(r"^ExecStart=(/\S+)", installed["nettraced.service"].read_text(), re.MULTILINE)
    assert str(installed["nettraced"]).endswith(program)
    assert "ListenStream=/run/nettraced/control\n" in installed["nettraced.socket"].read_text()


def test_daemon_serves_the_socket_that_systemd_passes_and_says_when_it_is_ready(new_folder, launch):
    needs.root("sampling")
    folder, workload = new_folder(), launch("shares")
    activate = [needs.program("systemd-socket-activate"), "--listen", folder / "control"]
    activate += ["--setenv", f"NOTIFY_SOCKET={folder / 'notify'}"]

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifications:
        notifications.bind(str(folder / "notify"))
        with Daemon(folder, wrapper=activate, Autostart="yes", Pids=workload.pid) as daemon:
            assert daemon.status()["recording"]
            assert notifications.recv(256, socket.MSG_DONTWAIT).startswith(b"STATUS=Recording")
            assert notifications.recv(256, socket.MSG_DONTWAIT) == b"READY=1"
    assert daemon.socket.is_socket(), "the socket is systemd's to remove"
