"""`--memory growth`: the stacks that make memory resident. A folded line's weight is in bytes here."""

import shutil
from contextlib import ExitStack

import pytest

from harness import go, java, needs, node, python, ruby, toucher
from harness.cgroups import Cgroups
from harness.commands import run
from harness.daemon import SHIPPED_CHUNK_S, Daemon
from harness.php import Php
from harness.toucher import ASKED_MIB, GROWS_IN, MIB
from harness.workloads import SOURCES, Workload

GROWTH = ("--last=1h", "--memory=growth")


@pytest.fixture(scope="module")
def program(new_folder):
    needs.root("sampling")
    return toucher.compile_to(new_folder())


class Services:
    """A toucher for each way, each in a cgroup of its own, and all recorded by one daemon."""

    def __init__(self, stack, folder, program, ways):
        cgroups = stack.enter_context(Cgroups())
        self.daemon = stack.enter_context(Daemon(folder, Backend="bpf", ChunkSec=SHIPPED_CHUNK_S))
        self.paths = {way: cgroups.make(way) for way in ways}
        self.running = {
            way: stack.enter_context(Workload(*cgroups.command(path, program, way)))
            for way, path in self.paths.items()
        }
        self.daemon.record(*(workload.pid for workload in self.running.values()), frequency_hz=99)

    def profile(self, way):
        """Empty if it has no samples."""
        return self.daemon.tracectl.folded("export", *GROWTH, "--cgroup", self.paths[way], expect=None)

    def samples(self, way):
        return self.daemon.tracectl.json("report", *GROWTH, "--cgroup", self.paths[way])["samples"]


@pytest.fixture(scope="module")
def each_way(new_folder, program):
    with ExitStack() as stack:
        services = Services(stack, new_folder(), program, GROWS_IN)
        for workload in services.running.values():
            workload.work_unwatched(ASKED_MIB)
        services.daemon.tracectl("stop")
        yield services


@pytest.mark.parametrize("way", GROWS_IN)
def test_bytes_are_those_that_became_resident(each_way, way):
    assert toucher.misses(each_way.profile(way), way) == []


def test_stack_is_whole_and_ends_at_the_touching_instruction(each_way):
    profile = each_way.profile("small_pages")
    (stack, size), *_ = profile.stacks.most_common()

    assert size == pytest.approx(ASKED_MIB * MIB, abs=toucher.ERROR_BYTES)
    assert (stack[1], *stack[-2:]) == ("toucher!_start", "toucher!main", "toucher!small_pages")


def test_loop_does_not_fall_in_step_with_the_sampling(each_way):
    """The touch is each function's first instruction, where a return address would name its neighbour."""
    profile = each_way.profile("in_turns")

    # Of 64 tosses of a coin, within five standard deviations.
    for function in ("toucher!even_page", "toucher!odd_page"):
        assert 18 < profile.percent("toucher!in_turns", function) < 82


def test_slow_leak_is_weighed_finely_beside_a_flood_and_a_build(cleanup, new_folder, program):
    services = Services(cleanup, new_folder(), program, ("flat_out", "in_children", "small_pages"))
    flood, build, leak = services.running.values()
    flood.begin(1024)
    build.begin(256)
    for _ in range(8):
        leak.work_unwatched(1)
    flood.wait()
    build.wait()

    assert services.profile("small_pages").total_ns == pytest.approx(8 * MIB, abs=2 * MIB)
    assert services.samples("small_pages") >= 16
    # At the leak's period they would have 4,096 and 1,024.
    assert services.samples("flat_out") < 800
    assert services.samples("in_children") < 350
    # At worst, where processes keep displacing each other's strata, a standard deviation is 9%.
    assert services.profile("flat_out").total_ns == pytest.approx(1024 * MIB, rel=0.5)
    assert services.profile("in_children").total_ns == pytest.approx(256 * MIB, rel=0.5)
    assert services.daemon.status()["lost"] == 0


def test_process_out_of_scope_has_no_samples(new_daemon, program):
    daemon = new_daemon(Backend="bpf")
    with Workload(program, "small_pages") as inside, Workload(program, "briefly") as outside:
        daemon.record(inside.pid)
        outside.work_unwatched(ASKED_MIB)
        inside.work_unwatched(ASKED_MIB)

    assert [process["pid"] for process in daemon.tracectl.json("report", *GROWTH)["processes"]] == [
        inside.pid
    ]


@pytest.mark.parametrize("settings", [{"RecordMemory": "no"}, {"Backend": "perf"}], ids=["off", "perf"])
def test_cpu_time_is_recorded_where_growth_is_not(new_daemon, program, settings):
    daemon = new_daemon(**settings)
    with Workload(program, "flat_out") as workload:
        daemon.record(workload.pid)
        workload.work_unwatched(128)

    assert daemon.tracectl.json("report", "--last=1h")["samples"] > 0
    assert "RecordMemory" in daemon.tracectl("report", *GROWTH, expect=1).stderr
    is_told = "without the growth of memory" in daemon.tracectl("status").stdout
    assert is_told == ("Backend" in settings)


def _java(folder):
    home = java.home(java.DEBIAN)
    run(home / "bin/javac", "-d", folder, folder / "Hoard.java")
    return [home / "bin/java", "-Xms1g", "-XX:+UseSerialGC", "-cp", folder, "shop.Hoard"]


RUNTIMES = {
    "python": (lambda folder: [python.DEBIAN.program, folder / "hoard.py"], "hoard.py!remember"),
    "ruby": (lambda folder: [ruby.DEBIAN.program, folder / "hoard.rb"], "hoard.rb!block in Object#remember"),
    "php": (lambda folder: Php("8.2").command(folder / "hoard.php"), "hoard.php!remember"),
    "node": (lambda folder: node.command(node.NEWEST, folder / "hoard.js"), "hoard.js!remember"),
    "go": (
        lambda folder: [go.build("debian", folder / "hoard", folder / "hoard.go")],
        "hoard!main.remember",
    ),
    "java": (_java, "shop!Hoard.remember"),
}


@pytest.mark.parametrize(
    "runtime", ["python", *(pytest.param(name, marks=pytest.mark.matrix) for name in list(RUNTIMES)[1:])]
)
def test_runtimes_function_that_keeps_memory_is_named(new_daemon, tmp_path, runtime):
    command, function = RUNTIMES[runtime]
    folder = shutil.copytree(SOURCES / "hoarders", tmp_path / "current")
    daemon = new_daemon(Backend="bpf", ChunkSec=SHIPPED_CHUNK_S)
    with Workload(*command(folder)) as workload:
        daemon.record(workload.pid, frequency_hz=99)
        workload.work_unwatched(8)
        # By the end of a flush its binary has been read, and its runtime is known.
        daemon.tracectl("report", *GROWTH, expect=None)
        workload.work_unwatched(64)
        profile = daemon.tracectl.folded("export", *GROWTH)

    assert profile.inclusive_ns(function) == pytest.approx(68 * MIB, abs=20 * MIB)
    assert daemon.tracectl.json("report", *GROWTH)["sites"]["rows"][0]["name"] == function
