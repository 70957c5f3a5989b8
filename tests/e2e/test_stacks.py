"""Stacks reach the thread's entry, with no frame pointers to go by, and say so when they do not."""

import platform
import re

import pytest

from harness import needs, stacks
from harness.commands import run
from harness.paths import CACHE
from harness.stacks import NO_FRAME_POINTERS, TRUNCATED, HeldCommand, is_whole
from harness.workloads import FRAME_POINTERS, SOURCES, Workload

WHOLE_PERCENT = 99.5
x86_64_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="the workload is x86-64 code")

# Patterns match the frames joined by ";", with the workload's own module left out.
LIBC = r"libc\.so\.6![^;]+"
MAIN = rf"_start;{LIBC};{LIBC};main"
IN_HANDLER = rf"interrupt_self(;{LIBC})+;on_signal;leaf"


def lost_ns(daemon):
    status = daemon.status()
    return status["lost"] * 1e9 / status["frequency"]


def assert_share(daemon, profile, matches, percent=WHOLE_PERCENT):
    assert stacks.percent_of(profile, matches, lost_ns(daemon)) >= percent, stacks.worst(profile, matches)


def spelled(stack):
    """An interrupt can add kernel frames to any stack, so they are left out."""
    frames = (frame for frame in stack[1:] if not stacks.is_kernel(frame))
    return ";".join(frame.removeprefix("stack_shapes!") for frame in frames)


def assert_stacks(profile, selector, expected):
    """A fair part of the time is in stacks that hold `selector`, and each of those is `expected`."""
    selected = {spelled(stack) for stack in profile.stacks if re.search(selector, spelled(stack))}
    assert stacks.percent_of(profile, lambda stack: spelled(stack) in selected) > 3, set(
        map(spelled, profile.stacks)
    )
    assert {stack for stack in selected if not re.fullmatch(expected, stack)} == set()


@pytest.fixture
def record(daemon):
    def make(*command, cpu_ms=300):
        with Workload(*command) as workload:
            daemon.record(workload.pid)
            workload.work(cpu_ms)
            return daemon.tracectl.folded("export")

    return make


@pytest.fixture
def shapes(compiled):
    def build(*flags, compiler="gcc"):
        needs.program(compiler)
        return compiled("stack_shapes", compiler=compiler, flags=(*NO_FRAME_POINTERS, *flags), sanitize=False)

    return build


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_stack_of_200_frames_is_whole(daemon, shapes, compiler):
    with Workload(shapes(compiler=compiler), "deep") as workload:
        daemon.record(workload.pid)
        ticked_ns = workload.work(700)
    profile = daemon.tracectl.folded("export")

    assert_share(daemon, profile, is_whole)
    assert_stacks(profile, "leaf", rf"{MAIN};deep(;descend){{200}};leaf")
    assert profile.total_ns == pytest.approx(ticked_ns, rel=0.1)


@pytest.mark.parametrize("name", stacks.DEBIAN_PROGRAMS)
@pytest.mark.lengthy
def test_debian_program_has_whole_stacks_all_its_life(daemon, backend, tmp_path, name):
    with HeldCommand(stacks.debian_command(name, tmp_path)) as command:
        daemon.record(command.pid)
        ticked_ns = command.run()
    profile = daemon.tracectl.folded("export", "--native")

    def reaches_its_start(stack):
        """Python's is marked where it lacks the interpreted frames, which are test_python.py's subject."""
        return is_whole(tuple(frame for frame in stack if frame != TRUNCATED or name != "python3"))

    # About 0.35% of cc1's stacks are deeper than perf's copy: too near the mark for a short run to decide.
    assert_share(
        daemon, profile, reaches_its_start, 98.5 if (name, backend) == ("cc1", "perf") else WHOLE_PERCENT
    )
    assert profile.total_ns == pytest.approx(ticked_ns, rel=0.1)


def test_processes_that_only_start_and_end_have_whole_stacks(daemon, backend, tmp_path):
    empty = tmp_path / "empty"
    run("gcc", "-O2", "-x", "c", "-o", empty, "-", stdin=b"int main(void) { return 0; }")
    with HeldCommand(["sh", "-c", f"for i in $(seq 500); do {empty}; (:); done"]) as command:
        # perf_event starts a new period for each process, so the period must be shorter than their lives.
        daemon.record(command.pid, frequency_hz=5000)
        command.run()
    profile = daemon.tracectl.folded("export")

    # perf_event copies nothing while the page under the stack pointer is being faulted in.
    assert_share(daemon, profile, is_whole, 99 if backend == "bpf" else 90)
    assert stacks.percent_of(profile, lambda stack: stack[1] != TRUNCATED and not is_whole(stack)) < 0.5


@pytest.mark.parametrize(
    ("shape", "selector", "expected"),
    [
        ("prologues", "save_registers", "call_often;save_registers"),
        ("realigned", "leaf", "realign;leaf"),
        ("large_frames", "leaf", "descend_widely;descend_widely;leaf"),
        ("vdso", r"vdso;.*\[vdso\]", rf"{LIBC}(;\[vdso\]![^;]+)+"),
        ("signal_handler", "leaf", IN_HANDLER),
        pytest.param("last_call", "leaf", "ends_in_call;skip_caller;leaf", marks=x86_64_only),
        pytest.param("last_system_call", "ends_in", "ends_in_system_call", marks=x86_64_only),
        pytest.param("generated_caller", "leaf$", r"[^;]+!\?;leaf", marks=x86_64_only),
    ],
)
def test_awkward_frame_has_exactly_its_callers(record, shapes, shape, selector, expected):
    assert_stacks(record(shapes(), shape), selector, f"{MAIN};{shape};{expected}")


@x86_64_only
@pytest.mark.parametrize(("backend_name", "place"), [("bpf", "function"), ("perf", "gap")])
def test_fault_at_the_start_of_a_function_is_not_taken_for_a_system_call(
    new_daemon, shapes, backend_name, place
):
    daemon = new_daemon(Backend=backend_name)
    with Workload(shapes(), f"fault_after_{place}") as workload:
        daemon.record(workload.pid)
        workload.work_unwatched(300)
    profile = daemon.tracectl.folded("export")

    assert_stacks(profile, "entered", f"{MAIN};fault_after_{place};entered_after_{place}")
    assert_share(daemon, profile, is_whole, 98)


@x86_64_only
def test_generated_leaf_with_no_frame_has_its_callers_and_the_mark_of_a_guess(record, shapes):
    expected = rf"{re.escape(TRUNCATED)};{MAIN};generated_leaf;[^;]+!\?"
    assert_stacks(record(shapes(), "generated_leaf"), r"anon.*!\?", expected)


@x86_64_only
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_sample_in_the_plt_is_whole(daemon, record, shapes, linker):
    needs.program(f"ld.{linker}")
    profile = record(shapes(f"-fuse-ld={linker}", "-Wl,-z,lazy"), "plt")

    assert_share(daemon, profile, is_whole, 99)
    assert_stacks(profile, r"plt;(\?|[^;!]*[@$]plt)$", rf"{MAIN};plt;[^;]+")


def test_thread_starts_in_clone(record, shapes):
    assert_stacks(record(shapes(), "threads"), "leaf", f"{LIBC};{LIBC};run_thread;leaf")


def test_handler_on_an_alternate_stack_is_whole_with_bpf(record, shapes, backend):
    callers = f"{MAIN};alternate_stack;{IN_HANDLER}"
    cut = rf"\[truncated\](;{LIBC})+;on_signal;leaf"
    assert_stacks(record(shapes(), "alternate_stack"), "leaf", callers if backend == "bpf" else cut)


def test_frames_with_untouched_pages_are_whole_with_bpf(record, shapes, backend):
    callers = f"{MAIN};untouched_frames(;descend_sparsely){{3}};leaf"
    cut = r"\[truncated\](;descend_sparsely)+;leaf"
    assert_stacks(record(shapes(), "untouched_frames"), "leaf", callers if backend == "bpf" else cut)


def test_stack_deeper_than_the_copy_is_marked(record, shapes):
    assert_stacks(record(shapes(), "beyond_the_copy"), "leaf", r"\[truncated\](;descend_widely){4,9};leaf")


def test_stack_deeper_than_the_copy_goes_on_by_frame_pointers(record, shapes):
    profile = record(shapes(*FRAME_POINTERS), "beyond_the_copy")

    # Whether the chain leads through the C library depends on how that was built.
    root = rf"(\[truncated\];{LIBC};main|{MAIN})"
    assert_stacks(profile, "leaf", rf"{root};beyond_the_copy(;descend_widely){{20}};leaf")


@x86_64_only
def test_generated_code_without_a_frame_pointer_is_marked(record, shapes):
    assert_stacks(record(shapes(), "generated_without_frame"), "leaf$", r"\[truncated\];[^;]+!\?;leaf")


@pytest.mark.parametrize(
    "flags",
    [
        ("-static",),
        ("-fno-asynchronous-unwind-tables",),
        ("-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer"),
    ],
    ids=" ".join,
)
def test_program_built_another_way_is_whole(record, shapes, flags):
    profile = record(shapes(*flags), "deep")
    assert_stacks(profile, "leaf", r"_start;[^;]+;[^;]+;main;deep(;descend){200};leaf")


@pytest.mark.parametrize("linking", ["-pie", "-static"])
@pytest.mark.parametrize(
    ("shape", "selector", "expected"),
    [
        ("library_calls", "main;library_calls;.", "_start;[^;]+;main;library_calls;.*"),
        ("signal_handler", "leaf", "_start;[^;]+;main;signal_handler;interrupt_self;.*;on_signal;leaf"),
        ("threads", "leaf", r"[^;\[]+;[^;]+;run_thread;leaf"),
    ],
    ids=["library_calls", "signal_handler", "threads"],
)
def test_musl_is_unwound_without_rules(daemon, backend, record, shapes, linking, shape, selector, expected):
    profile = record(shapes(linking, compiler="musl-gcc"), shape)

    assert_stacks(profile, selector, expected)
    # musl's printf leaves pages of its frame untouched, where perf_event's copy ends.
    if backend == "bpf" or shape != "library_calls":
        assert_share(daemon, profile, lambda stack: stack[1] != TRUNCATED, 99)


def test_thunk_behind_a_call_that_never_returns_is_unwound(new_daemon, shapes):
    """musl's qsort calls the comparison through one, which takes about 0.6% of this time."""
    daemon = new_daemon(Backend="bpf")
    with Workload(shapes("-pie", compiler="musl-gcc"), "library_calls") as workload:
        daemon.record(workload.pid, frequency_hz=4999)
        workload.work_unwatched(500)
    assert_share(daemon, daemon.tracectl.folded("export"), lambda stack: stack[1] != TRUNCATED, 99.8)


@x86_64_only
@pytest.mark.parametrize("has_debug_file", [True, False])
def test_musl_frame_that_cannot_be_inferred_needs_its_debug_file(record, shapes, tmp_path, has_debug_file):
    built = shapes("-g", "-gz", "-fno-asynchronous-unwind-tables", compiler="musl-gcc")
    program, debug_file = tmp_path / built.name, tmp_path / "rules.debug"
    run("objcopy", "--only-keep-debug", built, debug_file)
    run("objcopy", "--strip-debug", f"--add-gnu-debuglink={debug_file}", built, program)
    if not has_debug_file:
        debug_file.unlink()

    callers = "_start;[^;]+;main;realigned" if has_debug_file else r"\[truncated\]"
    assert_stacks(record(program, "realigned"), "leaf", f"{callers};realign;leaf(;spin_steps)?")


@x86_64_only
def test_32_bit_program_is_unwound_by_frame_pointers(daemon, compiled):
    program = compiled(
        "bare_32_bit", flags=("-m32", "-nostdlib", "-static", "-fno-pie", "-O0"), sanitize=False
    )
    with HeldCommand([program]) as command:
        daemon.record(command.pid)
        command.run()

    callers = "bare_32_bit!_start;bare_32_bit!middle;bare_32_bit!leaf"
    assert_stacks(daemon.tracectl.folded("export"), "leaf", callers)


def test_hand_written_cryptography_is_whole_with_bpf(new_daemon):
    # OpenSSL keeps its frame's address below the stack pointer, where perf_event does not copy.
    daemon = new_daemon(Backend="bpf")
    speed = [needs.program("openssl"), "speed", "-seconds", "1", "-bytes", "4096", "-mr", "sha512"]
    with HeldCommand(speed) as command:
        daemon.record(command.pid)
        command.run()
    assert_share(daemon, daemon.tracectl.folded("export"), is_whole, 99)


@pytest.fixture(scope="module")
def stripped_go(new_folder):
    program = new_folder() / "goroutines"
    build = (needs.program("go"), "build", "-ldflags=-s -w", "-o", program, SOURCES / "goroutines.go")
    run(*build, env={"GOCACHE": str(CACHE / "go-builds")})
    return program


def test_stripped_go_program_is_whole_on_goroutine_and_system_stacks(daemon, backend, record, stripped_go):
    profile = record(stripped_go, cpu_ms=1000)
    roots = {f"goroutines!runtime.{name}" for name in ("goexit", "mstart", "mcall", "morestack", "rt0_go")}
    if backend == "perf":
        roots.add(TRUNCATED)  # It copies one stack.

    assert_share(daemon, profile, lambda stack: stack[1] in roots, 98)
    assert profile.inclusive_ns("goroutines!runtime.systemstack") > 0
    go = "goroutines!"
    assert_stacks(
        profile,
        r"main\.leaf$",
        f"{go}runtime.goexit;({go}main.main.[^;]+;)?{go}main.work;{go}main.middle;{go}main.leaf",
    )
