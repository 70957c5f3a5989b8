"""What holds for the frames of every interpreter, shown with Debian's Python."""

import re
import shutil
from collections import Counter

import pytest

from harness import needs, pauses, processes, python, sanitizers, stacks
from harness.daemon import Daemon
from harness.folded import Profile
from harness.stacks import TRUNCATED, percent_of
from harness.workloads import SOURCES, Workload

SPIN = "unruly.py!spin"
LOOP = "python3.11!_PyEval_EvalFrameDefault"
PART_MS = 150


@pytest.fixture(scope="module")
def script(new_folder):
    return shutil.copy(SOURCES / "unruly.py", new_folder())


def start(script, parts, *arguments):
    return Workload(python.DEBIAN.program, script, parts, *arguments)


def those(profile, matches):
    found = Profile(Counter({stack: ns for stack, ns in profile.stacks.items() if matches(stack)}))
    assert found.stacks, stacks.worst(profile, lambda _: False)
    return found


def functions(stack):
    return [frame.partition("!")[2] for frame in stack if ".py!" in frame]


def is_uncut(stack):
    return stack[1] != TRUNCATED


def heaviest(profile):
    return profile.stacks.most_common(1)[0][0]


def test_waits_have_the_frames_whether_they_have_ended_or_not(new_daemon, script):
    daemon = new_daemon(Backend="bpf")
    with start(script, "sleep") as workload:
        workload.await_sleep()
        daemon.tracectl("start", "--off-cpu", "--pid", workload.pid)
        still_open = daemon.tracectl.folded("export", "--time=blocked")
        workload.work_unwatched(50)
        profile = daemon.tracectl.folded("export", "--time=blocked")

    assert functions(heaviest(still_open)) == ["<module>", "serve"]
    assert profile.inclusive_ns("unruly.py!serve", "unruly.py!sleep") >= 45e6
    assert all(map(is_uncut, (heaviest(still_open), heaviest(profile))))


def test_frames_go_on_after_a_change_of_settings_and_after_an_exec(new_daemon, script):
    daemon = new_daemon(Backend="bpf")
    with start(script, "plain execute", python.DEBIAN.program, script, "long_table") as workload:
        daemon.record(workload.pid, frequency_hz=997)
        daemon.record(workload.pid)
        workload.work_unwatched(PART_MS)
        workload.work_unwatched(PART_MS)
        profile = daemon.tracectl.folded("export")

    # That table is too long for BPF, so the daemon has read it.
    assert {tuple(functions(stack)) for stack in profile.stacks if SPIN in stack} == {
        ("<module>", "serve", "plain", "spin"),
        ("<module>", "serve", "long_table", "long", "spin"),
    }


def test_functions_are_described_again_if_the_samples_that_did_so_were_dropped(new_daemon, script):
    """The process is gone before the daemon could read them itself, as PHP's are at the end of a request."""
    daemon = new_daemon(Backend="bpf")
    with start(script, "flood plain") as workload:
        daemon.record(workload.pid, frequency_hz=199)
        with pauses.stopped(daemon.pid):
            workload.work_unwatched(PART_MS)
        assert SPIN not in daemon.tracectl("export", "--format=folded", "-o", "-", expect=None).stdout
        with pauses.stopped(daemon.pid):
            workload.work_unwatched(PART_MS)
            workload.finish()

    assert daemon.tracectl.folded("export").percent("unruly.py!plain", SPIN) > 50


def test_program_that_takes_an_interpreters_place_has_none_of_its_frames(new_daemon, script, compiled):
    daemon = new_daemon(Backend="bpf")
    with start(script, "execute", compiled("shares")) as workload:
        daemon.record(workload.pid)
        workload.work_unwatched(0)
        workload.work_unwatched(PART_MS)
        profile = those(daemon.tracectl.folded("export"), lambda stack: "shares!main" in stack)

    assert profile.processes == {"shares"}
    assert not any(functions(stack) or TRUNCATED in stack for stack in profile.stacks)


def test_binary_of_another_name_is_found_by_its_first_sample(new_daemon, script, tmp_path):
    daemon = new_daemon(Backend="bpf")
    host = shutil.copy(python.DEBIAN.program, tmp_path / "host")
    with Workload("env", "PYTHONHOME=/usr", host, script, "plain") as workload:
        daemon.record(workload.pid)
        workload.work_unwatched(30)
        before = daemon.tracectl.folded("export")
        workload.work_unwatched(PART_MS)
        after = Profile(daemon.tracectl.folded("export").stacks - before.stacks)

    assert all(functions(stack) or not is_uncut(stack) for stack in before.stacks)
    assert after.percent("unruly.py!plain", SPIN) > 90


def test_perf_back_end_calls_no_stack_whole_that_lacks_the_frames_and_says_why(new_daemon, script):
    daemon = new_daemon(Backend="perf")
    with start(script, "plain") as workload:
        daemon.record(workload.pid)
        workload.work_unwatched(PART_MS)
        profile = daemon.tracectl.folded("export")
        status = daemon.tracectl("status", "--full").stdout

    assert percent_of(those(profile, lambda stack: LOOP in stack), is_uncut) == 0
    assert re.search(r"frames\s+of\s+Python\s+are\s+captured\s+only\s+by\s+the\s+BPF", status)


@pytest.mark.parametrize("part", ["cycle", "wild_pointer"])
def test_damaged_chain_gives_native_frames_and_the_mark(new_daemon, script, part):
    daemon = new_daemon(Backend="bpf")
    with start(script, part) as workload:
        daemon.record(workload.pid)
        workload.work_unwatched(PART_MS)
        profile = daemon.tracectl.folded("export")

    assert SPIN not in profile.frames
    assert heaviest(profile)[1] == TRUNCATED
    assert LOOP in heaviest(profile)


@pytest.fixture(scope="module")
def unruly(script, new_folder):
    needs.root("sampling")
    with (
        Daemon(new_folder(), Backend="bpf") as daemon,
        start(script, "huge_length bad_text abyss") as workload,
    ):
        daemon.record(workload.pid)
        workload.work_unwatched(PART_MS)
        return daemon.tracectl.folded("export")


def test_name_that_claims_a_huge_length_is_cut(unruly):
    assert {frame for frame in unruly.frames if frame.startswith("huge.py!")} == {"huge.py!" + "x" * 1024}


def test_name_that_is_no_text_becomes_text(unruly):
    [name] = {frame for frame in unruly.frames if frame.startswith("bad.py!")}
    assert re.fullmatch(r"bad\.py!a\ufffd+\\x0a\\x1b\[2Jz", name)


def test_stack_beyond_the_limit_keeps_its_leaf_end_and_is_marked(unruly):
    stack = heaviest(those(unruly, lambda stack: "unruly.py!descend" in stack))
    assert stack[1] == TRUNCATED
    assert functions(stack) == ["descend"] * 1023 + ["spin"]


def test_process_that_makes_code_without_end_takes_bounded_memory_and_keeps_its_names(new_daemon, script):
    """A thousand functions have 30 MB of line tables."""
    daemon = new_daemon(Backend="bpf", MaxMemory="48M")
    with start(script, "endless_code") as workload:
        daemon.record(workload.pid)
        workload.work_unwatched(200)
        daemon.tracectl.folded("export")
        before = anonymous_bytes(daemon.pid)
        workload.work_unwatched(1000)
        profile = daemon.tracectl.folded("export")
        grown = anonymous_bytes(daemon.pid) - before

    assert len({frame for frame in profile.frames if frame.startswith("made.py!")}) > 200
    assert percent_of(profile, is_uncut) > 50, stacks.worst(profile, is_uncut)
    assert grown < 12e6 or sanitizers.enabled()


def anonymous_bytes(pid):
    return int(processes.status(pid)["RssAnon"].split()[0]) * 1024
