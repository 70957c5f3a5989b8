"""Python's functions are frames among the native ones, with their files and lines, and never wrong ones."""

import re
import shutil
import struct
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pytest

from harness import debian, elves, needs, pprof, python
from harness.commands import run, wait_until
from harness.daemon import Daemon
from harness.folded import Profile
from harness.interpreters import Build, assert_shares, assert_whole_and_named, is_in_order, params
from harness.stacks import TRUNCATED, HeldCommand, percent_of, worst

PART_MS = 200
PARTS = (
    "shares reuse generators tasks exceptions callbacks brief_calls released constructors lines "
    "foreign_names forked subinterpreter recursion"
)
CALL_BACK = "python_extension.so!call_back"
STRIPPED = ("libc.so.6", "[vdso]")


@dataclass(frozen=True)
class Recorded:
    build: Build
    script: Path
    daemon: Daemon
    profile: Profile

    def frame(self, name):
        """Before 3.11 a code object knows nothing of its class."""
        return f"interpreted.py!{name if self.build.is_at_least(3, 11) else name.rpartition('.')[2]}"

    def under(self, name):
        stacks = {stack: ns for stack, ns in self.profile.stacks.items() if self.frame(name) in stack}
        assert stacks, f"no stack has {name}:\n{worst(self.profile, lambda _: False)}"
        return Profile(Counter(stacks))

    def paths(self, first):
        """The time of each path of the workload's own functions from that one on, by their plain names."""
        totals = Counter()
        for stack, ns in self.under(first).stacks.items():
            own = [
                frame.rpartition("!")[2].rpartition(".")[2]
                for frame in stack[stack.index(self.frame(first)) :]
                if frame.startswith(("interpreted.py!", "python_extension.so!"))
            ]
            totals[" ".join(own)] += ns
        return totals

    def assert_paths(self, first, *expected):
        """All of these took time, and every other path is the start of one."""
        paths = self.paths(first)
        assert [
            path for path in paths if not any(f"{each} ".startswith(f"{path} ") for each in expected)
        ] == []
        assert [each for each in expected if each not in paths] == [], paths


@contextmanager
def record(new_folder, build, script, parts, *command):
    needs.root("sampling")
    with Daemon(new_folder(), Backend="bpf") as daemon:
        with python.start_workload(parts, *command) as workload:
            daemon.record(workload.pid)
            workload.work_unwatched(PART_MS)
            daemon.tracectl("stop")
        yield Recorded(build, script, daemon, daemon.tracectl.folded("export"))


@pytest.fixture(scope="module")
def script(new_folder):
    return python.install_workload(new_folder())


@pytest.fixture(scope="module", params=params(python.BUILDS))
def build(request):
    return request.param


@pytest.fixture(scope="module")
def recorded(build, script, new_folder):
    with record(new_folder, build, script, PARTS, build.program, script) as recording:
        yield recording


@pytest.fixture(scope="module")
def lined(recorded, new_folder):
    path = new_folder() / "profile.pb.gz"
    recorded.daemon.tracectl("export", "--format", "pprof", "-o", path)
    return pprof.read_lines(path)


def assert_three_callers(recorded):
    percents = {"browse": 60, "search": 30, "checkout": 10}
    callers = {(recorded.frame(name), CALL_BACK): percent for name, percent in percents.items()}
    assert_shares(recorded.profile, recorded.frame("Cart.total"), callers)
    assert_whole_and_named(recorded.under("Cart.total"), *STRIPPED)


def test_three_callers_share_a_callee_through_a_native_callback_on_threads(recorded):
    assert_three_callers(recorded)


def test_stacks_are_whole_and_named(recorded):
    # Before 3.11 each call takes native stack, and 500 take more than is copied.
    too_deep = Counter() if recorded.build.is_at_least(3, 11) else recorded.under("recursion").stacks
    modules = {frame.partition("!")[0] for frame in recorded.profile.frames}
    # Debian strips these too.
    extensions = (module for module in modules if recorded.build.is_debian and ".cpython-" in module)
    assert_whole_and_named(Profile(recorded.profile.stacks - too_deep), *STRIPPED, *extensions)
    assert recorded.profile.processes == {"interpreted.py"}


def test_generator_lies_under_whatever_resumes_it(recorded):
    paths = recorded.paths("generators")
    assert max(paths, key=paths.get) == "generators relay produce spin"
    assert {path for path in paths if "spin" in path} <= {
        "generators relay produce spin",
        "generators call_back relay produce spin",
    }


def test_coroutine_lies_under_its_own_task(recorded):
    paths = {path for path in recorded.paths("tasks") if "spin" in path}
    assert paths == {"tasks read_task query spin", "tasks write_task query spin"}
    loop = "asyncio/base_events.py!" + recorded.frame("BaseEventLoop.run_forever").partition("!")[2]
    assert all(is_in_order(stack, loop, recorded.frame("query")) for stack in recorded.under("query").stacks)


def test_generators_that_an_exception_is_thrown_through_are_callers(build, script, new_folder):
    """3.8 does not link them. 3.9 links one and loses its callers, so that stack is marked."""
    with record(new_folder, build, script, "thrown", build.program, script) as recorded:
        if build.version == "3.9":
            assert recorded.frame("spin") not in recorded.profile.frames
            assert percent_of(recorded.profile, lambda stack: stack[1] == TRUNCATED) > 90
            return
        delegates = "delegate " * 3 if build.is_at_least(3, 10) else ""
        paths = {path for path in recorded.paths("thrown") if "spin" in path}
        assert paths == {f"thrown call_back <lambda> {delegates}catch spin"}
        assert percent_of(recorded.profile, lambda stack: stack[1] != TRUNCATED) > 90


def test_handler_of_an_exception_has_none_of_the_frames_that_it_left(recorded):
    paths = {path for path in recorded.paths("exceptions") if "spin" in path}
    assert paths == {"exceptions clean_up spin", "exceptions spin"}


def test_recursion_500_deep_has_every_frame(recorded):
    recorded.assert_paths("recursion", f"recursion {'descend ' * 500}spin")


def test_native_and_python_frames_alternate_in_their_order(recorded):
    recorded.assert_paths("callbacks", f"callbacks {'weave call_back deeper ' * 10}weave spin")


def test_frames_keep_their_order_while_the_loop_is_entered_and_left(recorded):
    recorded.assert_paths("brief_calls", "brief_calls call_back nothing")
    for stack in recorded.under("brief_calls").stacks:
        assert CALL_BACK not in stack or is_in_order(stack, recorded.frame("brief_calls"), CALL_BACK)


def test_thread_that_released_the_gil_has_its_own_frames(recorded):
    native = "python_extension.so!spin_without_gil"
    caller = recorded.frame("released.<locals>.compress")
    assert recorded.profile.inclusive_ns(caller, native) == recorded.profile.inclusive_ns(native) > 0
    recorded.assert_paths("released.<locals>.hold", "hold spin")


def test_constructor_has_no_frame_of_the_interpreters_own_making(recorded):
    recorded.assert_paths("constructors", "constructors __init__ spin")
    calls = [recorded.frame(name) for name in ("constructors", "Order.__init__", "spin")]
    constructors = recorded.under("constructors")
    assert constructors.inclusive_ns(*calls) == constructors.inclusive_ns(calls[-1])


def test_names_need_not_be_ascii(recorded):
    assert {"café.py!größe", "買物.py!合計", "🛒.py!𠮷"} <= recorded.profile.frames


def test_forked_child_has_its_parents_frames_and_its_own(recorded):
    recorded.assert_paths("forked", "forked work_in_child spin")


def test_subinterpreter_lies_under_what_runs_it(recorded):
    stacks = [stack for stack in recorded.profile.stacks if stack[-1].endswith("!inside")]
    assert stacks
    assert all(recorded.frame("subinterpreter") in stack for stack in stacks)


def test_frame_has_its_whole_path_and_the_line_that_runs(recorded, lined):
    source = recorded.script.read_text().splitlines()
    totals = Counter()
    for stack, ns in lined.items():
        if any(place.function.endswith("spin") for place in stack):
            for place in (place for place in stack if re.search(r"\blines$", place.function)):
                assert place.file == str(recorded.script)
                totals[source[place.line - 1].rpartition("# ")[2]] += ns
    assert totals.keys() == {"the long line", "the short line"}
    assert totals["the long line"] > totals["the short line"]


def test_code_at_a_freed_address_has_its_own_name_file_and_line(lined):
    found = set()
    for stack in lined:
        for job, witness in pairwise(stack):
            if witness.file == "witness.py" and job.file.startswith("job"):
                found.add((job.function.rpartition("!")[2], job.file, job.line, int(witness.function[-1])))
    expected = {
        (*job, number)
        for number in range(10)
        for job in (
            (f"named_{number}", "job.py", 2),
            ("filed", f"job_{number}.py", 2),
            ("lined", "job.py", 5 + number),
        )
    }
    assert found <= expected
    assert len(found) > 0.8 * len(expected)


def test_script_that_lives_100_ms_is_named(build, new_daemon, tmp_path):
    script = tmp_path / "brief.py"
    script.write_text(
        "import time\ndef work():\n for _ in range(100):\n  end = time.process_time() + 0.001\n"
        "  while time.process_time() < end: sum(range(3000))\nwork()\n"
    )
    daemon = new_daemon(Backend="bpf")
    with HeldCommand([build.program, "-S", script]) as command:
        daemon.record(command.pid)
        command.run()
    profile = daemon.tracectl.folded("export")
    assert profile.percent("brief.py!<module>", "brief.py!work") > 50, worst(profile, lambda _: False)


def test_version_that_is_not_known_has_native_frames_and_a_reason(script, new_daemon, cleanup, tmp_path):
    program = Path(shutil.copy(python.DEBIAN.program, tmp_path))
    [address] = re.findall(r"^(\w+) R Py_Version$", run("nm", "-D", program).stdout, re.MULTILINE)
    # The program is not position-independent, so it lies where linkers put those.
    elves.patch(program, int(address, 16) - 0x400000, struct.pack("<I", 0x036300F0))
    workload = cleanup.enter_context(python.start_workload("lines", "PYTHONHOME=/usr", program, script))
    daemon = new_daemon(Backend="bpf")
    daemon.record(workload.pid)
    workload.work_unwatched(PART_MS)

    profile = daemon.tracectl.folded("export")
    assert percent_of(profile, lambda stack: stack[1] == TRUNCATED) == 100
    assert "python3!_PyEval_EvalFrameDefault" in profile.frames
    assert not any(".py!" in frame for frame in profile.frames)
    reason = "the frames of Python 3.99.0 can't be read: this version is not known"
    wait_until(
        lambda: reason in " ".join(daemon.tracectl("status", "--full").stdout.split()),
        "the reason",
        timeout_s=20,
    )


def in_gdb(script, _folder):
    run_it = f"python import runpy; runpy.run_path('{script}', run_name='__main__')"
    return python.DEBIAN, needs.program("gdb"), "-nx", "-batch", "-ex", run_it


def in_uwsgi(script, folder):
    build = Build("python", "3.12", extras=("uwsgi",), program_name="uwsgi")
    (folder / "main.py").write_text(
        f"import os, runpy\nos.dup2(8, 0), os.dup2(9, 1)\nrunpy.run_path('{script}', run_name='__main__')"
    )
    options = ("--enable-threads", "--pyrun", folder / "main.py")
    return build, "sh", "-c", 'exec "$@" 8<&0 9>&1 >&2', "sh", build.program, *options


def shared_and_stripped(script, folder):
    """A program that names PyCode_Type gets a copy of it, which the library then uses."""
    build = Build("python", "3.9")
    run("strip", "-o", folder / "libpython3.9.so.1.0", build.prefix / "lib/libpython3.9.so.1.0")
    source = b"""extern volatile char PyCode_Type; int Py_BytesMain(int, char **);
        int main(int count, char **words) { (void) PyCode_Type; return Py_BytesMain(count, words); }"""
    library = (folder / "libpython3.9.so.1.0", f"-Wl,-rpath,{folder}")
    run("gcc", "-no-pie", "-fno-pie", "-xc", "-", "-xnone", *library, "-o", folder / "host", stdin=source)
    return build, f"PYTHONHOME={build.prefix}", folder / "host", script


def in_container(script, folder):
    """It has pids of its own, and its program is in no other mount namespace."""
    enter = (
        f'mount -t tmpfs none {folder} && cp {python.DEBIAN.program} {folder} && exec {folder}/python3 "$0"'
    )
    namespaces = ("unshare", "--pid", "--fork", "--mount-proc")
    return python.DEBIAN, "PYTHONHOME=/usr", *namespaces, "sh", "-c", enter, script


def debug_build(script, _folder):
    program = debian.program("python3.11-dbg", "usr/bin/python3.11d")
    return python.DEBIAN, "PYTHONHOME=/usr", program, script


@pytest.mark.matrix
@pytest.mark.parametrize("host", [in_gdb, in_uwsgi, shared_and_stripped, in_container, debug_build])
def test_three_callers_share_a_callee_wherever_python_runs(host, script, new_folder):
    build, *command = host(script, new_folder())
    with record(new_folder, build, script, "shares", *command) as recorded:
        assert_three_callers(recorded)


@pytest.mark.matrix
@pytest.mark.parametrize("version", ["3.13", "3.14", "3.15"])
def test_code_that_the_jit_compiled_has_its_frames(version, script, new_folder):
    build = Build("python", version)
    with record(new_folder, build, script, PARTS, "PYTHON_JIT=1", build.program, script) as recorded:
        percents = {"browse": 60, "search": 30, "checkout": 10}
        callers = {(recorded.frame(name),): percent for name, percent in percents.items()}
        assert_shares(recorded.profile, recorded.frame("Cart.total"), callers)
        recorded.assert_paths("recursion", f"recursion {'descend ' * 500}spin")


@pytest.mark.matrix
@pytest.mark.parametrize("version", ["3.9", "3.10", "3.11", "3.12", "3.14"])
def test_greenlet_has_only_its_own_frames(version, script, new_folder):
    build = Build("python", version, extras=("greenlet",))
    with record(new_folder, build, script, "greenlets", build.program, script) as recorded:
        spinning = recorded.under("spin")
        paths = {
            tuple(frame.rpartition(".")[2].rpartition("!")[2] for frame in stack if ".py!" in frame)
            for stack in spinning.stacks
        }
        assert paths == {("ping", "ping_step", "spin"), ("pong", "pong_step", "spin")}
        assert spinning.total_ns > 0.8 * recorded.profile.total_ns
