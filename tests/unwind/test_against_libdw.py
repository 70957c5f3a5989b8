"""On stacks caught at random instructions, the unwinder gives the frames that libdw gives."""

import platform
import shutil

import pytest

from harness import needs, stacks
from harness.commands import run
from harness.paths import BUILD, ROOT
from harness.stacks import NO_FRAME_POINTERS

SNAPSHOTS = 1000
AARCH64_GCC = "aarch64-linux-gnu-gcc"
AARCH64_ROOT = "/usr/aarch64-linux-gnu"
SIGNING = "-mbranch-protection=pac-ret+leaf"
DEBUG_FRAME = ("-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
# Every call through the PLT then goes through the dynamic linker.
ALWAYS_BIND = {"LD_BIND_NOT": "1"}


@pytest.fixture
def build(compiled):
    def make(name, compiler, *flags):
        needs.program(compiler)
        return compiled(name, compiler=compiler, flags=(*NO_FRAME_POINTERS, *flags), sanitize=False)

    return make


@pytest.fixture
def take(build, tmp_path):
    def snapshots(*command, compiler="gcc", **environment):
        preload = {"LD_PRELOAD": str(build("snapshots", compiler, "-shared", "-fPIC"))}
        environment |= {"SNAPSHOTS": str(tmp_path), "SNAPSHOT_COUNT": str(SNAPSHOTS)}
        if compiler == AARCH64_GCC:
            # With one instruction to a block, a signal can arrive at any.
            qemu = (needs.program("qemu-aarch64"), "-cpu", "max,pauth-impdef=on", "-singlestep")
            command = (*qemu, "-L", AARCH64_ROOT, "-E", f"LD_PRELOAD={preload.popitem()[1]}", *command)
        run(*command, env=environment | preload, stdin=b"100000\n")

    return snapshots


def assert_agreement(folder, root="/", least_compared=0.8, least_whole=1, disputed=0):
    result = run(BUILD / "tests" / "tools" / "compare_with_libdw", folder, root)
    counts = result.json()

    assert counts["whole"] >= least_whole * SNAPSHOTS, result.stderr[:3000]
    assert counts["compared"] - counts["agreed"] <= disputed * SNAPSHOTS, result.stderr[:3000]
    # Stacks where libdw had to guess, or gave up, are not compared.
    assert counts["compared"] > least_compared * SNAPSHOTS
    return counts


@pytest.mark.parametrize("name", ["python3", "sqlite3", "cc1"])
def test_debian_program_agrees(take, tmp_path, name):
    take(*stacks.debian_command(name, tmp_path))
    assert assert_agreement(tmp_path)["leaves"] > SNAPSHOTS / 10


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("shape", ["library_calls", "prologues", "realigned", "signal_handler", "vdso"])
def test_awkward_frames_agree(build, take, tmp_path, compiler, shape):
    take(build("stack_shapes", compiler), shape)
    assert_agreement(tmp_path)


def test_lazy_binding_agrees(build, take, tmp_path):
    take(build("stack_shapes", "gcc"), "library_calls", **ALWAYS_BIND)
    assert assert_agreement(tmp_path)["leaves"] > SNAPSHOTS / 10


@pytest.mark.parametrize("packing", ["none", "zlib", "zlib-gnu"])
def test_debug_frame_agrees(build, take, tmp_path, packing):
    # Nothing but its rules could tell how to leave a realigned frame.
    take(build("stack_shapes", "gcc", *DEBUG_FRAME, f"-gz={packing}"), "realigned")
    assert_agreement(tmp_path)


def test_rules_are_found_without_section_headers(build, take, tmp_path):
    program = tmp_path / "program"
    shutil.copy(build("stack_shapes", "gcc"), program)
    run(needs.program("llvm-strip"), "--strip-sections", program)
    take(program, "realigned")
    assert_agreement(tmp_path)


@pytest.mark.parametrize("shape", ["library_calls", "prologues", "realigned", "signal_handler"])
def test_aarch64_with_signed_return_addresses_agrees(build, take, tmp_path, shape):
    take(build("stack_shapes", AARCH64_GCC, SIGNING), shape, compiler=AARCH64_GCC, LD_BIND_NOW="1")
    assert assert_agreement(tmp_path, AARCH64_ROOT)["signed"] > SNAPSHOTS / 2


def test_aarch64_lazy_binding_agrees(build, take, tmp_path):
    take(build("stack_shapes", AARCH64_GCC), "library_calls", compiler=AARCH64_GCC, **ALWAYS_BIND)
    # glibc's rules for the resolver are wrong. libdw fails under it; we do at its first and last instruction.
    # Now and then libdw still reaches the entry, with a frame too many.
    counts = assert_agreement(tmp_path, AARCH64_ROOT, least_compared=0.2, least_whole=0.98, disputed=0.01)
    assert counts["leaves"] > SNAPSHOTS / 10


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the build itself compiles it")
def test_capture_code_compiles_for_aarch64(tmp_path):
    compiler = needs.program(AARCH64_GCC)
    strict = ("-O2", "-Wall", "-Werror", "-c", "-o", tmp_path / "object")
    bpf = ("-target", "bpf", "-g", "-D__TARGET_ARCH_arm64", "-idirafter", f"{AARCH64_ROOT}/include")

    run("clang", *bpf, *strict, ROOT / "bpf" / "sampler.bpf.c")
    run(compiler, "-D_GNU_SOURCE", "-I", ROOT, *strict, ROOT / "daemon/capture/sampler/registers.c")
