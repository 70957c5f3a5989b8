"""A .NET stack has every method that is on it, once, whatever the compiler did with the frame pointer."""

import re
import subprocess
from collections import Counter

import pytest

from harness import dotnet, processes, traceevent
from harness.commands import now, run, wait_until
from harness.dotnet import Spinner, WebShop

OPTIMISED = "DOTNET_TieredCompilation=0"
SINGLE_FILE = ("UseAppHost=true", "PublishSingleFile=true", "SelfContained=true")
MANAGED_FRAME = re.compile(r"(?!lib|dotnet!|\[).*!.*::")
DISPATCH = "System.Threading.ThreadPoolWorkQueue.Dispatch"
STUB = "memfd:doublemapper!?"


def record(daemon, task, *command):
    """The main thread's stacks during the task, which begins before the daemon has attached."""
    with Spinner("env", *command) as app:
        daemon.record(app.pid)
        app.ask(500, task)
        wait_until(lambda: "::Serve" in daemon.tracectl("report", "--inclusive", "-n99").stdout, "names", 30)
        return daemon.tracectl.folded("export", "--tid", app.pid)


def own_calls(stack):
    return tuple(found[1] for frame in stack if (found := re.match(r"CallPaths!.*::(\w+)\(", frame)))


def paths_under_serve(profile):
    """By percent of the time in the program's own methods; a stack that is not whole has none.

    Time in Main alone is left out: it goes to compiling Serve and to reading the request.
    """
    paths = Counter()
    for stack, ns in profile.stacks.items():
        if (calls := own_calls(stack)) and calls != ("Main",):
            paths[() if "[truncated]" in stack else calls] += ns
    return {path: 100 * ns / paths.total() for path, ns in paths.items()}


def assert_only_paths(profile, *expected):
    """Each whole stack is the start of an expected path, or a call to the clock; and nearly all are whole."""
    paths = paths_under_serve(profile)
    allowed = {("Main", "Serve", *path)[:length] for path in expected for length in range(len(path) + 3)}
    assert {path for path in paths if "ThreadCpuMs" not in path and ".cctor" not in path} <= allowed
    assert paths.get((), 0) < 1
    return paths


@pytest.fixture(scope="module")
def dll():
    return dotnet.build("CallPaths") / "CallPaths.dll"


@pytest.mark.capture
def test_method_with_no_frame_pointer_keeps_its_caller(daemon, dll):
    paths = assert_only_paths(record(daemon, "frameless", OPTIMISED, "dotnet", dll), ("Wrap", "Sum"))
    assert paths["Main", "Serve", "Wrap", "Sum"] > 90


@pytest.mark.parametrize(
    ("task", "settings", "path"),
    [
        ("replaced", [], ("Import", "SumUntil")),
        ("finally", ["DOTNET_TC_CallCounting=0"], ("Guard", "Sum")),
        ("stackalloc", [OPTIMISED], ("Borrow", "Sum")),
    ],
)
def test_method_shows_once_under_its_caller(new_daemon, dll, task, settings, path):
    paths = assert_only_paths(record(new_daemon(), task, *settings, "dotnet", dll), path, ("Guard", "Inner"))
    assert paths[("Main", "Serve", *path)] > 90


@pytest.mark.capture
def test_sample_in_a_prologue_or_an_epilogue_keeps_its_callers(daemon, dll):
    profile = record(daemon, "brief", OPTIMISED, "dotnet", dll)
    paths = assert_only_paths(profile, ("CallBriefly", "Outer", "Middle", "Inner"))
    assert paths["Main", "Serve", "CallBriefly", "Outer"] > 10


def test_sample_in_a_dispatch_stub_lies_under_the_method_that_called_it(new_daemon, dll):
    profile = record(new_daemon(), "dispatch", OPTIMISED, "dotnet", dll)
    assert_only_paths(profile, ("CountSides", "Sides"))

    in_stubs = Counter()
    for stack, ns in profile.stacks.items():
        if stack[-1] == STUB:
            in_stubs[own_calls(stack)] += ns
    assert in_stubs["Main", "Serve", "CountSides"] > max(0.1 * profile.total_ns, 0.95 * in_stubs.total())


@pytest.mark.parametrize("properties", [(), SINGLE_FILE], ids=["shared", "single-file"])
def test_precompiled_methods_are_unwound_by_their_files(new_daemon, properties):
    folder = dotnet.build("CallPaths", *properties)
    program = [folder / "CallPaths"] if properties else ["dotnet", folder / "CallPaths.dll"]
    profile = record(new_daemon(), "precompiled", OPTIMISED, *program)

    assert_only_paths(profile, ("Compare",))
    overloads = (frame for frame in profile.frames if "BigInteger::GreatestCommonDivisor" in frame)
    assert sum(profile.percent("CallPaths!CallPaths.Program::Compare()", each) for each in overloads) > 3


def test_code_from_another_compiler_is_not_taken_for_a_stub(new_daemon, dll):
    profile = record(new_daemon(), "foreign", OPTIMISED, "dotnet", dll)
    inside = {stack: ns for stack, ns in profile.stacks.items() if stack[-2:] == ("[anon]!?", "[anon]!?")}

    assert sum(inside.values()) > 0.6 * profile.total_ns
    assert all(
        "[truncated]" not in stack and own_calls(stack)[:3] == ("Main", "Serve", "Run") for stack in inside
    )


def test_dynamic_method_has_the_same_name_in_each_run(new_daemon, dll):
    profiles = [record(new_daemon(), "dynamic", OPTIMISED, "dotnet", dll) for _ in range(2)]
    first, second = ({frame for frame in each.frames if "::Price(" in frame} for each in profiles)
    assert len(first) == 1
    assert first == second


def test_stacks_that_only_frame_pointers_could_follow_are_not_called_whole(new_daemon, dll, cleanup):
    daemon = new_daemon(AttachDotnet="no")
    app = cleanup.enter_context(Spinner("env", OPTIMISED, "dotnet", dll))
    app.ask(1, "frameless")
    daemon.record(app.pid)
    app.ask(300, "frameless")

    quality = daemon.tracectl.json("report", "--tid", app.pid)["quality"]
    assert quality["wholeStacks"] < 0.05 * quality["stacks"]
    assert "attached" in quality["modules"][0]["stacksAdvice"]


def managed_path(stack):
    """As we and TraceEvent write it alike. The runtime's walk leaves out the stubs that it generates."""
    path = []
    for frame in stack:
        name = re.sub(r"\(.*", "", frame.partition("!")[2]).replace("::", ".")
        while (shorter := re.sub(r"\[[^][]*\]", "", name)) != name:
            name = shorter
        if "IL_STUB" not in name and name != "?":
            path.append(name)
    return tuple(path)


def with_prefixes(weights):
    inclusive = Counter()
    for path, weight in weights.items():
        for length in range(1, len(path) + 1):
            inclusive[path[:length]] += weight
    return inclusive


def skips_part_of(path, other):
    rest = iter(other)
    return len(path) < len(other) and path[-1] == other[-1] and all(method in rest for method in path)


@pytest.mark.lengthy
def test_web_services_call_paths_are_those_that_the_runtime_finds(new_daemon, new_folder):
    """With no tiers, so that what is inlined does not change on the way."""
    daemon, trace = new_daemon(), new_folder() / "runtime.nettrace"
    with WebShop(OPTIMISED) as shop:
        daemon.record(shop.pid)
        shop.load(1)
        since, before_ns = now(), processes.cpu_ns(shop.pid)
        command = [*traceevent.dotnet_trace_command(), "collect", "-p", str(shop.pid), "-o", str(trace)]
        with subprocess.Popen([*command, "--duration", "00:00:05"], stdout=subprocess.DEVNULL) as sampler:
            while sampler.poll() is None:
                shop.load(1)
        assert sampler.returncode == 0
        # A rare path shows only among enough of our samples.
        shop.load_for_cpu_time(7 - (processes.cpu_ns(shop.pid) - before_ns) / 1e9)
        profile = daemon.tracectl.folded("export", "--native", "--since", since)

    whole = Counter()
    for stack, ns in profile.stacks.items():
        if "[truncated]" not in stack:
            whole[managed_path(frame for frame in stack if MANAGED_FRAME.match(frame))] += ns
    walked = Counter(managed_path(sample.stack) for sample in traceevent.runtime_samples(trace))
    ours, theirs = with_prefixes(whole), with_prefixes(walked)
    assert whole.total() > 0.98 * profile.total_ns

    # Where one of our paths leaves the runtime's, it is not by passing over a caller.
    departures = [path for path in ours if path not in theirs and path[:-1] in theirs]
    skipping = [path for path in departures if any(skips_part_of(path, other) for other in theirs)]
    assert sum(ours[path] for path in skipping) < 0.02 * whole.total(), skipping

    # The runtime walks at safe points, which may take no time at all; so its leaves are left out.
    serving = Counter({path: count for path, count in walked.items() if DISPATCH in path})
    assert serving.total() > 50
    assert sum(count for path, count in serving.items() if path[:-1] in ours) > 0.85 * serving.total()


def test_precompiled_method_that_first_runs_after_attaching_names_only_its_own_bytes(
    new_daemon, dll, new_folder
):
    """The runtime tells such a method's size only in a later rundown, which is the reference here."""
    daemon, trace = new_daemon(ChunkSec=60), new_folder() / "rundown.nettrace"
    tracing = [
        "DOTNET_EnableEventPipe=1",
        f"DOTNET_EventPipeOutputPath={trace}",
        "DOTNET_EventPipeConfig=None:0:0",
    ]
    with Spinner("env", OPTIMISED, *tracing, "dotnet", dll) as app:
        daemon.record(app.pid)
        app.ask(200, "frameless")
        wait_until(lambda: "::Sum" in daemon.tracectl("report").stdout, "names", 30)
        app.ask(300, "precompiled")
        daemon.tracectl("stop")
    [chunk] = daemon.closed_chunks()
    run("zstd", "-d", chunk, "-o", trace.with_name("chunk.nettrace"))

    def fields(layouts, file, name):
        return [event["fields"] for event in traceevent.events(layouts, 10**6, file) if event["name"] == name]

    methods = fields("runtime", trace, "Method/DCStopVerbose")
    sizes = {method["MethodStartAddress"]: method["MethodSize"] for method in methods}
    symbols = fields("declared", trace.with_name("chunk.nettrace"), "ProcessSymbol")
    precompiled = [symbol for symbol in symbols if symbol["Name"].endswith("[PreJIT]")]
    assert sum("[System.Runtime.Numerics]" in symbol["Name"] for symbol in precompiled) >= 3
    for symbol in precompiled:
        if not symbol["Name"].startswith("stub "):
            assert symbol["EndAddress"] + 1 - symbol["StartAddress"] == sizes.get(symbol["StartAddress"]), (
                symbol
            )
