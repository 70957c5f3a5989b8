""".NET frames have the lines that the comments of the Lines workload mark, with no setting and no restart."""

import json
import shutil
from collections import Counter

import pytest

from harness import dotnet, pprof, traceevent
from harness.commands import now, run, wait_until
from harness.dotnet import Spinner
from harness.workloads import SOURCES

PROGRAM, LIBRARY = SOURCES / "dotnet/Lines/Program.cs", SOURCES / "dotnet/EmbeddedLines/Library.cs"
OWN = "Lines!Lines.Program::"
SPIN, RESUME = OWN + "Spin(int32)", OWN + "ResumeAsync"
CALL = "EmbeddedLines!EmbeddedLines.Library::Call(class System.Func`1<int64>)"


def marked(function, mark, source=PROGRAM):
    lines = source.read_text().splitlines()
    (number,) = (number for number, text in enumerate(lines, 1) if text.endswith(f"// {mark}"))
    return function, source.name, number


HOT, EMBEDDED = marked(SPIN, "hot"), marked(CALL, "embedded call", LIBRARY)
BEFORE_AWAIT = marked(RESUME, "before await")
CALLERS = {
    marked(OWN + "Round()", "first call"),
    marked(OWN + "Round()", "second call"),
    marked(OWN + "Round.{lambda}()", "lambda"),
    BEFORE_AWAIT,
    marked(RESUME, "after await"),
    (OWN + "Chain()", PROGRAM.name, 0),
}


def await_spins(daemon, app, task, folder, is_enough):
    """The weight of each stack that ends in Spin, by its frames in the workload's two assemblies."""
    path, since, stacks = folder / "profile.pb.gz", now(), Counter()

    def has_enough():
        app.ask(60, task)
        daemon.tracectl("export", "--since", since, "--format=pprof", "-o", path)
        stacks.clear()
        for stack, weight in pprof.read_lines(path).items():
            own = [
                (frame.function, frame.file.rpartition("/")[2], frame.line)
                for frame in stack
                if frame.function.startswith((OWN, CALL))
            ]
            if len(own) > 1 and stack[-1].function == SPIN and stack[0].function != "[truncated]":
                stacks[tuple(own)] += weight
        return is_enough(stacks)

    wait_until(has_enough, "the samples", 60)
    return stacks


def callers(stacks):
    return {stack[-2] for stack in stacks}


def frames(stacks):
    return {frame for stack in stacks for frame in stack}


def check_lines(daemon, app, task, folder, wanted=CALLERS):
    stacks = await_spins(
        daemon, app, task, folder, lambda stacks: callers(stacks) >= wanted and EMBEDDED in frames(stacks)
    )

    assert {caller for caller in callers(stacks) if caller[2]} <= CALLERS
    assert {frame for frame in frames(stacks) if frame[0] == CALL and frame[2]} == {EMBEDDED}
    # A sample that could wait no longer for the PDB has no file.
    leaves = [(stack[-1], weight) for stack, weight in stacks.items() if stack[-1][1]]
    assert sum(weight for leaf, weight in leaves if leaf == HOT) > 0.7 * sum(weight for _, weight in leaves)


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(ChunkSec=60)


@pytest.fixture(scope="module")
def published():
    return dotnet.build("Lines")


@pytest.mark.parametrize(
    ("setting", "wanted"),
    # The first keeps all code as it was first compiled, but for loops. The second optimises it at once.
    [("DOTNET_TC_CallCounting=0", CALLERS), ("DOTNET_TieredCompilation=0", CALLERS - {BEFORE_AWAIT})],
    ids=["unoptimised", "optimised"],
)
def test_methods_from_before_and_after_attaching_have_their_lines(
    daemon, published, tmp_path, setting, wanted
):
    with Spinner("env", setting, "dotnet", published / "Lines.dll") as app:
        app.ask(1, "early")
        daemon.record(app.pid)
        check_lines(daemon, app, "early", tmp_path, wanted)
        check_lines(daemon, app, "late", tmp_path, wanted)


def test_pdb_in_a_container_gives_lines_and_frames_keep_their_names(daemon, published, new_folder, tmp_path):
    inside = new_folder()
    script = f"mount -t tmpfs none {inside} && cp {published}/* {inside} && exec dotnet {inside}/Lines.dll"
    with Spinner("unshare", "--mount", "sh", "-c", script) as app:
        daemon.record(app.pid)
        check_lines(daemon, app, "early", tmp_path)
    assert not list(inside.iterdir())

    raw = daemon.tracectl.folded("export", "--native").frames
    assert any("+<ResumeAsync>d__" in frame and frame.endswith("::MoveNext()") for frame in raw)
    daemon.tracectl("export", "-o", tmp_path / "profile.speedscope.json")
    shown = json.loads((tmp_path / "profile.speedscope.json").read_text())["shared"]["frames"]
    assert [frame["name"] for frame in shown].count(SPIN) == 1

    daemon.terminate()
    chunk = tmp_path / "chunk.nettrace"
    run("zstd", "-d", daemon.closed_chunks()[-1], "-o", chunk)
    assert any("Program::Spin" in sample.stack[-1] for sample in traceevent.samples(chunk))


def test_another_builds_pdb_gives_no_lines(daemon, published, tmp_path):
    folder = shutil.copytree(published, tmp_path / "app")
    (own,) = dotnet.read_pdbs(folder / "Lines.dll")
    pdb = folder / "Lines.pdb"
    pdb.write_bytes(pdb.read_bytes().replace(own.id, own.id[::-1]))

    with Spinner("dotnet", folder / "Lines.dll") as app:
        daemon.record(app.pid)
        stacks = await_spins(daemon, app, "early", tmp_path, lambda stacks: EMBEDDED in frames(stacks))
    assert {frame[1:] for frame in frames(stacks) if frame[0] != CALL} == {("", 0)}


def test_ready_to_run_code_has_its_lines(daemon, tmp_path):
    folder = dotnet.build("Lines", "PublishReadyToRun=true", "UseCurrentRuntimeIdentifier=true")
    calls = {marked(OWN + "Plain()", f"{nth} plain call") for nth in ("first", "second", "third")}

    with Spinner("env", "DOTNET_TieredCompilation=0", "dotnet", folder / "Lines.dll") as app:
        daemon.record(app.pid)
        stacks = await_spins(daemon, app, "plain", tmp_path, lambda stacks: callers(stacks) >= calls)
    assert {caller for caller in callers(stacks) if caller[2]} == calls

    daemon.terminate()
    chunk = run("zstd", "-dc", daemon.closed_chunks()[-1]).stdout_bytes
    assert b"Program::Plain()[PreJIT]" in chunk
