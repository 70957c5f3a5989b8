"""A time namespace, around the daemon or around a program, changes no answer."""

import json
import shutil
import sys
import time
from datetime import datetime
from pathlib import Path

import pytest

from harness import dotnet, needs
from harness.commands import NOBODY, now, run, wait_until
from harness.dotnet import HOT_LOOP, Spinner
from harness.dotnet_events import listed
from harness.folded import parse
from harness.jit_files import JITDUMP_HEADER, jitdump_load
from harness.paths import BUILD
from harness.pauses import stopped
from harness.workloads import SOURCES, Workload

DAY_NS = 86400 * 10**9
SHIFT = (sys.executable, "-B", SOURCES / "shift_clocks.py")
# Half a tick of /proc, so that neither side can tell the start time that the other sees.
CLOCKS = {"host": (), "ahead": (*SHIFT, DAY_NS, 3 * DAY_NS + 5_000_000), "behind": (*SHIFT, "zero", "zero")}
SIDES = [("host", "ahead"), ("host", "behind"), ("ahead", "behind"), ("behind", "host")]


@pytest.fixture(autouse=True)
def time_namespaces():
    needs.root("time namespaces")
    if not Path("/proc/self/ns/time").exists():
        pytest.skip("the kernel has no time namespaces")


@pytest.mark.parametrize("clocks", ["ahead", "behind"])
def test_daemon_stores_samples_by_itself_and_at_their_true_times(new_daemon, backend, launch, clocks):
    daemon, workload = new_daemon(wrapper=CLOCKS[clocks], Backend=backend), launch("shares")
    daemon.record(workload.pid)
    workload.work(100)
    since = now()
    ticked_ns = workload.work(300)
    until = now()
    workload.work(100)

    # Only its timers close a chunk.
    wait_until(daemon.closed_chunks, "a closed chunk", 20)
    profile = daemon.tracectl.folded("export", "--since", since, "--until", until)
    assert profile.inclusive_ns("shares!main") == pytest.approx(ticked_ns, rel=0.1)


def test_daemon_records_waits(new_daemon, launch):
    daemon, workload = new_daemon(wrapper=CLOCKS["ahead"], Backend="bpf"), launch("shares")
    daemon.tracectl("start", f"--pid={workload.pid}", "--off-cpu")
    workload.work(1)
    workload.await_sleep()
    since = now()
    time.sleep(0.3)
    until = now()
    workload.work(1)

    profile = daemon.tracectl.folded("export", "--time=blocked", "--since", since, "--until", until)
    assert profile.total_ns == pytest.approx((float(until[1:]) - float(since[1:])) * 1e9, rel=0.02)


def test_record_profiles_its_command(compiled, tmp_path):
    output = tmp_path / "out.folded"
    shifted = ("unshare", "--time", "--fork", "--monotonic=86400", "--boottime=-10")
    run(*shifted, BUILD / "tracectl", "record", "-o", output, "--", compiled("shares"), stdin=b"300\n")
    assert "shares!parse_json" in parse(output.read_text()).frames


@pytest.mark.parametrize(("ours", "theirs"), SIDES)
def test_jitdump_names_hold_from_their_own_times(new_daemon, compiled, new_folder, cleanup, ours, theirs):
    dump = new_folder() / "jit-1.dump"
    dump.touch()
    workload = cleanup.enter_context(Workload(*CLOCKS[theirs], compiled("jit_writer"), dump))
    maps = Path(f"/proc/{workload.pid}/maps").read_text().splitlines()
    address = next(int(line.split("-")[0], 16) for line in maps if " rwxp " in line)
    _, seconds, nanoseconds, *_ = Path(f"/proc/{workload.pid}/timens_offsets").read_text().split()
    daemon = new_daemon(wrapper=CLOCKS[ours], ChunkSec=60)
    daemon.record(workload.pid)

    # The daemon sees both records at once, so only their times can tell which held when.
    content, ticked_ns = JITDUMP_HEADER, {}
    with stopped(daemon.pid):
        for name, cpu_ms in (("first", 50), ("second", 100)):
            own_ns = time.monotonic_ns() + int(seconds) * 10**9 + int(nanoseconds)
            content += jitdump_load(own_ns, address, 16, name)
            ticked_ns[name] = workload.work(cpu_ms)
        dump.write_bytes(content)

    profile = daemon.tracectl.folded("export")
    assert {name: profile.exclusive_ns(f"[anon]!{name}") for name in ticked_ns} == pytest.approx(
        ticked_ns, rel=0.2
    )


@pytest.mark.parametrize(("ours", "theirs"), SIDES)
def test_dotnet_app_has_its_names_and_its_events_their_times(new_daemon, tmp_path, cleanup, ours, theirs):
    account = tmp_path / "account.json"
    command = ("dotnet", dotnet.build("Troubles") / "Troubles.dll", account)
    app = cleanup.enter_context(Spinner(*CLOCKS[theirs], *command))
    daemon = new_daemon(wrapper=CLOCKS[ours], ChunkSec=60)
    daemon.tracectl("start", f"--pid={app.pid}", "--dotnet=exceptions,Troubles-Shop:0x1:4")
    wait_until(lambda: app.ask(0, "emit") or json.loads(account.read_text())["isHeard"], "a session", 20)
    app.ask(1, "throw")
    end_ns = time.time_ns()

    def thrown():
        return listed(lambda *arguments: daemon.tracectl(*arguments, expect=None).stdout, "Exception/Start")

    wait_until(lambda: "Troubles.Program::Reject" in str(thrown()), "the thrower's name", 20)
    (start_ns,) = json.loads(account.read_text())["thrownAtNs"]
    assert start_ns - 1e6 < datetime.fromisoformat(thrown()[0]["time"]).timestamp() * 1e9 < end_ns + 1e6


def test_another_users_dotnet_app_is_reached_through_the_opener(new_daemon, new_folder, cleanup):
    folder = shutil.copytree(dotnet.build("Spinner"), new_folder() / "app")
    user = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")
    program = dotnet.runtime_for_any_user(new_folder())
    app = cleanup.enter_context(Spinner(*CLOCKS["ahead"], *user, program, folder / "Spinner.dll"))
    daemon = new_daemon(ChunkSec=60)
    daemon.record(app.pid)
    app.work(300)
    wait_until(lambda: HOT_LOOP in daemon.tracectl.folded("export", "--last=1h").frames, HOT_LOOP, 20)
