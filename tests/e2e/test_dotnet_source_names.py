"""Each kind of method that the real C# compiler makes is shown as CallPaths/Sugar.cs names it."""

import re

import pytest

from harness import dotnet, needs
from harness.commands import run, wait_until
from harness.dotnet import Spinner

# Code stays unoptimised, so nothing is inlined.
UNOPTIMISED = {"DOTNET_TC_CallCounting": "0"}
ROW = "Sugar.Shelf`1+Row[System.Int32]"
PRICE = "Sugar.IPriced<System.Int32,System.String>.PriceAsync"
COUNTER = re.compile(r">[bdg]__|<>c|<Main>")


def expected_paths(separator):
    """The program's own frames between Tour and Work."""
    paths = [
        [".ctor.{lambda}()"],
        ["TotalAsync"],
        ["TotalAsync", "TotalAsync"],
        ["ResumeAsync"],
        ["Items"],
        ["Items", "Items.{finally}"],
        ["DrainAsync", "StreamAsync"],
        ["Lambdas(int32)", "Lambdas.{lambda}(unsigned int8)"],
        ["Lambdas(int32)", "Lambdas.{lambda}(int16)"],
        ["Lambdas(int32)", "Lambdas.{lambda}"],
        ["Locals(int32)", "Locals.Add(int32)"],
        ["Locals(int32)", "Locals.SaveAsync"],
        [PRICE, PRICE + ".{lambda}(unsigned int8)"],
    ]
    generic = [["FindAsync"], ["Sort(!!0)", "Sort.{lambda}(unsigned int8)"]]
    return {
        tuple(f"CallPaths!{owner}{separator}{method}" for method in path)
        for owner, own_paths in (("Sugar.Cart", paths), (ROW, generic))
        for path in own_paths
    }


def paths_to_work(profile, separator):
    tour, work = (f"CallPaths!Sugar.Cart{separator}{method}()" for method in ("Tour", "Work"))
    return {
        tuple(frame for frame in stack[: stack.index(work)] if "!Sugar." in frame and frame != tour)
        for stack in profile.stacks
        if work in stack and "[truncated]" not in stack and not any(frame == "?!?" for frame in stack)
    }


def check(folded, separator):
    profile, raw = folded(), folded("--native")

    assert paths_to_work(profile, separator) == expected_paths(separator)
    assert f"CallPaths!Program{separator}Main(class System.String[])" in profile.frames
    assert not [frame for frame in profile.frames if COUNTER.search(frame)]
    assert f"CallPaths!Program{separator}<Main>$(class System.String[])" in raw.frames
    assert any(re.search(rf"Cart\+<TotalAsync>d__\d+{separator}MoveNext\(\)", frame) for frame in raw.frames)


@pytest.fixture(scope="module")
def dll():
    return dotnet.build("CallPaths") / "CallPaths.dll"


def test_the_daemons_recording_has_source_names(new_daemon, dll):
    daemon = new_daemon()
    with Spinner("env", *map("=".join, UNOPTIMISED.items()), "dotnet", dll) as app:
        app.ask(1, "sugar")
        daemon.record(app.pid)

        def has_all_paths():
            app.ask(500, "sugar")
            return paths_to_work(daemon.tracectl.folded("export"), "::") >= expected_paths("::")

        wait_until(has_all_paths, "a sample of each path", 60)
        check(lambda *flags: daemon.tracectl.folded("export", *flags), "::")


def test_the_runtimes_own_trace_has_source_names(tracectl, dll, tmp_path):
    """Its frames are named by the rundown, after all the samples."""
    trace = tmp_path / "runtime.nettrace"
    tracing = {
        "DOTNET_EnableEventPipe": "1",
        "DOTNET_EventPipeOutputPath": str(trace),
        "DOTNET_EventPipeConfig": "Microsoft-DotNETCore-SampleProfiler:0:5",
    }
    run(needs.program("dotnet"), dll, stdin=b"1000 sugar\n", env=UNOPTIMISED | tracing)

    check(lambda *flags: tracectl.folded("convert", trace, *flags), ".")
    tracectl("convert", trace, "-o", tmp_path / "export.nettrace")
    check(lambda *flags: tracectl.folded("convert", tmp_path / "export.nettrace", *flags), ".")
