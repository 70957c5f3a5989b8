"""Whatever state the daemon is in, a .NET app exits and serves other tools. Its names come back."""

import json
import os
import select
import shutil
import signal
import socket
import struct
import time
from pathlib import Path

import pytest

from harness import dotnet, needs, processes, sanitizers
from harness.cgroups import Cgroups
from harness.commands import NOBODY, TIMEOUT_S, now, wait_until
from harness.dotnet import HOT_LOOP, Spinner
from harness.jit_files import RUNTIME, wide
from harness.pauses import frozen, stopped

LATE_LOOP = "Spinner!Spinner.Program::LateLoop(int32)"
# Of Spinner's methods with events of 20 KB: more than a socket holds, and more than the relay does.
SOME, MANY = 50, 1200
JIT_EVENTS = f"{RUNTIME}:0x10:5"


def whole_family(daemon):
    return daemon.pid, *processes.children(daemon.pid)


PAUSES = {
    "stopped": lambda daemon: stopped(daemon.pid),
    "stopped with its children": lambda daemon: stopped(*whole_family(daemon)),
    "frozen": lambda daemon: frozen(*whole_family(daemon)),
}


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(ChunkSec=60)


@pytest.fixture
def app_folder(new_folder):
    return new_folder()


@pytest.fixture
def app(app_folder, cleanup):
    command = ("dotnet", dotnet.build("Spinner") / "Spinner.dll")
    return cleanup.enter_context(Spinner("env", f"TMPDIR={app_folder}", *command))


def await_name(daemon, app, frame, task, *selection):
    def is_named():
        app.ask(100, task)
        return frame in daemon.tracectl.folded("export", *selection).frames

    wait_until(is_named, frame, 30)


def attach(daemon, app, *flags):
    daemon.tracectl("start", *(flags or [f"--pid={app.pid}"]))
    await_name(daemon, app, HOT_LOOP, "")


def flood(app, count):
    """In steps that the runtime's own buffer holds."""
    for _ in range(count // SOME):
        app.ask(SOME, "flood")
        time.sleep(0.05)


def cut_streams(daemon):
    return sum(row["otherRecords"] for row in daemon.status()["losses"] if row["reason"] == "stream-cut")


@pytest.mark.parametrize("pause", PAUSES)
def test_app_exits_while_the_daemon_is(daemon, app, pause):
    attach(daemon, app, f"--pid={app.pid}", "--dotnet=jit")
    with PAUSES[pause](daemon):
        flood(app, SOME)
        app.finish()


def test_app_exits_after_more_events_than_are_kept_for_a_stopped_daemon(daemon, app):
    attach(daemon, app)
    with stopped(daemon.pid):
        flood(app, MANY)
        app.finish()


def test_command_of_an_unprivileged_record_exits_while_all_of_record_is_stopped(installed, new_folder):
    needs.root("another user")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("users may not sample here")
    folder = new_folder()
    os.chown(folder, NOBODY, NOBODY)
    dll = shutil.copytree(dotnet.build("Spinner"), folder / "app") / "Spinner.dll"
    user = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
    record = (installed["tracectl"], "record", "-o", folder / "out.folded", "--")

    with Spinner(*user, *record, dotnet.runtime_for_any_user(new_folder()), dll) as app:
        daemon_pid, pid = processes.children(app.pid)
        wait_until(lambda: app.ask(100, "") or dotnet.session_count(pid) > 0, "the session")
        app.ask(300, "")
        with stopped(app.pid, daemon_pid, *processes.children(daemon_pid)):
            flood(app, SOME)
            app.begin_task(0, "exit")
            wait_until(lambda: processes.status(pid)["State"][0] == "Z", "the command's exit")
    assert "Spinner" in (folder / "out.folded").read_text()


def run_another_tools_session(folder):
    def call(command, body):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(TIMEOUT_S)
        connection.connect(str(next(folder.glob("dotnet-diagnostic-*"))))
        connection.sendall(b"DOTNET_IPC_V1\0" + struct.pack("<HBBH", 20 + len(body), 2, command, 0) + body)
        reply = connection.recv(28, socket.MSG_WAITALL)
        assert reply[16:18] == b"\xff\0"
        return connection, reply[20:]

    provider = struct.pack("<QII", 0, 0, len("Tool\0")) + wide("Tool") + bytes(4)
    stream, session_id = call(3, struct.pack("<IIBI", 1, 1, False, 1) + provider)
    with stream, call(1, session_id)[0]:
        pass


def test_another_tool_is_served_with_the_daemon_stopped_at_each_step_of_attaching(daemon, app, app_folder):
    app.ask(300, "")
    daemon.record(app.pid)
    with stopped(daemon.pid):
        app.ask(100, "")
        os.kill(app.pid, signal.SIGSTOP)

    # The two take turns, so the daemon sends one command in each.
    try:
        daemon.status()
        for _ in range(5):
            time.sleep(0.2)
            with stopped(daemon.pid):
                os.kill(app.pid, signal.SIGCONT)
                run_another_tools_session(app_folder)
                os.kill(app.pid, signal.SIGSTOP)
    finally:
        os.kill(app.pid, signal.SIGCONT)
    await_name(daemon, app, HOT_LOOP, "")


@pytest.mark.parametrize(("pause", "count"), [("stopped", MANY), ("frozen", SOME)])
def test_names_and_events_come_back_after_sessions_were_cut_and_the_gap_is_counted(daemon, app, pause, count):
    attach(daemon, app, f"--pid={app.pid}", f"--dotnet={JIT_EVENTS}")
    with PAUSES[pause](daemon):
        wait_until(lambda: flood(app, count) or dotnet.session_count(app.pid) == 0, "the sessions to end")
        app.ask(1, "late")

    since = now()
    await_name(daemon, app, LATE_LOOP, "late", "--since", since)
    wait_until(lambda: dotnet.session_count(app.pid) == 2, "both sessions")
    assert cut_streams(daemon) == 1


def test_events_from_while_the_daemon_was_stopped_are_all_there_at_their_times(daemon, tmp_path, cleanup):
    account = tmp_path / "account.json"
    app = cleanup.enter_context(Spinner("dotnet", dotnet.build("Troubles") / "Troubles.dll", account))
    daemon.tracectl("start", f"--pid={app.pid}", f"--dotnet=exceptions,{JIT_EVENTS},Troubles-Shop:0x1:4")
    wait_until(lambda: app.ask(0, "emit") or json.loads(account.read_text())["isHeard"], "the session")
    with stopped(daemon.pid):
        app.ask(60_000, "emit")  # several turns of reading
        since = now()
        app.ask(20, "throw")
        until = now()
        time.sleep(1.5)

    window = ("--name=Exception/Start", "--since", since, "--until", until)
    assert daemon.tracectl("events", *window).stdout.count("Exception/Start") == 20
    assert cut_streams(daemon) == 0


def test_app_that_comes_to_mind_sigpipe_survives_the_daemons_death(daemon, app):
    attach(daemon, app)
    with stopped(daemon.pid):
        app.ask(0, "sigpipe")
        daemon.kill()
    flood(app, 2 * SOME)
    app.finish()


def relay_of(daemon):
    return next(pid for pid in processes.children(daemon.pid) if "relay" in processes.status(pid)["Name"])


def test_app_that_comes_to_mind_sigpipe_loses_its_sessions_and_survives_the_relays_death(daemon, app):
    attach(daemon, app, f"--pid={app.pid}", "--dotnet=jit")
    app.ask(0, "sigpipe")
    wait_until(lambda: dotnet.session_count(app.pid) == 0, "the sessions to end", 30)
    os.kill(relay_of(daemon), signal.SIGKILL)
    flood(app, SOME)
    app.finish()
    assert cut_streams(daemon) == 1


def test_relay_keeps_a_share_of_max_memory_and_status_has_its_cost(new_daemon, app):
    daemon = new_daemon(ChunkSec=60, MaxMemory="64M")
    attach(daemon, app)
    relay = relay_of(daemon)
    with stopped(daemon.pid):
        wait_until(lambda: flood(app, 4 * SOME) or dotnet.session_count(app.pid) == 0, "the session to end")
    peak_kib = int(processes.status(relay)["VmHWM"].split()[0])
    assert peak_kib < 12 * 1024 or sanitizers.enabled()  # a backlog of 4 MiB, and libraries

    daemon.tracectl("stop")
    with stopped(daemon.pid):
        least_ns = processes.cpu_ns(daemon.pid) + processes.cpu_ns(relay)
    status = daemon.status()
    assert status["cpuNs"] - (status["bpfNs"] or 0) >= least_ns


def test_folder_of_an_apps_socket_can_be_unmounted_once_it_has_exited(daemon, app_folder, cleanup):
    script = 'mount -t tmpfs none "$0" && TMPDIR="$0" dotnet "$1" && umount "$0"'
    dll = dotnet.build("Spinner") / "Spinner.dll"
    app = cleanup.enter_context(Spinner("unshare", "--mount", "sh", "-c", script, app_folder, dll))
    attach(daemon, app)
    with stopped(daemon.pid):
        app.finish()  # fails if umount does


def test_relay_ends_with_the_daemon(daemon, app):
    attach(daemon, app)
    with os.fdopen(os.pidfd_open(relay_of(daemon))) as relay:
        daemon.kill()
        assert select.select([relay], [], [], TIMEOUT_S)[0]


def test_app_that_leaves_the_scope_loses_its_sessions_until_it_returns(daemon):
    with Cgroups() as cgroups:
        inside, outside = cgroups.make("inside"), cgroups.make("outside")
        with Spinner(*cgroups.command(inside, "dotnet", dotnet.build("Spinner") / "Spinner.dll")) as app:
            attach(daemon, app, f"--cgroup={inside}", "--dotnet=gc")
            wait_until(lambda: dotnet.session_count(app.pid) == 2, "both sessions", 20)

            cgroups.move(app.pid, outside)
            wait_until(lambda: dotnet.session_count(app.pid) == 0, "the sessions to end", 20)
            app.ask(100, "late")
            daemon.status()
            assert dotnet.session_count(app.pid) == 0

            cgroups.move(app.pid, inside)
            await_name(daemon, app, LATE_LOOP, "late")
            wait_until(lambda: dotnet.session_count(app.pid) == 2, "both sessions", 20)
