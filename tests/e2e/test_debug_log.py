"""LogLevel=debug follows a process through the stages, and tells nothing that a chunk may not hold."""

import re
import shutil
from datetime import datetime
from pathlib import Path

import pytest

from harness.commands import wait_until
from harness.daemon import chunk_span
from harness.stacks import NO_FRAME_POINTERS
from harness.workloads import Workload

SAMPLE = re.compile(r"sample of thread \d+ at \S+Z: \d+ kernel and \d+ user frames, (.*)")


def story(daemon, pid):
    return re.findall(rf"^nettraced: process {pid}: (.*)", daemon.log, re.MULTILINE)


def outcomes(daemon, pid):
    return [found[1] for found in map(SAMPLE.fullmatch, story(daemon, pid)) if found]


def configure(daemon, text):
    daemon.config.write_text(text)
    daemon.tracectl("reload")


def test_process_is_followed_from_its_admission_to_the_store(daemon, compiled, launch):
    followed, other = launch("shares"), launch("shares")
    configure(daemon, f"LogLevel=debug\nLogPids={followed.pid}\n")
    daemon.record(followed.pid, other.pid)
    followed.work_unwatched(500)
    other.work_unwatched(50)
    daemon.tracectl("stop")

    program = re.escape(str(compiled("shares")))
    stages = [
        "admitted as shares, in the cgroup ",
        rf"maps \w+-\w+ {program}$",
        rf"read {program}: [1-9]\d* symbols, an unwind table$",
        r"sample of .* whole$",
    ]
    lines = iter(story(daemon, followed.pid))
    assert [stage for stage in stages if not any(re.match(stage, line) for line in lines)] == []

    # More than the 30 that any other message is limited to.
    samples = daemon.tracectl.json("report", "--pid", followed.pid)["samples"]
    assert len(outcomes(daemon, followed.pid)) == samples > 30
    assert story(daemon, other.pid) == []

    def stored_all():
        stored = re.findall(r"^nettraced: stored all before (\S+Z)", daemon.log, re.MULTILINE)
        return stored and datetime.fromisoformat(stored[-1]) == chunk_span(daemon.closed_chunks()[-1])[1]

    wait_until(lambda: daemon.closed_chunks() and stored_all(), "the last chunk")


def test_cut_stack_has_its_place_and_its_cause(daemon, compiled):
    program = compiled("stack_shapes", flags=NO_FRAME_POINTERS, sanitize=False)
    configure(daemon, "LogLevel=debug\n")
    with Workload(program, "beyond_the_copy") as workload:
        daemon.record(workload.pid)
        workload.work_unwatched(200)
        daemon.tracectl("stop")

    cut = re.compile(rf"cut at {re.escape(str(program))}\+0x\w+: too deep")
    assert any(map(cut.fullmatch, outcomes(daemon, workload.pid)))


def test_runtime_that_is_attached_is_named(new_daemon, launch):
    daemon, workload = new_daemon(LogLevel="debug"), launch("jit_writer")
    daemon.record(workload.pid)
    daemon.tracectl("stop")

    attached = re.compile("attached to its runtime: .*perf map")
    assert any(map(attached.match, story(daemon, workload.pid)))


def test_arguments_and_environment_stay_out_and_a_name_stays_text(new_daemon, compiled, tmp_path):
    daemon = new_daemon(LogLevel="debug")
    program = shutil.copy(compiled("shares"), tmp_path / "a\x1b[2J\n%s%n")
    script = 'echo ready; read -r _; exec env TOKEN=hunter2 "$0" --password=hunter2'
    with Workload("sh", "-c", script, program) as workload:
        daemon.record(workload.pid)
        workload.work_unwatched(0)
        workload.work_unwatched(100)
        assert b"hunter2" in Path(f"/proc/{workload.pid}/environ").read_bytes()
        daemon.tracectl("stop")

    assert r"executes a\x1b[2J\x0a%s%n" in story(daemon, workload.pid)
    assert outcomes(daemon, workload.pid)
    assert "hunter2" not in daemon.log
    assert all(line.startswith("nettraced: ") and line.isprintable() for line in daemon.log.splitlines())


def test_reload_switches_it_on_and_off_within_one_recording(new_daemon, launch):
    daemon, workload = new_daemon(), launch("shares")
    daemon.record(workload.pid)

    def told_of_more_work():
        before = len(outcomes(daemon, workload.pid))
        workload.work_unwatched(100)
        daemon.tracectl("report")
        return len(outcomes(daemon, workload.pid)) > before

    assert not told_of_more_work()
    configure(daemon, "LogLevel=debug\n")
    assert told_of_more_work()
    configure(daemon, "")
    assert not told_of_more_work()
    assert daemon.log.count("nettraced: recording ") == 1


@pytest.mark.parametrize(("level", "is_told"), [("info", True), ("warning", False)])
def test_level_leaves_out_what_is_less_urgent(new_daemon, level, is_told):
    daemon = new_daemon(LogLevel=level)
    configure(daemon, "Frequenzy=1\n")

    assert "there is no key" in daemon.log
    assert ("read the config again" in daemon.log) == is_told
