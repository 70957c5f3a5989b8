"""Java's methods are frames with no flag, inlined or not, with their lines, and never wrong ones."""

import json
import math
import re
import zipfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import java, needs, pprof
from harness.commands import run, wait_until
from harness.daemon import Daemon
from harness.folded import Profile
from harness.interpreters import Build, assert_shares, assert_whole_and_named, is_in_order, params
from harness.stacks import TRUNCATED, HeldCommand, percent_of, worst
from harness.workloads import Workload

PART_MS = 250
# With less time in `shares`, one stall of the CPU could take up its tolerance.
PARTS = "shares shares shares shares calls intrinsics jni recursion garbage"
STRIPPED = ("libc.so.6", "[vdso]")
TOTAL = "shop!Shop$Cart.total"
MAIN = "shop!Shop.main"
NATIVE = re.compile(r"vmlinux!|[\w.]+\.so[.\d]*!")
# A machine with one core or little memory would get the serial collector.
G1 = "-XX:+UseG1GC"


@dataclass(frozen=True)
class Recorded:
    daemon: Daemon
    profile: Profile

    def under(self, frame):
        stacks = {stack: ns for stack, ns in self.profile.stacks.items() if frame in stack}
        assert stacks, f"no stack has {frame}:\n{worst(self.profile, lambda _: False)}"
        return Profile(Counter(stacks))


@contextmanager
def record(new_folder, command, ms=PART_MS, backend="bpf"):
    needs.root("sampling")
    with Daemon(new_folder(), Backend=backend) as daemon:
        with Workload(*command) as workload:
            daemon.record(workload.pid)
            workload.work_unwatched(ms)
            daemon.tracectl("stop")
        yield Recorded(daemon, daemon.tracectl.folded("export"))


@pytest.fixture(scope="module", params=params(java.BUILDS))
def build(request) -> Build:
    return request.param


@pytest.fixture(scope="module")
def recorded(build, new_folder):
    with record(new_folder, java.shop(build, PARTS, G1)) as recording:
        yield recording


def java_frames(stack):
    return [frame.removeprefix("shop!") for frame in stack if frame.startswith("shop!")]


def assert_sound(recorded, cut_percent):
    """Chance may cut a few stacks of a brief recording, as in the midst of a deoptimisation."""

    def is_right(stack):
        return TRUNCATED not in stack and "[anon]!?" not in stack

    assert percent_of(recorded.profile, is_right) == pytest.approx(100, abs=cut_percent), worst(
        recorded.profile, is_right
    )
    assert_whole_and_named(recorded.under(MAIN), *STRIPPED)  # for its names


def assert_three_callers(recorded, cut_percent=1, stray_percent=0):
    percents = {"browse": 60, "search": 30, "checkout": 10}
    callers = {(MAIN, "shop!Shop.serve", f"shop!Shop.{name}"): share for name, share in percents.items()}
    assert_shares(recorded.profile, TOTAL, callers)
    assert recorded.under(TOTAL).total_ns > 0.85 * recorded.under("shop!Shop.serve").total_ns

    # Each lambda has one caller run, so an inlined name that was wrong would show.
    def has_own_caller(stack):
        if TRUNCATED in stack:
            return True
        before, _, *after = java_frames(stack[stack.index("shop!Shop.serve") - 1 :])
        return after[:1] in ([], [f"Shop.{list(percents)[int(before[-1])]}"])

    served = recorded.under("shop!Shop.serve")
    stray_ns = sum(ns for stack, ns in served.stacks.items() if not has_own_caller(stack))
    assert 100 * stray_ns <= stray_percent * served.total_ns, worst(served, has_own_caller)
    assert_sound(recorded, cut_percent)


def test_three_callers_share_a_callee_through_warm_up_inlining_and_deoptimisation(recorded):
    assert_three_callers(recorded)


def test_brief_calls_keep_their_callers_in_stubs_prologues_and_epilogues(recorded):
    def has_caller(stack):
        return "shop!Shop.applyRules" in stack

    calls = recorded.under("shop!Shop.calls")
    assert percent_of(calls, has_caller) > 85, worst(calls, has_caller)
    for frame in ("[jvm]!vtable chunks", "shop!Shop$$Lambda.applyAsLong"):
        assert calls.inclusive_ns("shop!Shop.applyRules", frame) > 0, worst(calls, lambda _: False)
    assert all(map(has_caller, (stack for stack in calls.stacks if re.search(r"lambda\$static", stack[-1]))))


def test_intrinsics_have_their_names_and_their_callers(recorded):
    stubs = {frame for frame in recorded.under("shop!Shop.copy").frames if frame.startswith("[jvm]!")}
    assert any("jbyte_disjoint_arraycopy" in stub for stub in stubs), stubs


def test_native_code_lies_between_the_methods_that_call_it_and_that_it_calls(recorded):
    calls = ("shop!Shop.callBack", "libshop.so!Java_shop_Shop_callBack", "shop!Shop.calledBack")
    called = recorded.under(calls[-1])
    assert called.percent(*calls) > 95
    assert all(
        TRUNCATED in stack or is_in_order(stack, MAIN, "shop!Shop.jni", *calls) for stack in called.stacks
    )


def test_recursion_has_each_of_its_frames(recorded):
    stacks = recorded.under("shop!Shop.spin").stacks
    assert {stack.count("shop!Shop.descend") for stack in stacks if TRUNCATED not in stack} == {150}


def test_the_jvms_own_frames_are_folded_only_where_java_runs(recorded):
    def has_own_frames(stack):
        return any(frame.startswith("libjvm.so!") for frame in stack)

    assert not any(map(has_own_frames, recorded.under(MAIN).stacks))
    assert any("libjvm.so!CompileBroker::compiler_thread_loop" in stack for stack in recorded.profile.stacks)
    native = recorded.daemon.tracectl.folded("export", "--native")
    assert all(has_own_frames(stack) for stack in native.stacks if MAIN in stack and TRUNCATED not in stack)


def test_frames_have_their_files_and_lines(recorded, new_folder):
    path = new_folder() / "profile.pb.gz"
    recorded.daemon.tracectl("export", "--format", "pprof", "-o", path)
    source = (java.FOLDER / "shop/Shop.java").read_text().splitlines()

    places = {
        place for stack in pprof.read_lines(path) for place in stack if place.function.endswith("Shop.main")
    }
    assert {place.file for place in places} == {"shop/Shop.java"}
    called = {re.search(r'case "(\w+)"', source[place.line - 1]) for place in places}
    assert {match[1] for match in called if match} == set(PARTS.split())

    # Each location's own line, so also of methods that are inlined.
    dump = run(needs.program("go"), "tool", "pprof", "-raw", "-symbolize=none", path).stdout

    for name, mark, before, after in (("Shop.browse", "browse", 0, 1), ("Shop$Cart.total", "total", 1, 1)):
        marked = next(number for number, line in enumerate(source, 1) if line.endswith(f"line: {mark}"))
        lines = set(map(int, re.findall(rf"{re.escape(name)} shop/Shop.java:(\d+)", dump)))
        assert lines
        assert lines <= {0, *range(marked - before, marked + after + 1)}
        assert marked in lines or name == "Shop$Cart.total"  # a leaf of compiled code mostly has none


def test_process_is_labelled_by_its_main_class_and_no_hint_asks_for_a_flag(recorded):
    assert recorded.profile.processes == {"shop.Shop"}
    assert recorded.daemon.tracectl.folded("export", "--comm", "java").total_ns == recorded.profile.total_ns
    assert not re.search("-XX|jcmd|perf map", recorded.daemon.tracectl("report").stdout)


def assert_lanes(recorded):
    for stack in recorded.profile.stacks:
        assert len(set(re.findall(r"[lL]ane(\d)", " ".join(stack)))) <= 1, stack
    named = [frame for frame in recorded.profile.frames if re.fullmatch(r"shop!Plugins\$Lane\d.run", frame)]
    assert len(named) >= 2, worst(recorded.profile, lambda _: False)


def test_class_at_the_address_of_an_unloaded_one_has_its_own_name(build, new_folder):
    with record(new_folder, java.shop(build, "plugins", G1, "-Xmx32m"), ms=500) as recorded:
        assert_lanes(recorded)


@pytest.mark.parametrize("build", params(each for each in java.BUILDS if each.is_at_least(21)), indirect=True)
def test_virtual_thread_has_its_frames_and_is_whole_only_with_all_of_them(build, new_folder):
    with record(new_folder, java.shop(build, "virtual")) as recorded:
        spins = recorded.under("shop!Shop.spin")
    calls = ("jdk.internal.vm!Continuation.run", "java.lang!VirtualThread.run", "shop!Shop.visit")
    assert all(TRUNCATED in stack or is_in_order(stack, *calls) for stack in spins.stacks)
    assert spins.percent("shop!Shop.visit", "shop!Shop.spin") > 95
    assert spins.total_ns > 0.2 * PART_MS * 1e6


def test_perf_back_end_gives_the_same_frames(new_folder):
    with record(new_folder, java.shop(java.DEBIAN, "shares", G1), backend="perf") as recorded:
        assert_three_callers(recorded)


def test_waits_have_their_methods_whether_they_have_ended_or_not(build, new_daemon):
    daemon = new_daemon(Backend="bpf")

    def has_whole_wait_in(*frames):
        stacks = daemon.tracectl.folded("export", "--time=blocked").stacks
        return any(TRUNCATED not in stack and is_in_order(stack, MAIN, *frames) for stack in stacks)

    def has_napped():
        workload.work_unwatched(16)
        return has_whole_wait_in("shop!Shop.nap", "java.lang!Thread.sleep")

    with Workload(*java.shop(build, "nap plugins", G1, "-Xmx32m")) as workload:
        workload.work_unwatched(16)  # as any JVM that has run a while, it has unloaded classes and freed code
        daemon.tracectl("start", "--off-cpu", "--pid", workload.pid)
        wait_until(lambda: has_whole_wait_in("java.io!FileInputStream.read"), "the wait for a request")
        wait_until(has_napped, "a wait that has ended")


def test_jvm_in_a_container_is_read(new_daemon, new_folder):
    """Only the container has anything in that folder."""
    daemon, inside = new_daemon(Backend="bpf"), new_folder()
    enter = f'mount --bind {java.home(java.DEBIAN)} {inside} && exec "$@"'
    container = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", enter)
    _, *arguments = java.shop(java.DEBIAN, "calls", "-XX:+PerfDisableSharedMem")

    with HeldCommand([*container, "sh", inside / "bin/java", *arguments]) as held:
        daemon.record(held.pid)
        held.run(b"600\n")
        rules = Recorded(daemon, daemon.tracectl.folded("export")).under("shop!Shop.applyRules")

    assert rules.processes == {"shop.Shop"}
    assert rules.inclusive_ns(MAIN, "shop!Shop.calls") > 300e6


def test_jar_that_starts_and_ends_while_recorded_is_named_and_its_perf_map_is_ignored(new_folder, cleanup):
    needs.root("sampling")
    jar, classes = new_folder() / "store.jar", java.shop_classes()
    with zipfile.ZipFile(jar, "w") as archive:
        archive.writestr("META-INF/MANIFEST.MF", "Main-Class: shop.Shop\n")
        for path in classes.rglob("*.class"):
            archive.write(path, path.relative_to(classes))

    flags = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")
    command = (java.home(java.DEBIAN) / "bin/java", *flags, "-jar", jar, "calls")
    with Daemon(new_folder(), Backend="bpf") as daemon, HeldCommand(command) as held:
        perf_map = Path(f"/tmp/perf-{held.pid}.map")
        cleanup.callback(perf_map.unlink)
        daemon.record(held.pid)
        held.run(b"600\n")
        recorded = Recorded(daemon, daemon.tracectl.folded("export"))

    assert recorded.under("shop!Shop.applyRules").processes == {"store.jar"}
    assert recorded.under("shop!Shop.applyRules").total_ns > 300e6
    assert "applyRules" in perf_map.read_text()
    generated = {frame for frame in recorded.profile.frames if frame.startswith("[anon]!")}
    assert generated <= {"[anon]!?", "[anon]!JVM stub"}


@pytest.mark.matrix
@pytest.mark.parametrize(
    "flags",
    [
        "-XX:+UseZGC",
        "-XX:+UseShenandoahGC",
        f"{G1} -XX:TieredStopAtLevel=1",
        f"{G1} -XX:-TieredCompilation",
        f"{G1} -XX:+PreserveFramePointer -XX:+DebugNonSafepoints",
        "-Xint",
    ],
)
@pytest.mark.parametrize("build", [java.DEBIAN, java.NEWEST], ids=str, indirect=True)
def test_each_collector_and_compiler_gives_the_same_frames(build, flags, new_folder):
    flags = ("-XX:+UnlockDiagnosticVMOptions", "-Xmx64m", *flags.split())
    with record(new_folder, java.shop(build, PARTS, *flags)) as recorded:
        # The compiler loads `sink` once for all three callers, and records that load as the first one's.
        assert_three_callers(recorded, stray_percent=1 if "-XX:+DebugNonSafepoints" in flags else 0)


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [G1, "-XX:+UseZGC", "-XX:+UseShenandoahGC", "-Xint"])
@pytest.mark.parametrize("build", [java.DEBIAN, java.NEWEST], ids=str, indirect=True)
def test_names_hold_while_the_code_cache_is_flushed(build, flags, new_folder):
    flushing = ("-XX:ReservedCodeCacheSize=3m", "-XX:CompileThresholdScaling=0.1", "-Xmx32m", flags)
    with record(new_folder, java.shop(build, "plugins", *flushing), ms=500) as recorded:
        assert_lanes(recorded)
    with record(new_folder, java.shop(build, "churn shares shares shares", *flushing), ms=1000) as recorded:
        # Hot code is flushed and compiled anew all the time, and each time a few samples get no name.
        assert_three_callers(recorded, cut_percent=4)


@pytest.mark.matrix
@pytest.mark.parametrize("flags", [G1, "-XX:+UseZGC", "-XX:+UseShenandoahGC", "-Xint"])
@pytest.mark.parametrize("build", [java.DEBIAN, java.NEWEST], ids=str, indirect=True)
def test_unloading_is_noticed_in_a_jvm_that_keeps_no_counters(build, flags, new_folder):
    with record(
        new_folder, java.shop(build, "plugins", "-XX:-UsePerfData", "-Xmx32m", flags), 500
    ) as recorded:
        assert_lanes(recorded)


def read_flight_recording(path):
    """How often each method was the leaf."""
    options = ("--json", "--stack-depth", 1, "--events", "jdk.ExecutionSample")
    command = (java.home(java.DEBIAN) / "bin/jfr", "print", *options)
    leaves = Counter()
    for event in json.loads(run(*command, path, timeout_s=600).stdout)["recording"]["events"]:
        method = event["values"]["stackTrace"]["frames"][0]["method"]
        package, _, name = method["type"]["name"].rpartition("/")
        leaves[f"{package.replace('/', '.') or '[default]'}!{name}.{method['name']}"] += 1
    return leaves


@pytest.mark.matrix
@pytest.mark.parametrize("program", ["javac", "jetty"])
def test_real_program_agrees_with_flight_recorder(program, new_folder):
    needs.root("sampling")
    folder, flags = new_folder(), ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints")
    command = java.compiler(folder, *flags) if program == "javac" else java.web_server(*flags)
    with Daemon(new_folder(), Backend="bpf") as daemon, Workload(*command) as workload:
        java.start_flight_recorder(workload.pid)
        daemon.record(workload.pid, frequency_hz=199)
        for _ in range(12):
            workload.work_unwatched(1 if program == "javac" else 4)
        daemon.tracectl("stop")
        java.flight_recorder("stop", workload.pid, f"filename={folder}/peer.jfr")
        recorded = Recorded(daemon, daemon.tracectl.folded("export", "--native"))

    # The peer takes no sample in native code or in the JVM, and gives up on most that are in stubs.
    ours = Counter()
    for stack, ns in recorded.profile.stacks.items():
        if re.fullmatch(r"(\[default\]|[a-z][\w.]*)![\w$]+\.[\w$<>]+", stack[-1]) and not NATIVE.match(
            stack[-1]
        ):
            ours[stack[-1]] += ns * 199 / 1e9
    theirs = read_flight_recording(folder / "peer.jfr")
    assert min(ours.total(), theirs.total()) > 100

    disagreements = {}
    for name, _ in (*ours.most_common(20), *theirs.most_common(20)):
        own, peers = ours[name] / ours.total(), theirs[name] / theirs.total()
        both = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
        deviation = math.sqrt(both * (1 - both) * (1 / ours.total() + 1 / theirs.total()))
        print(f"{100 * own:5.1f} {100 * peers:5.1f} {(own - peers) / deviation:5.1f} {name}")
        if abs(own - peers) > 5 * deviation:
            disagreements[name] = (own, peers)
    print(ours.total(), theirs.total(), worst(recorded.profile, lambda s: TRUNCATED not in s))
    assert disagreements == {}
    assert percent_of(recorded.profile, lambda stack: TRUNCATED not in stack) >= 99
