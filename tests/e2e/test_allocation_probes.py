"""`start --allocations`: which processes get probes, for how long, and that they come to no harm."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import allocator_user, go, needs, workloads
from harness.allocator_user import (
    ALLOCATE,
    C_FUNCTIONS,
    CONFINE,
    CXX_FUNCTIONS,
    EXEC,
    EXEC_IN_THREAD,
    FAIL,
    FORK,
    HAMMER,
    NOTHING,
    by_function,
    has_breakpoints,
    preloading,
)
from harness.cgroups import Cgroups
from harness.commands import Tracectl, wait_until
from harness.daemon import Daemon
from harness.workloads import Workload


@pytest.fixture
def daemon(tmp_path) -> Iterator[Daemon]:
    with Daemon(tmp_path, Backend="bpf") as daemon:
        yield daemon


@pytest.fixture(scope="module")
def program(new_folder) -> Path:
    return allocator_user.build(new_folder())


@pytest.fixture(scope="module")
def cxx_program(new_folder) -> Path:
    return allocator_user.build(new_folder(), "g++", ["-std=c++17"])


def boost(daemon: Daemon, *pids: int) -> dict:
    return allocator_user.start_probing(daemon, *(f"--pid={pid}" for pid in pids))


def export(daemon: Daemon, kind: str, *selection: object, expect: int | None = 0):
    flags = ("--last", "1h", "--memory", kind, "--format", "folded", "-o", "-")
    return daemon.tracectl("export", *flags, *selection, expect=expect)


def await_allocations(daemon: Daemon, workload: Workload, pid: int) -> None:
    def is_sampled():
        workload.work_unwatched(ALLOCATE)
        return "keep" in by_function(export(daemon, "allocated", "--pid", pid, expect=None).stdout)

    wait_until(is_sampled, "the process's allocations")


def child_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", ["-static"]), ("musl-gcc", []), ("musl-gcc", ["-static"])]
)
def test_each_function_of_a_c_library_counts_once(daemon, tmp_path, compiler, flags):
    with Workload(allocator_user.build(tmp_path, compiler, flags)) as workload:
        assert boost(daemon, workload.pid)["allocationsNote"] is None
        workload.work_unwatched(ALLOCATE)

        assert by_function(export(daemon, "allocated").stdout) == dict.fromkeys(C_FUNCTIONS, 1)
        assert by_function(export(daemon, "live").stdout) == {"keep": 1}


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc", "mimalloc"])
def test_new_counts_once_and_its_exception_is_caught(daemon, cxx_program, allocator):
    with Workload(*([] if allocator == "glibc" else preloading(allocator)), cxx_program) as workload:
        boost(daemon, workload.pid)
        # Debian's mimalloc is built as C, and aborts where it should throw.
        for command in (CONFINE, NOTHING if allocator == "mimalloc" else FAIL, ALLOCATE):
            workload.work_unwatched(command)

        assert by_function(export(daemon, "allocated").stdout) == dict.fromkeys(
            C_FUNCTIONS + CXX_FUNCTIONS, 1
        )
        kept = ["keep", "new_and_keep"] if allocator == "glibc" else ["keep"]
        assert by_function(export(daemon, "live").stdout) == dict.fromkeys(kept, 1)


def test_jemalloc_that_is_linked_in_counts_once(daemon, tmp_path):
    archive = needs.path("/usr/lib/x86_64-linux-gnu/libjemalloc_pic.a", "libjemalloc-dev")
    flags = ["-std=c++17", "-Wl,-u,malloc,-u,_Znwm", str(archive)]
    with Workload(allocator_user.build(tmp_path, "g++", flags)) as workload:
        assert boost(daemon, workload.pid)["allocationsNote"] is None
        for command in (FAIL, ALLOCATE):
            workload.work_unwatched(command)

        assert by_function(export(daemon, "allocated").stdout) == dict.fromkeys(
            C_FUNCTIONS + CXX_FUNCTIONS, 1
        )
        assert by_function(export(daemon, "live").stdout) == {"keep": 1}


@pytest.mark.parametrize("flags", [[], ["--pid", "1"], ["--duration", "1min"]])
def test_allocations_need_a_scope_and_a_duration(daemon, program, flags):
    with Workload(program) as workload:
        flags = [workload.pid if flag == "1" else flag for flag in flags]
        daemon.record(workload.pid)
        refusal = daemon.tracectl("start", "--allocations", *flags, expect=None)

        assert refusal.returncode != 0
        assert "a scope and a duration" in refusal.stderr
        assert not has_breakpoints(workload.pid)


def test_only_the_boosts_scope_has_breakpoints_until_it_ends(daemon, program):
    with Workload(program) as probed, Workload(program) as recorded, Workload(program) as outside:
        daemon.record(probed.pid, recorded.pid)
        assert boost(daemon, probed.pid)["boost"]["pids"] == [probed.pid]
        assert [has_breakpoints(each.pid) for each in (probed, recorded, outside)] == [True, False, False]

        daemon.tracectl("start")
        wait_until(lambda: not has_breakpoints(probed.pid), "the breakpoints to go")


def test_killed_daemon_leaves_no_breakpoint_and_does_not_resume(daemon, program):
    with Workload(program) as workload:
        boost(daemon, workload.pid)
        workload.work_unwatched(FORK)
        family = (workload.pid, child_of(workload.pid))
        # Until the child has its own, any daemon that closes a probe there takes out the inherited ones.
        wait_until(lambda: all(map(has_breakpoints, family)), "the breakpoints")

        daemon.kill()
        wait_until(lambda: not any(map(has_breakpoints, family)), "the breakpoints to go")
        daemon.launch()
        assert daemon.status()["boost"] is None
        workload.work_unwatched(ALLOCATE)


@pytest.mark.parametrize("command", [EXEC, EXEC_IN_THREAD])
def test_forked_process_that_executes_gets_probes(daemon, program, command):
    with Workload(program) as workload:
        boost(daemon, workload.pid)
        workload.work_unwatched(FORK)
        child = child_of(workload.pid)
        wait_until(lambda: has_breakpoints(child), "the child's breakpoints")
        workload.work_unwatched(command)
        await_allocations(daemon, workload, child)


def test_process_has_probes_while_it_is_in_the_cgroup(daemon, program):
    with Cgroups() as cgroups, Workload(program) as workload:
        inside, outside = (cgroups.make(cgroups.unique(name)) for name in ("inside", "outside"))
        daemon.tracectl("start", "--allocations", "--duration", "10min", "--cgroup", inside)
        cgroups.move(workload.pid, inside)
        await_allocations(daemon, workload, workload.pid)

        cgroups.move(workload.pid, outside)
        wait_until(lambda: not has_breakpoints(workload.pid), "the breakpoints to go")


def test_guard_ends_the_boost_and_says_so(daemon, program):
    with Workload(program) as workload:
        daemon.record(workload.pid, frequency_hz=99)
        boost(daemon, workload.pid)
        workload.begin(HAMMER)
        try:
            wait_until(lambda: daemon.status()["boost"] is None, "the guard")
            wait_until(lambda: not has_breakpoints(workload.pid), "the breakpoints to go")
        finally:
            workload.work_unwatched(NOTHING)

        status = daemon.status()
        assert status["recording"]
        assert f"allocator_user (pid {workload.pid}), and the bound is 20%" in status["note"]
        assert status["allocationsNote"] in daemon.log
        assert "the guard ended the boost" in export(daemon, "allocated").stderr
        assert "guard" not in daemon.tracectl("report", "--last", "1h").stderr


def test_program_with_no_known_allocator_gets_a_note(daemon, tmp_path):
    with Workload(allocator_user.build(tmp_path, "gcc", ["-static", "-s"])) as workload:
        note = boost(daemon, workload.pid)["note"]

        assert f"not sampled in allocator_user (pid {workload.pid}): it has no malloc of glibc" in note
        assert not has_breakpoints(workload.pid)


def test_go_program_and_its_neighbour_get_no_return_probes(daemon, tmp_path, program):
    source = workloads.SOURCES / "go_allocator.go"
    with (
        Workload(program) as neighbour,
        Workload(go.build("debian", tmp_path / "go_allocator", source, cgo=True)) as workload,
    ):
        note = boost(daemon, neighbour.pid, workload.pid)["note"]
        for each in (workload, neighbour):
            each.work_unwatched(ALLOCATE)

        assert f"live leaves out go_allocator (pid {workload.pid}): a return probe could crash it" in note
        assert f"live leaves out allocator_user (pid {neighbour.pid}): its return probes would reach" in note
        assert by_function(export(daemon, "allocated").stdout, ["take", "keep"]) == {"take": 1, "keep": 1}
        assert export(daemon, "live", expect=None).stdout == ""


def test_perf_back_end_says_that_it_cannot_probe(tmp_path, program):
    with Daemon(tmp_path, Backend="perf") as daemon, Workload(program) as workload:
        assert "that takes BPF" in boost(daemon, workload.pid)["note"]
        assert not has_breakpoints(workload.pid)


def test_record_sees_a_commands_first_allocations(program):
    flags = ("--memory", "live", "--format", "folded", "-o", "-")
    result = Tracectl()("record", *flags, "--", program, stdin=b"%d\n" % ALLOCATE)

    assert by_function(result.stdout) == {"keep": 1}
