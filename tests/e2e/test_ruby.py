"""Ruby's methods are frames, in their places among the native ones."""

import os
import re
import shutil
import signal
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import interpreters, needs, ruby, stacks
from harness.commands import now, run, wait_until
from harness.daemon import Daemon
from harness.folded import Profile
from harness.interpreters import assert_shares, assert_whole_and_named, is_in_order
from harness.ruby import BUILDS, DEBIAN, NEWEST, YJIT, YJIT_BUILDS
from harness.stacks import TRUNCATED, HeldCommand
from harness.workloads import SOURCES, Workload

TOTAL = "app/models/cart.rb!Cart#total"
SHOP, IN_SHOP = "shop.rb!Shop#", "shop.rb!block in Shop#"
CALL_BACK = ("ruby!Native.call_back", "native.so!call_back")
# The methods of tests/workloads/ruby/shop.rb, with the milliseconds that each gets.
PARTS = {
    "shares": 3600,
    "forked": 80,
    "enumerator": 50,
    "fibers": 50,
    "exceptions": 50,
    "recursion": 50,
    "native_recursion": 50,
    "c_from_c": 50,
    "unlocked": 100,
    "anonymous": 50,
    "lines": 200,
    "reload": 400,
    "compaction": 100,
}


def through_callback(method):
    return f"lib/callers.rb!{method}", *CALL_BACK, f"lib/callers.rb!block in {method}"


PAY = through_callback("Billing::Checkout#pay")
CALLERS = {PAY: 60, through_callback("Billing::Checkout.preview"): 30, through_callback("Mailer#remind"): 10}


def is_ruby(frame):
    module = frame.partition("!")[0]
    return module.endswith(".rb") or module in ("ruby", "native.so")


def chains_to(profile, callee=TOTAL):
    """In whole stacks, the frames of Ruby and of the extension from a part's start to the callee."""
    whole = (stack for stack in profile.stacks if callee in stack and stack[1] != TRUNCATED)
    chains = {tuple(filter(is_ruby, stack[1 : stack.index(callee)])) for stack in whole}
    start = ("shop.rb!<main>", "ruby!Kernel#public_send")
    return {chain[2:] if chain[:2] == start else chain for chain in chains}


def having(profile, frame):
    found = Profile(Counter({stack: ns for stack, ns in profile.stacks.items() if frame in stack}))
    assert found.stacks, stacks.worst(profile, lambda _: False)
    return found


def assert_whole(profile):
    def starts_in_libc(stack):
        return stack[1].startswith("libc.so.6!")

    assert stacks.percent_of(profile, starts_in_libc) > 90, stacks.worst(profile, starts_in_libc)


@dataclass(frozen=True)
class Tour:
    daemon: Daemon
    windows: dict[str, tuple[str, ...]]
    is_compiled: bool

    @staticmethod
    def make(daemon, command, parts):
        """The program is running before the recording begins."""
        windows = {}
        with Workload(*command, *parts) as workload:
            daemon.record(workload.pid)
            for part, cpu_ms in parts.items():
                since = now()
                workload.work_unwatched(cpu_ms)
                windows[part] = ("--since", since, "--until", now())
            daemon.tracectl("stop")
        return Tour(daemon, windows, "--yjit" in command)

    def __getitem__(self, part):
        return self.daemon.tracectl.folded("export", *self.windows[part])


@pytest.fixture(scope="module")
def shop(new_folder):
    return ruby.deploy(new_folder())


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(Backend="bpf", ChunkSec=60)


def with_flags(builds, *flags):
    return [
        pytest.param((*each.values, flags), id=each.id + "".join(flags[:1]), marks=each.marks)
        for each in interpreters.params(builds)
    ]


@pytest.fixture(scope="module", params=[*with_flags(BUILDS), *with_flags(YJIT_BUILDS, *YJIT)])
def tour(request, shop, new_folder):
    needs.root("sampling")
    build, flags = request.param
    with Daemon(new_folder(), Backend="bpf", ChunkSec=60) as daemon:
        yield Tour.make(daemon, (build.program, *flags, shop / "shop.rb"), PARTS)


def test_callers_get_their_shares_through_a_native_callback_on_threads(tour):
    profile = tour["shares"]

    assert profile.processes == {"shop.rb"}
    assert_shares(profile, TOTAL, CALLERS)
    assert_whole_and_named(profile, "libc.so.6", "[vdso]")
    assert_whole(profile)
    start = ("shop.rb!block (2 levels) in Shop#shares", f"{SHOP}take_turns")
    assert chains_to(profile) == {(*start, *callers) for callers in CALLERS}
    assert profile.percent(*start, *PAY, TOTAL) > 55, "the interpreter's own frames are folded"


def test_native_view_has_the_interpreter_and_what_it_compiled(tour):
    profile = having(tour.daemon.tracectl.folded("export", "--native", *tour.windows["shares"]), TOTAL)
    in_library = stacks.percent_of(profile, lambda stack: stack[-1].startswith("libruby"))

    assert all(any(frame.startswith("libruby") for frame in stack) for stack in profile.stacks)
    assert in_library < 30 if tour.is_compiled else in_library > 70


def test_forked_child_is_walked(tour):
    profile = having(tour["forked"], TOTAL)

    assert profile.percent("shop.rb!Object#in_child", TOTAL) > 90
    assert profile.total_ns > 50e6
    assert_whole(profile)


def test_fibers_and_enumerators_have_whole_stacks_of_their_own(tour):
    fiber, enumerator = having(tour["fibers"], TOTAL), having(tour["enumerator"], TOTAL)

    assert chains_to(fiber) == {
        ("shop.rb!block (2 levels) in Shop#fibers", f"{SHOP}in_fiber", *CALL_BACK, f"{IN_SHOP}in_fiber")
    }
    assert chains_to(enumerator) == {
        (
            "ruby!Enumerator#each",
            "ruby!Enumerator::Generator#each",
            f"{IN_SHOP}enumerator",
            "ruby!Kernel#loop",
            "shop.rb!block (2 levels) in Shop#enumerator",
        )
    }
    assert stacks.percent_of(fiber + enumerator, lambda stack: stack[1] != TRUNCATED) > 95


def test_exception_leaves_no_frame_behind(tour):
    assert chains_to(tour["exceptions"]) == {
        (
            f"{SHOP}exceptions",
            "ruby!Integer#times",
            f"{IN_SHOP}exceptions",
            f"{SHOP}recover",
            "shop.rb!rescue in Shop#recover",
        )
    }


def test_recursion_keeps_every_frame(tour):
    profile = tour["recursion"]

    assert chains_to(profile) == {(f"{SHOP}recursion", *[f"{SHOP}descend"] * 500)}
    assert_whole(profile)


def test_recursion_beyond_the_copy_of_the_native_stack_keeps_rubys_frames_and_is_marked(tour):
    profile = having(tour["native_recursion"], TOTAL)
    level = (f"{SHOP}bounce", *CALL_BACK, f"{IN_SHOP}bounce")

    assert profile.percent(*level * 10, TOTAL) > 90
    for stack in profile.stacks:
        assert stack.count(f"{SHOP}bounce") == stack.count(f"{IN_SHOP}bounce") == 250
        assert stack[1] == TRUNCATED or (tour.is_compiled and is_in_order(stack, *level * 250))


def test_c_method_that_an_extension_calls_comes_after_it(tour):
    assert chains_to(tour["c_from_c"]) == {
        (
            f"{SHOP}c_from_c",
            "ruby!Native.call_each",
            "native.so!call_each",
            "ruby!Array#each_index",
            f"{IN_SHOP}c_from_c",
        )
    }


def test_thread_without_the_lock_has_its_own_frames(tour):
    profile = tour["unlocked"]

    assert chains_to(profile, "native.so!spin") == {
        (f"{IN_SHOP}unlocked", "ruby!Native.spin_unlocked", "native.so!spin_unlocked")
    }
    assert chains_to(profile) == {(f"{SHOP}unlocked",)}


def test_method_of_a_nameless_class_has_a_plain_name(tour):
    assert chains_to(tour["anonymous"]) == {(f"{SHOP}anonymous", "shop.rb!sum")}


def line_of(file, text):
    lines = (SOURCES / "ruby" / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def test_line_is_the_one_that_runs_or_else_none(tour, shop, tmp_path):
    tour.daemon.tracectl("export", *tour.windows["lines"], "-o", tmp_path / "lines.pb.gz")
    pprof = (needs.program("go"), "tool", "pprof", "-symbolize=none", "-top", "-lines", "-nodefraction=0")
    table = run(*pprof, "-sample_index=0", tmp_path / "lines.pb.gz").stdout

    def counts(function, path):
        rows = re.findall(rf"(\d+) +\S+% +\S*{function} {re.escape(str(path))}(?::(\d+))?$", table, re.M)
        return Counter({int(line or 0): int(count) for count, line in rows})

    calls = counts("Shop#lines", shop / "shop.rb")
    long, short = line_of("shop.rb", "three quarters"), line_of("shop.rb", "one quarter")
    assert calls[long] > calls[short] > 0.1 * calls.total(), table
    assert calls[long] + calls[short] > 0.95 * calls.total(), table
    far = counts("Shop#far", "far.rb")
    assert far[1302] > 0.8 * (far.total() - far[0]) > 0, table

    leaves = counts("Cart#add_up", shop / "app/models/cart.rb")
    expected = 0 if tour.is_compiled else line_of("app/models/cart.rb", "loop of add_up")
    assert leaves[expected] > 0.9 * leaves.total(), table


def test_new_code_at_the_same_addresses_gets_its_own_names(tour):
    calls = {chain[chain.index(f"{SHOP}load_plugin") + 2 :] for chain in chains_to(tour["reload"])}

    def calls_of(number):
        outer = (f"plugin{number}.rb!<compiled>", f"plugin{number}.rb!<class:Plugin{number}>")
        return {outer, (*outer, f"plugin{number}.rb!Plugin{number}#run")}

    expected = {call for number in range(10, 50) for call in calls_of(number)}
    assert calls <= expected
    assert len(calls) >= 0.9 * len(expected)


def test_names_outlast_compaction(tour):
    """A method that is first seen while it moves cuts stacks, until it is tried again a second later."""
    whole = (f"{SHOP}compaction", "ruby!Integer#times", f"{IN_SHOP}compaction", *PAY)
    profile = having(tour["compaction"], TOTAL)

    assert profile.percent(*PAY, TOTAL) > 90
    assert chains_to(profile) <= {whole}


@pytest.mark.parametrize("build", interpreters.params(BUILDS))
def test_script_of_100_ms_is_named(build, daemon, shop):
    with HeldCommand([build.program, "--disable-gems", shop / "brief.rb"]) as command:
        daemon.record(command.pid)
        since = now()
        command.run()
        daemon.tracectl("stop")

    profile = daemon.tracectl.folded("export", "--since", since)
    assert profile.inclusive_ns("brief.rb!<main>", TOTAL) > 45e6, stacks.worst(profile, lambda _: False)


@pytest.mark.parametrize("build", interpreters.params(BUILDS))
def test_child_that_is_gone_before_the_daemon_wakes_is_named(build, daemon, shop):
    """The script is loaded by another, as under Bundler."""
    with Workload(build.program, shop / "launcher.rb", "anonymous", "forked") as workload:
        daemon.record(workload.pid)
        since = now()
        workload.work_unwatched(30)
        wait_until(lambda: TOTAL in daemon.tracectl.folded("export", "--since", since).frames, "its frames")
        since = now()
        os.kill(daemon.pid, signal.SIGSTOP)
        try:
            workload.work_unwatched(50)
        finally:
            os.kill(daemon.pid, signal.SIGCONT)
        daemon.tracectl("stop")

    profile = having(daemon.tracectl.folded("export", "--since", since), TOTAL)
    assert profile.percent("launcher.rb!<main>", "ruby!Kernel#load", "shop.rb!<top (required)>") > 90
    assert profile.percent("shop.rb!Object#in_child", TOTAL) > 90


def library_of(build):
    return Path(re.search(r"libruby\S* => (\S+)", run("ldd", build.program).stdout)[1])


def test_library_and_sources_of_a_container_are_found(daemon, shop, new_folder):
    """Only the container has anything in that folder."""
    inside, library = new_folder(), library_of(DEBIAN)
    enter = f'mount -t tmpfs none {inside} && cp -r {shop} {library} {inside} && exec "$@"'
    container = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", enter, "sh")
    command = ("env", f"LD_LIBRARY_PATH={inside}", DEBIAN.program, inside / "shop/shop.rb")

    with HeldCommand([*container, *command, "shares"]) as held:
        daemon.record(held.pid)
        since = now()
        held.run(b"300\n")
        daemon.tracectl("stop")

    profile = having(daemon.tracectl.folded("export", "--since", since), TOTAL)
    assert profile.percent(*PAY, TOTAL) > 40
    assert_whole(profile)


def test_threads_that_share_a_native_one_have_whole_stacks_of_their_own(daemon, shop):
    command = ("env", "RUBY_MN_THREADS=1", NEWEST.program, shop / "shop.rb")
    profile = having(Tour.make(daemon, command, {"shares": 200})["shares"], TOTAL)

    assert profile.percent(*PAY, TOTAL) > 40
    assert stacks.percent_of(profile, lambda stack: stack[1].endswith("in Shop#shares")) > 95


def test_code_of_zjit_is_unwound(daemon, shop):
    command = (NEWEST.program, "--zjit", "--zjit-call-threshold=1", shop / "shop.rb")
    profile = having(Tour.make(daemon, command, {"shares": 200})["shares"], TOTAL)

    assert profile.percent(*PAY, TOTAL) > 40
    assert_whole(profile)


# As an editor or a server loads its plugin, so the library's thread variables lie on the heap.
HOST = b"""
#include <dlfcn.h>
#define CALL(type, name, ...) ((type (*)()) dlsym(library, #name))(__VA_ARGS__)
int main(int argc, char **argv) {
        void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
        CALL(void, ruby_init_stack, &library);
        CALL(void, ruby_init);
        return CALL(int, ruby_run_node, CALL(void *, ruby_options, argc - 1, argv + 1));
}
"""


def test_library_that_a_program_loads_is_walked(daemon, shop, tmp_path):
    run("gcc", "-std=gnu11", "-o", tmp_path / "host", "-x", "c", "-", stdin=HOST)
    command = (tmp_path / "host", library_of(DEBIAN), shop / "shop.rb")
    tour = Tour.make(daemon, command, {"shares": 200, "lines": 50})

    assert tour["shares"].percent(*PAY, TOTAL) > 40
    assert tour["lines"].percent("host!main", "shop.rb!<main>") > 80


def test_method_with_a_huge_name_cuts_the_stack(daemon, shop):
    profile = having(
        Tour.make(daemon, (DEBIAN.program, shop / "shop.rb"), {"huge_name": 50})["huge_name"], TOTAL
    )

    assert {stack[1:3] for stack in profile.stacks} == {(TRUNCATED, TOTAL)}


def test_waiting_thread_has_its_frames(daemon, shop):
    with Workload(DEBIAN.program, shop / "shop.rb", "nap") as workload:
        daemon.tracectl("start", "--off-cpu", f"--pid={workload.pid}")
        workload.work_unwatched(300)
        daemon.tracectl("stop")

    assert (
        daemon.tracectl.folded("export", "--time", "blocked").inclusive_ns(f"{SHOP}nap", "ruby!Kernel#sleep")
        > 250e6
    )


@pytest.mark.parametrize(
    ("symbol", "value", "reason"),
    [
        ("ruby_version", b"9", "this version is not known"),
        ("ruby_patchlevel", b"\xff" * 4, "it is a preview"),
    ],
)
def test_build_that_is_not_known_is_refused_with_the_reason(symbol, value, reason, daemon, shop, new_folder):
    library = Path(shutil.copy(library_of(DEBIAN), new_folder()))
    # Read-only data lies at its own address in the file.
    offset = int(re.search(rf"(\w+) R {symbol}$", run("nm", "-D", library).stdout, re.M)[1], 16)
    with library.open("r+b") as file:
        file.seek(offset)
        file.write(value)

    command = ("env", f"LD_PRELOAD={library}", DEBIAN.program, "--disable-gems", shop / "shop.rb", "lines")
    with Workload(*command) as workload:
        daemon.record(workload.pid)
        since = now()
        workload.work_unwatched(100)
        wait_until(lambda: reason in daemon.tracectl("status", "--full").stdout, "the reason", 10)
        daemon.tracectl("stop")

    profile = daemon.tracectl.folded("export", "--since", since)
    assert not [frame for frame in profile.frames if ".rb!" in frame]
    assert stacks.percent_of(profile, lambda stack: stack[1] == TRUNCATED) > 90
