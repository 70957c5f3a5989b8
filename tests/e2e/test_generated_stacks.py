"""Stacks through generated code keep their names across a fork, and are called whole only if they are."""

import time
from pathlib import Path

import pytest

from harness import conda, processes
from harness.commands import wait_until
from harness.workloads import SOURCES, Workload


@pytest.fixture
def daemon(new_daemon):
    return new_daemon(ChunkSec=60)


def remove_map_later(pid, cleanup):
    path = Path(f"/tmp/perf-{pid}.map")
    cleanup.callback(path.unlink, missing_ok=True)
    return path


def whole_percent(profile, frame):
    stacks = {stack: ns for stack, ns in profile.stacks.items() if frame in stack}
    return 100 * sum(ns for stack, ns in stacks.items() if "[truncated]" not in stack) / sum(stacks.values())


def stacks_advice(daemon, *selection):
    modules = daemon.tracectl.json("report", *selection)["quality"]["modules"]
    return {module["stacksAdvice"] for module in modules if module["name"] == "[anon]"}


def test_child_from_before_the_recording_has_its_parents_names(daemon, compiled, cleanup):
    parent = cleanup.enter_context(Workload(compiled("jit_forker")))
    remove_map_later(parent.pid, cleanup)
    daemon.record(parent.pid)
    parent.work_unwatched(200)
    assert daemon.tracectl.folded("export").percent("[anon]!inherited") > 90


def test_child_has_the_names_of_its_fork_and_not_those_that_its_parent_gives_later(daemon, compiled, cleanup):
    parent = cleanup.enter_context(Workload(compiled("jit_forker"), "late"))
    names = remove_map_later(parent.pid, cleanup)
    daemon.record(parent.pid)
    parent.work_unwatched(0)
    wait_until(lambda: "parents_own" in names.read_text(), "the parent's new name")
    time.sleep(0.3)  # a line is dated to within 100 ms
    parent.work_unwatched(200)
    assert daemon.tracectl.folded("export").percent("[anon]!inherited") > 90


@pytest.mark.parametrize(("version", "backend_name"), [("3.12", "perf"), ("3.15", "perf"), ("3.15", "bpf")])
def test_python_with_trampolines_has_each_function_once_in_a_forked_worker(
    new_daemon, cleanup, version, backend_name
):
    daemon = new_daemon(ChunkSec=60, Backend=backend_name)
    script = SOURCES / "nested.py"
    python = cleanup.enter_context(
        Workload(conda.prefix("python", version) / "bin/python", "-X", "perf", script)
    )
    for pid in (python.pid, *processes.children(python.pid)):
        remove_map_later(pid, cleanup)
    daemon.record(python.pid)
    python.work_unwatched(400)

    profile = daemon.tracectl.folded("export", "--native")
    names = ("<module>", "serve", "checkout", "price")
    calls = [f"py::{name}:{script}" if backend_name == "perf" else name for name in names]
    right_ns = sum(
        ns
        for stack, ns in profile.stacks.items()
        if "[truncated]" not in stack
        and [frame.partition("!")[2] for frame in stack[1:] if script.name in frame] == calls
    )
    assert right_ns > 0.98 * profile.total_ns


def test_code_that_keeps_no_frame_is_not_called_whole(daemon, launch):
    writer = launch("jit_writer")
    daemon.record(writer.pid)
    writer.work_unwatched(200)

    assert whole_percent(daemon.tracectl.folded("export"), "[anon]!?") == 0
    [advice] = stacks_advice(daemon)
    assert "frame pointer" in advice
