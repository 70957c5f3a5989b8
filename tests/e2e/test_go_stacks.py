"""Work that Go does off a goroutine's stack lies under that goroutine's callers, or is marked."""

import re
from collections import Counter

import pytest

from harness import go, needs
from harness.daemon import Daemon
from harness.folded import Profile
from harness.stacks import TRUNCATED, is_kernel
from harness.workloads import SOURCES, Workload

# Patterns match the user frames joined by ";", without their modules.
ANY = r"(;[^;]+)*"
MAIN = r"runtime\.goexit;runtime\.main;main\.main;main\.repeat"
INTO_C = r"(main\._Cfunc_\w+;)+runtime\.cgocall(;runtime\.asmcgocall)+;_cgo_\w+"
INTO_GO = r"c_calls_back;calledBack;crosscall2(;runtime\.cgocallback\w*)+;_cgoexp_\w+;main\.calledBack"
HANDLER = rf"runtime\.(sigtramp|cgoSigtramp);runtime\.sigtrampgo{ANY}"
NESTED = rf"{MAIN};main\.callBack;{INTO_C};{INTO_GO};{INTO_C};{INTO_GO}"
# Most of a signal's time is the kernel's, so one turn has only about ten samples in the handler.
SIGNAL_TURNS = 3
# What selects a stack, and all that such a stack may be. A selector leaves out the other, rare ways to get
# there: a new thread notes its creator's callers, and a signal may land in any system call.
GO_PATHS = {
    "morestack": (
        r"main\.descend;.*copystack",
        rf"runtime\.goexit;[^;]+;main\.outgrow(;main\.descend)+;runtime\.morestack;runtime\.newstack{ANY}",
    ),
    "systemstack": (
        r"^(?!.*runtime\.(mcommoninit|mProf_Malloc)).*runtime\.callers\.func1",
        rf"{MAIN};main\.system(;runtime\.Callers)?;runtime\.callers(;runtime\.systemstack)+;[^;]+{ANY}",
    ),
    "vdso": (
        r"^(?!.*runtime\.gc).*time\.now",
        rf"{MAIN};main\.clock;time\.Now(;time\.runtimeNow)?;time\.now{ANY}",
    ),
    "signal": (
        r"^(?!.*(cpuNanoseconds|Getpid|Gettid|poll|sysmon|VMAName)).*Syscall6;runtime\.sigreturn.*sigtrampgo",
        rf"{MAIN};main\.signal(;[^;]*[sS]yscall[^;]*)+;runtime\.sigreturn\w*;{HANDLER}",
    ),
    "fault": (r"runtime\.sigpanic", rf"{MAIN};main\.fault;main\.load;runtime\.sigpanic0?{ANY}"),
}
C_PATHS = {
    "call": (r"^(?!.*cgocallback).*;c_leaf$", rf"{MAIN};main\.callC;{INTO_C};c_leaf"),
    "nested callbacks": (r"^(?!.*c_thread).*calledBack;main\.spin$", rf"{NESTED};main\.spin"),
    "call from a callback": (r"^(?!.*c_thread).*calledBack.*;c_leaf$", rf"{NESTED};{INTO_C};c_leaf"),
    "thread of C": (r"c_thread.*main\.spin$", rf"[^;]+;[^;]+;c_thread;{INTO_GO};main\.spin"),
    "signal": (
        r"c_signals.*sigtrampgo",
        rf"{MAIN};main\.signalInC;{INTO_C};c_signals(;[^;]+)+;{HANDLER}",
    ),
}


def spelled(profile: Profile) -> Counter[str]:
    totals: Counter[str] = Counter()
    for stack, ns in profile.stacks.items():
        frames = (frame.rpartition("!")[2] for frame in stack[1:] if not is_kernel(frame))
        totals[";".join(frames).replace(".abi0", "")] += ns
    return totals


def select(stacks: Counter[str], pattern: str) -> Counter[str]:
    return Counter({stack: ns for stack, ns in stacks.items() if re.search(pattern, stack)})


def assert_path(stacks: Counter[str], backend: str, selector: str, expected: str) -> None:
    """Each stack is right or marked, and with BPF next to none is marked."""
    selected = select(stacks, selector)
    whole = selected - select(selected, re.escape(TRUNCATED))
    assert [stack for stack in whole if not re.fullmatch(expected, stack)] == []
    if backend == "bpf":
        assert whole.total() > 0.9 * selected.total(), selected or stacks


@pytest.fixture(scope="module", params=go.VERSIONS)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def pure_program(version, new_folder):
    return go.build(version, new_folder() / "switches", SOURCES / "switches.go")


@pytest.fixture(scope="module")
def c_program(version, new_folder):
    sources = (SOURCES / "switches.go", SOURCES / "switches_c.go")
    return go.build(version, new_folder() / "switches", *sources, cgo=True)


@pytest.fixture(scope="module")
def record(backend, new_folder):
    def make(*command):
        with Daemon(new_folder(), Backend=backend) as daemon, Workload(*command) as workload:
            daemon.record(workload.pid)
            workload.work(250)
            return spelled(daemon.tracectl.folded("export"))

    return make


@pytest.fixture(scope="module")
def in_go(record, pure_program):
    return record(
        pure_program, "grow", "yield", "system", "clock", *SIGNAL_TURNS * ["signal"], "fault", "preempt"
    )


@pytest.fixture(scope="module")
def through_c(record, c_program):
    return record(c_program, "callC", "callBack", "cThread", *SIGNAL_TURNS * ["signalInC"])


@pytest.mark.parametrize("path", GO_PATHS)
def test_runtime_s_work_lies_under_the_goroutine_that_asked_for_it(in_go, backend, path):
    assert_path(in_go, backend, *GO_PATHS[path])


@pytest.mark.parametrize("path", C_PATHS)
def test_calls_between_go_and_c_have_the_callers_of_both(through_c, backend, path):
    assert_path(through_c, backend, *C_PATHS[path])


def test_scheduler_s_work_lies_under_no_goroutine(in_go):
    scheduling = select(in_go, r"runtime\.schedule\b")

    assert select(scheduling, r"^runtime\.mcall;").total() > 0.8 * scheduling.total()
    assert select(scheduling, r"main\..*runtime\.schedule\b") == {}


def test_goroutine_is_the_caller_of_its_own_way_out_alone(in_go):
    assert select(in_go, r"main\.answer;.*gosched_m|main\.yield;.*park_m|main\.repeat;.*goexit0") == {}


def test_no_whole_stack_starts_in_the_middle(in_go, through_c, backend):
    stacks = in_go + through_c
    roots = r"^(runtime\.(goexit|mstart|rt0_go|clone)|_*clone3?|\?|runtime\.(mcall|morestack))(;|$)"
    cut = select(stacks, re.escape(TRUNCATED))

    assert stacks - cut - select(stacks, roots) - select(stacks, "^$") == {}
    assert select(stacks, r"^runtime\.morestack;.*copystack") == {}
    if backend == "bpf":
        assert cut.total() < 0.01 * stacks.total(), cut


def test_waits_in_c_lie_under_their_goroutines_whether_they_have_ended_or_not(c_program, new_daemon):
    needs.root("the daemon")
    daemon = new_daemon(Backend="bpf")
    with Workload(c_program, "nap") as workload:
        daemon.tracectl("start", "--off-cpu", "--pid", workload.pid)
        workload.work(2)
        stacks = spelled(daemon.tracectl.folded("export", "--time=blocked"))

    callers = rf"({MAIN};main\.nap|runtime\.goexit;main\.sleepForGood)"
    assert_path(stacks, "bpf", ";c_sleeps", rf"{callers};{INTO_C};c_sleeps{ANY}")
    assert select(stacks, r"main\.nap;.*c_sleeps")
    assert select(stacks, r"main\.sleepForGood;.*c_sleeps")
