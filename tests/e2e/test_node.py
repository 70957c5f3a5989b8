"""The functions of Node.js are frames, in their places among the native ones, with no flag."""

import re
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import interpreters, needs, node, stacks, tolerances
from harness.commands import now, run, wait_until
from harness.daemon import Daemon
from harness.interpreters import assert_shares, assert_whole_and_named, is_in_order
from harness.node import BUILDS, DEBIAN, NEWEST
from harness.stacks import TRUNCATED, HeldCommand
from harness.ticks import FREQUENCY_HZ
from harness.workloads import Workload

TOTAL = "src/cart.js!total"
SPEND, PAY, WORK, DESCEND = (f"shop.js!{name}" for name in ("spend", "pay", "work", "descend"))
ORDER = ("shop.js!order", "shop.js!pack", "shop.js!ship")
OTHERS = ("node!", "addon.node!")
CALLERS = {(PAY, WORK): 50, ("shop.js!preview", WORK): 30, ("shop.js!remind", WORK): 20}
# The parts of tests/workloads/node/shop.js, with the milliseconds that each gets.
PARTS = {
    "shares": 3000,
    "worker": 200,
    "maglev": 50,
    "maglevDiscarded": 50,
    "turbofanDiscarded": 50,
    "addon": 50,
    "builtin": 50,
    "library": 50,
    "recursion": 50,
    "generator": 50,
    "awaiting": 50,
    "exceptions": 50,
    "names": 50,
    "module": 50,
    "remote": 50,
    "wasm": 50,
    "reload": 240,
    "collection": 300,
}
TIERS = {
    "ignition": ("--max-opt=0",),
    "sparkplug": ("--max-opt=1", "--always-sparkplug"),
    "maglev": ("--max-opt=2", "--maglev"),
    "turbofan": ("--no-maglev",),
}


def has_whole_stacks(daemon, workload):
    since = now()
    workload.work_unwatched(-30)
    return daemon.tracectl.folded("export", "--since", since).percent(TRUNCATED) < 50


@dataclass(frozen=True)
class Tour:
    daemon: Daemon
    windows: dict[str, tuple[str, ...]]

    @staticmethod
    def make(daemon, build, shop, parts, *flags):
        """The program is running before the recording begins."""
        windows = {}
        with Workload(*node.command(build, "--expose-gc", *flags, shop / "shop.js", *parts)) as workload:
            daemon.record(workload.pid)
            wait_until(lambda: has_whole_stacks(daemon, workload), "so large a binary to be read")
            for part, cpu_ms in parts.items():
                since = now()
                workload.work_unwatched(cpu_ms)
                windows[part] = ("--since", since, "--until", now())
            daemon.tracectl("stop")
        return Tour(daemon, windows)

    def export(self, part, *flags):
        return self.daemon.tracectl.folded("export", *self.windows[part], *flags)

    def __getitem__(self, part):
        return self.export(part)


def is_script(frame):
    return frame.partition("!")[0].endswith((".js", ".mjs", "(eval)"))


def everything(profile):
    return stacks.worst(profile, lambda _: False)


def chains(profile, first, last=TOTAL):
    """The frames of scripts, builtins and the addon between these two.

    One sample alone does not count: V8's own tables are vague about a few instructions.
    """
    found = Counter()
    for stack, ns in profile.stacks.items():
        if first in stack and last in stack:
            between = stack[stack.index(first) + 1 : stack.index(last)]
            found[tuple(each for each in between if is_script(each) or each.startswith(OTHERS))] += ns
    assert found, everything(profile)
    return {chain for chain, ns in found.items() if ns > 1.5e9 / FREQUENCY_HZ}


def assert_whole(profile):
    """Debian's libraries are stripped."""
    assert_whole_and_named(
        profile, "libnode.so.108", "libuv.so.1.0.0", "libc.so.6", "libstdc++.so.6.0.30", "[vdso]"
    )


def assert_callers(profile):
    """V8 gives a few instructions of an inlined loop the position of its call."""
    assert_shares(profile, WORK, {chain[:1]: percent for chain, percent in CALLERS.items()})
    assert profile.inclusive_ns(WORK, TOTAL) > 0.75 * profile.inclusive_ns(SPEND), everything(profile)
    assert chains(profile, SPEND) == set(CALLERS)
    assert_whole(profile)


@pytest.fixture(scope="module")
def shop(new_folder):
    return node.deploy(new_folder())


@pytest.fixture
def daemon(new_daemon):
    """Not shared, since reading one large binary after another uses up MaxCPU's savings."""
    return new_daemon(Backend="bpf", ChunkSec=60)


@pytest.fixture(scope="module", params=interpreters.params(BUILDS))
def tour(request, new_folder, shop):
    needs.root("sampling")
    with Daemon(new_folder(), Backend="bpf", ChunkSec=60) as daemon:
        yield Tour.make(daemon, request.param, shop, PARTS)


@pytest.mark.lengthy
def test_callers_get_their_shares_through_warm_up_inlining_and_deoptimisation(tour):
    profile = tour["shares"]

    assert profile.processes == {"shop.js"}
    assert_callers(profile)


def test_worker_thread_has_its_own_frames(tour):
    profile = tour["worker"]

    assert chains(profile, "shop.js!(top level)") == {("shop.js!takeTurns", SPEND, *each) for each in CALLERS}
    assert not any("shop.js!serve" in stack for stack in profile.stacks if TOTAL in stack)


@pytest.mark.parametrize(
    ("part", "between"),
    [
        ("maglev", (*ORDER, SPEND)),
        ("maglevDiscarded", (*ORDER, SPEND)),
        ("turbofanDiscarded", (*ORDER, SPEND)),
        ("addon", (SPEND, "shop.js!(anonymous)", "addon.node!call_back")),
        ("builtin", (SPEND, "shop.js!(anonymous)", "node!sort")),
        ("recursion", (*[DESCEND] * 501, "shop.js!recursion.(anonymous)", SPEND)),
        ("generator", (SPEND, "shop.js!generator.(anonymous)", "node!next", "shop.js!generate")),
        ("awaiting", (SPEND,)),
        ("remote", (SPEND, "far away.js!fetched")),
        ("names", (SPEND, "shop.js!names.(anonymous)", "shop.js!prüfe合計", "shop.js!Legacy.price")),
        ("module", ("src/tax.mjs!run", "shop.js!module.(anonymous)", SPEND)),
    ],
)
def test_frames_are_those_of_the_source(tour, part, between):
    assert chains(tour[part], f"shop.js!{part}") == {(*between, PAY, WORK)}


def test_library_without_frame_pointers_has_its_callers(tour):
    profile = tour["library"]
    hashing = [stack for stack in profile.stacks if "PBKDF2Traits" in ";".join(stack)]

    assert hashing, everything(profile)
    uncut = [stack for stack in hashing if stack[1] != TRUNCATED]
    assert all(is_in_order(stack, SPEND, "node:internal/crypto/pbkdf2!pbkdf2Sync") for stack in uncut)
    assert sum(map(profile.stacks.get, uncut)) > 0.8 * sum(map(profile.stacks.get, hashing))


def test_thrown_exception_has_the_frames_that_it_leaves(tour):
    found = chains(tour["exceptions"], "shop.js!attempt", "node!parse")

    assert found == {(*[DESCEND] * 6, "shop.js!(anonymous)")}


def test_webassembly_is_not_taken_for_its_caller(tour):
    profile = tour["wasm"]

    assert profile.inclusive_ns("node!(WebAssembly)") > 0.5 * profile.inclusive_ns(SPEND), everything(profile)


def test_new_code_gets_its_own_names(tour):
    """Each version runs at a depth of its own."""
    assert chains(tour["reload"], "shop.js!reload") == {
        (
            *[DESCEND] * (i + 1),
            "shop.js!reload.(anonymous)",
            SPEND,
            f"(eval)!outer{i}",
            f"(eval)!inner{i}",
            WORK,
        )
        for i in range(8)
    }


def assert_right_while_collecting(profile, min_whole_percent):
    def is_uncut(stack):
        return stack[1] != TRUNCATED

    collecting = [stack for stack in profile.stacks if any("Heap::CollectGarbage" in each for each in stack)]
    assert any("shop.js!fill" in stack for stack in collecting), everything(profile)
    assert chains(profile, "shop.js!collection", "shop.js!fill") == {(SPEND, "shop.js!collect")}
    whole = stacks.percent_of(profile, is_uncut)
    assert whole == tolerances.between(min_whole_percent, 101), stacks.worst(profile, is_uncut)


def test_frames_are_right_while_the_collector_moves_them(tour):
    assert_right_while_collecting(tour["collection"], 95)  # of few samples


def test_native_shows_the_glue(tour):
    def count_frames(profile):
        return max(len(stack) for stack in profile.stacks if stack[-1] == TOTAL)

    assert count_frames(tour.export("addon", "--native")) > count_frames(tour["addon"])


def test_frame_has_the_line_that_runs(tour, shop, tmp_path):
    """Sparkplug's code, and a leaf of Ignition's, has the line on which its function starts."""
    tour.daemon.tracectl("export", *tour.windows["shares"][:2], "-o", tmp_path / "lines.pb.gz")
    pprof = (needs.program("go"), "tool", "pprof", "-symbolize=none", "-top", "-lines", "-nodefraction=0")
    table = run(*pprof, "-sample_index=0", tmp_path / "lines.pb.gz").stdout

    for function, file, mark in (
        ("total", "src/cart.js", "// hot"),
        ("work", "shop.js", "// calls total"),
        ("pack", "shop.js", "// calls ship"),
        ("generator", "shop.js", "// runs once"),
    ):
        rows = re.findall(rf"(\d+) +\S+% +\S*\b{function} {re.escape(str(shop / file))}:(\d+)", table)
        counts = Counter({int(line): int(count) for count, line in rows})
        [line] = (i + 1 for i, text in enumerate((shop / file).read_text().splitlines()) if mark in text)
        assert counts[line] > 0.5 * counts.total() > 0, table
        assert sum(count for each, count in counts.items() if abs(each - line) > 2) <= 0.01 * counts.total()


def test_short_script_is_named_the_same_after_a_deploy_that_moves_and_edits_it(daemon, shop, new_folder):
    moved = shutil.copytree(shop, new_folder() / "elsewhere")
    (moved / "shop.js").write_text("\n" * 7 + (shop / "shop.js").read_text())
    with HeldCommand([str(word) for word in node.command(NEWEST, moved / "shop.js", "brief")]) as command:
        daemon.record(command.pid)
        since = now()
        command.run()
        daemon.tracectl("stop")

    profile = daemon.tracectl.folded("export", "--since", since)
    assert profile.inclusive_ns("shop.js!(top level)", SPEND, PAY, WORK, TOTAL) > 45e6, everything(profile)


def test_waiting_thread_has_its_frames(new_daemon, shop):
    daemon = new_daemon(Backend="bpf")

    with Workload(*node.command(DEBIAN, shop / "shop.js", "nap")) as workload:
        daemon.tracectl("start", "--off-cpu", f"--pid={workload.pid}")
        workload.work_unwatched(300)
        daemon.tracectl("stop")

    assert (
        daemon.tracectl.folded("export", "--time", "blocked").inclusive_ns("shop.js!nap", "node!wait") > 250e6
    )


@pytest.mark.matrix
@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("build", [build for build in BUILDS if build.is_at_least(22)], ids=str)
def test_each_tier_gives_the_same_frames(build, tier, daemon, shop):
    profile = Tour.make(daemon, build, shop, {"shares": 1500}, *TIERS[tier])["shares"]

    assert_callers(profile)


@pytest.mark.matrix
@pytest.mark.parametrize("build", BUILDS, ids=str)
def test_frames_are_right_while_every_collection_compacts(build, daemon, shop):
    flags = ("--compact-on-every-full-gc", "--max-semi-space-size=1")

    assert_right_while_collecting(
        Tour.make(daemon, build, shop, {"collection": 2000}, *flags)["collection"], 99
    )


@pytest.mark.matrix
def test_unknown_version_has_native_frames_and_a_reason(daemon, shop, new_folder):
    [library] = (NEWEST.prefix / "lib").glob("libnode.so.*")
    copy = Path(shutil.copy(library, new_folder()))
    symbol = re.search(r"(\w+) D _ZN2v88internal7Version6major_E", run("nm", "-D", copy).stdout)
    start, offset = re.search(r" \.data +PROGBITS +(\w+) (\w+)", run("readelf", "-SW", copy).stdout).groups()

    settings = (f"LD_PRELOAD={copy}", f"LD_LIBRARY_PATH={library.parent}")
    with Workload("env", *settings, NEWEST.program, shop / "shop.js", "shares") as workload:
        with copy.open("r+b") as file:  # only now, since V8 checks its version as it starts
            file.seek(int(symbol[1], 16) - int(start, 16) + int(offset, 16))
            file.write(bytes([99]))
        daemon.record(workload.pid)
        since = now()
        workload.work_unwatched(300)
        profile = daemon.tracectl.folded("export", "--since", since)
        status = daemon.tracectl("status", "--full").stdout
        daemon.tracectl("stop")

    assert not any(map(is_script, profile.frames))
    assert profile.percent(TRUNCATED) > 50
    assert "the frames of V8 99.6 can't be read: this version is not known" in " ".join(status.split())
