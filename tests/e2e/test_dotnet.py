""".NET programs get their names with no setting and no restart, and come to no harm."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import dotnet, processes, workloads
from harness.commands import NOBODY, now, run, wait_until
from harness.daemon import Daemon
from harness.dotnet import HOT_LOOP, Spinner, WebShop
from harness.pauses import stopped
from harness.workloads import Workload

NUMBER = "System.Numerics.BigInteger"
POWER = f"System.Runtime.Numerics!{NUMBER}::Pow(value class {NUMBER},int32)"
SEND = "libSystem.Native.so!SystemNative_Send"
LATE_LOOP = "Spinner!Spinner.Program::LateLoop(int32)"


@pytest.fixture(scope="session")
def spinner_dll(new_folder):
    """Where any user can read it."""
    return shutil.copytree(dotnet.build("Spinner"), new_folder() / "app") / "Spinner.dll"


@pytest.fixture
def daemon(new_daemon):
    """Attaching is the same with both back ends. Names that come late need a chunk that is still open."""
    return new_daemon(ChunkSec=60)


@pytest.fixture
def spinner(spinner_dll, cleanup):
    return cleanup.enter_context(Spinner("dotnet", spinner_dll))


def await_name(daemon, frame, *selection):
    wait_until(lambda: frame in daemon.tracectl.folded("export", "--last=1h", *selection).frames, frame, 30)


def attach(daemon, spinner):
    daemon.record(spinner.pid)
    spinner.work(300)
    await_name(daemon, HOT_LOOP)


def await_only_session(app):
    """A name can come before the session that brought it has ended."""
    wait_until(lambda: dotnet.session_count(app.pid) == 1, "one session", 30)


def window_of(spinner, amount, task):
    """Selects the main thread while it does the task."""
    since = now()
    spinner.ask(amount, task)
    return "--since", since, "--until", now(), "--tid", spinner.pid


def is_managed(frame):
    module, _, function = frame.partition("!")
    if function == "?":
        return module.endswith(".dll") or module in ("memfd:doublemapper", "[anon]")
    return "::" in function and not re.search(r"\.so($|\.\d)", module)


@pytest.fixture(scope="module")
def served(backend, new_folder):
    """The profile of an ASP.NET Core app that had been serving before the daemon started."""
    with WebShop() as shop:
        shop.load_for_cpu_time(1)
        with Daemon(new_folder(), Backend=backend, ChunkSec=60) as daemon:
            daemon.record(shop.pid)
            shop.load_for_cpu_time(4)
            return daemon.tracectl.folded("export", "--last=1h")


def test_web_app_has_its_own_and_the_frameworks_methods_named(served):
    managed = [(frame, ns) for stack, ns in served.stacks.items() for frame in stack if is_managed(frame)]
    named_ns = sum(ns for frame, ns in managed if not frame.endswith("!?"))

    assert named_ns / sum(ns for _, ns in managed) == pytest.approx(1, abs=0.01)
    assert served.inclusive_ns("WebShop!WebShop.Program::PriceOrder(int32)") > 0
    sending = (stack for stack in served.stacks if SEND in stack and stack[1] != "[truncated]")
    callers = {caller for stack in sending if not (caller := stack[stack.index(SEND) - 1]).endswith("!?")}
    assert callers
    assert all(caller.startswith("System.Net.Sockets!") and "Send" in caller for caller in callers)
    modules = {frame.partition("!")[0] for frame in served.frames}
    assert {
        "Microsoft.AspNetCore.Server.Kestrel.Core",
        "System.Text.Json",
        "System.Private.CoreLib",
    } <= modules
    assert served.processes == {"WebShop"}


def test_web_app_stacks_run_from_the_threads_start_through_managed_code_into_the_kernel(served):
    sending = {stack: weight for stack, weight in served.stacks.items() if "vmlinux!tcp_sendmsg" in stack}
    layers = [
        "libc.so.6",
        "libcoreclr.so",
        "System.Private.CoreLib",
        "System.Net.Sockets",
        "libSystem.Native.so",
        "vmlinux",
    ]

    def has_all_layers(stack):
        modules = (frame.partition("!")[0] for frame in stack[1:])
        return stack[1].startswith("libc.so.6!") and all(layer in modules for layer in layers)

    whole_ns = sum(weight for stack, weight in sending.items() if has_all_layers(stack))
    assert whole_ns / sum(sending.values()) >= 0.99


def test_double_mapped_code_is_named_whether_compiled_before_or_after_attaching(daemon, spinner):
    spinner.work(300)
    assert "/memfd:doublemapper" in Path(f"/proc/{spinner.pid}/maps").read_text()
    attach(daemon, spinner)
    before, after = window_of(spinner, 300, ""), window_of(spinner, 400, "late")

    # Each tier of a method has an address of its own, and all are one function.
    assert daemon.tracectl.folded("export", *before).percent(HOT_LOOP) > 90
    assert daemon.tracectl.folded("export", *after).percent(LATE_LOOP) > 90


def test_ready_to_run_methods_first_run_after_attaching_are_named(daemon, spinner_dll, cleanup):
    # This keeps the precompiled code in use.
    spinner = cleanup.enter_context(Spinner("env", "DOTNET_TieredCompilation=0", "dotnet", spinner_dll))
    attach(daemon, spinner)
    assert "System.Runtime.Numerics" not in Path(f"/proc/{spinner.pid}/maps").read_text()

    profile = daemon.tracectl.folded("export", *window_of(spinner, 400, "precompiled"))
    assert profile.percent(POWER) > 90
    assert profile.percent("System.Runtime.Numerics.dll!?") < 2.5


def test_generated_methods_that_follow_each_other_keep_their_own_time(daemon, spinner):
    attach(daemon, spinner)
    windows = [window_of(spinner, 300, "generate") for _ in range(3)]

    for number, window in enumerate(windows, 1):
        profile, own = (
            daemon.tracectl.folded("export", *window),
            f"Spinner!dynamicClass::Generated{number}(int64)",
        )
        assert {frame for frame in profile.frames if "::Generated" in frame} == {own}
        assert profile.percent(own) > 80


def test_self_contained_single_file_app_is_named(daemon, cleanup):
    folder = dotnet.build("Spinner", "UseAppHost=true", "PublishSingleFile=true", "SelfContained=true")
    spinner = cleanup.enter_context(Spinner("env", "DOTNET_TieredCompilation=0", folder / "Spinner"))
    assert "libcoreclr" not in Path(f"/proc/{spinner.pid}/maps").read_text()
    spinner.ask(1, "precompiled")
    attach(daemon, spinner)
    spinner.ask(200, "precompiled")
    await_name(daemon, POWER)


def test_app_in_a_container_is_found_by_its_own_tmpdir_and_pid(daemon, spinner_dll, new_folder, cleanup):
    # A link that leads elsewhere for anyone who follows it from outside.
    hidden, program = new_folder(), dotnet.runtime_for_any_user(new_folder())
    script = f"""mount -t tmpfs none {hidden} && mkdir {hidden}/real && ln -s {hidden}/real {hidden}/link &&
        HOME={hidden} TMPDIR={hidden}/link exec {program} {spinner_dll}"""
    user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    container = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if run(*user, *container, "true", expect=None).returncode != 0:
        pytest.skip("users may not make user namespaces here")
    outside = cleanup.enter_context(Spinner(*user, *container, "sh", "-c", script))
    (pid,) = processes.children(outside.pid)
    assert processes.status(pid)["NSpid"].split() == [str(pid), "1"]

    attach(daemon, outside)
    assert daemon.tracectl.folded("export", "--pid", pid).processes == {"Spinner"}


def test_stop_leaves_no_session_thread_or_file_behind(daemon, spinner_dll, new_folder, cleanup):
    folder = new_folder()
    spinner = cleanup.enter_context(Spinner("env", f"TMPDIR={folder}", "dotnet", spinner_dll))

    def traces():
        threads = dotnet.thread_names(spinner.pid).count(".NET EventPipe")
        return dotnet.session_count(spinner.pid), threads, sorted(folder.iterdir())

    before = traces()
    attach(daemon, spinner)
    await_only_session(spinner)
    daemon.tracectl("stop")
    wait_until(lambda: traces() == before, "the session to end", 30)
    assert not Path(f"/tmp/perf-{spinner.pid}.map").exists()


def test_only_a_sampled_app_in_scope_is_attached_to(daemon, spinner_dll, cleanup):
    # With tiers, a thread of the idle one would wake to compile.
    command = ("env", "DOTNET_TieredCompilation=0", "dotnet", spinner_dll)
    idle, busy, outside = (cleanup.enter_context(Spinner(*command)) for _ in range(3))
    idle.await_sleep()
    daemon.record(busy.pid, idle.pid)
    outside.work(200)
    busy.work(200)
    await_name(daemon, HOT_LOOP)
    await_only_session(busy)
    assert [dotnet.session_count(app.pid) for app in (outside, idle)] == [0, 0]


def test_with_attaching_off_only_the_apps_own_perf_map_names_it(new_daemon, spinner, spinner_dll, cleanup):
    mapping = cleanup.enter_context(Spinner("env", "DOTNET_PerfMapEnabled=3", "dotnet", spinner_dll))
    for leftover in ("perf", "perfinfo"):
        cleanup.callback(Path(f"/tmp/{leftover}-{mapping.pid}.map").unlink, missing_ok=True)
    daemon = new_daemon(AttachDotnet="no")
    daemon.record(spinner.pid, mapping.pid)
    spinner.work(400)
    mapping.work(200)

    assert HOT_LOOP not in daemon.tracectl.folded("export", "--pid", spinner.pid).frames
    assert HOT_LOOP in daemon.tracectl.folded("export", "--pid", mapping.pid).frames
    assert "AttachDotnet=yes" in daemon.tracectl("--json", "report", "--pid", spinner.pid).stdout
    assert dotnet.session_count(spinner.pid) == dotnet.session_count(mapping.pid) == 0


def test_runtime_held_at_its_start_is_not_attached_to(daemon, spinner_dll, new_folder, cleanup):
    """A socket that the runtime has made before it runs any managed code."""
    folder = new_folder()
    script = f"""echo ready; read _
        TMPDIR={folder} DOTNET_DefaultDiagnosticPortSuspend=1 dotnet {spinner_dll} 1 >/dev/null &
        echo ready; read _; kill -9 $!"""
    shell = cleanup.enter_context(Workload("sh", "-c", script))
    daemon.record(shell.pid, frequency_hz=4999)
    shell.work(0)
    wait_until(lambda: list(folder.glob("dotnet-diagnostic-*")), "the runtime's socket")
    (pid,) = processes.children(shell.pid)

    run("sleep", 1)
    assert "dotnet" in daemon.tracectl.folded("export", "--pid", pid).processes
    assert dotnet.session_count(pid) == 0


def test_stopped_runtime_holds_up_nothing_and_is_named_once_it_goes_on(daemon, spinner, launch, cleanup):
    other = launch("shares")
    daemon.record(spinner.pid, other.pid)
    # The daemon sees the samples only when the runtime can no longer answer.
    with stopped(daemon.pid):
        spinner.work(300)
        cleanup.enter_context(stopped(spinner.pid))
    ticked_ns = other.work(600)

    profile = daemon.tracectl.folded("export")
    assert profile.inclusive_ns("shares!main") == pytest.approx(ticked_ns, rel=0.1)
    assert HOT_LOOP not in profile.frames
    os.kill(spinner.pid, signal.SIGCONT)
    await_name(daemon, HOT_LOOP)


def test_names_dropped_while_the_daemon_was_frozen_are_recovered(daemon, spinner):
    attach(daemon, spinner)
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        spinner.ask(600, "flood")  # three times the session's buffer
        spinner.ask(300, "late")
        run("sleep", 0.5)
    finally:
        os.kill(daemon.pid, signal.SIGCONT)

    since = now()
    spinner.ask(200, "late")
    await_name(daemon, LATE_LOOP)
    wait_until(lambda: LATE_LOOP in daemon.tracectl.folded("export", "--since", since).frames, LATE_LOOP, 30)


def test_web_app_goes_on_serving_when_the_daemon_is_frozen_and_then_killed(daemon):
    with WebShop() as shop:
        daemon.record(shop.pid)
        wait_until(lambda: shop.get() and dotnet.session_count(shop.pid) > 0, "the daemon to attach")
        os.kill(daemon.pid, signal.SIGSTOP)
        try:
            shop.load(2)
            assert shop.get()
        finally:
            daemon.kill()
        shop.load(1)
        assert shop.get()
        wait_until(lambda: shop.get() and dotnet.session_count(shop.pid) == 0, "the session to end", 30)


def test_500_starts_under_the_daemon_all_succeed(daemon, spinner_dll, cleanup):
    """Every 25th lives for about as long as attaching takes, so that it meets the runtime's exit."""
    lives_ms = [300 + 25 * (start // 25) if start % 25 == 0 else 0 for start in range(500)]
    output = daemon.store.with_name("output")
    script = f"""echo ready; read _
        echo {" ".join(map(str, lives_ms))} | xargs -n1 -P2 dotnet {spinner_dll} >{output} && echo ready"""
    shell = cleanup.enter_context(Workload("sh", "-c", script))
    daemon.record(shell.pid, frequency_hz=99)
    shell.begin(0)
    assert shell.is_idle(600)
    shell.wait()

    assert output.read_text().split() == ["done"] * 500
    assert HOT_LOOP in daemon.tracectl.folded("export", "--last=1h").frames


def test_app_that_comes_to_mind_sigpipe_survives_the_detach(daemon, spinner):
    attach(daemon, spinner)
    spinner.ask(0, "sigpipe")
    daemon.tracectl("stop")

    wait_until(lambda: dotnet.session_count(spinner.pid) == 0, "the session to end", 30)
    spinner.ask(100, "late")


def test_app_that_minds_sigpipe_is_not_attached_to(daemon, spinner):
    spinner.ask(0, "sigpipe")
    daemon.record(spinner.pid)
    spinner.work(600)

    assert "SIGPIPE" in daemon.tracectl("report").stdout
    assert dotnet.session_count(spinner.pid) == 0


def test_app_that_is_busy_in_native_code_gets_its_names(daemon, spinner_dll, tmp_path, cleanup):
    library = ("-O2", "-fomit-frame-pointer", "-shared", "-fPIC", "-o", tmp_path / "libhidden_chain.so")
    run("gcc", *library, workloads.SOURCES / "hidden_chain.c")
    spinner = cleanup.enter_context(Spinner("env", f"LD_LIBRARY_PATH={tmp_path}", "dotnet", spinner_dll))
    spinner.ask(1, "native")
    before_ns = spinner.cpu_ns()
    spinner.begin_task(1500, "native")
    wait_until(lambda: spinner.cpu_ns() > before_ns + 100e6, "the native call to begin")

    daemon.record(spinner.pid)
    wait_until(lambda: spinner.cpu_ns() > before_ns + 300e6, "some samples")
    profile = daemon.tracectl.folded("export")
    spinner.wait()

    assert profile.percent("Spinner!Spinner.Program::SpinNatively(int32)") > 50
