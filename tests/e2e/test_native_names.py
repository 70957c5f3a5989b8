"""Recorded programs have their names, in the forms in which programs ship."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import elves, needs, workloads
from harness.commands import run, wait_until
from harness.workloads import FRAME_POINTERS, SOURCES, Workload

CPU_MS = 100
STATIC = (*FRAME_POINTERS, "-static")
# Runs the rest of its arguments with the folder $0 in place of /usr/lib/debug.
WITH_DEBUG_FOLDER = (
    "unshare",
    "--mount",
    "sh",
    "-c",
    'mount -t overlay none -o "lowerdir=$0/usr/lib:/usr/lib" /usr/lib && exec "$@"',
)


@pytest.fixture
def folder(new_folder):
    return new_folder()


@pytest.fixture
def recorder(new_daemon):
    """For what does not depend on the back end."""
    return new_daemon()


@pytest.fixture
def host(compiled):
    return compiled("plugin_host", sanitize=False)


@pytest.fixture
def start(cleanup):
    return lambda *command: cleanup.enter_context(Workload(*command))


def record(daemon, *running):
    daemon.record(*(workload.pid for workload in running))
    for workload in running:
        workload.work(CPU_MS)
    return daemon.tracectl.folded("export")


def hottest(daemon, *selection):
    return daemon.tracectl.json("report", *selection)["functions"][0]["name"]


def advice(daemon):
    return json.dumps(daemon.tracectl.json("report")["quality"])


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_names_are_the_same_from_every_linker(recorder, start, host, new_folder, linker):
    programs = [
        workloads.compile_to(
            new_folder(), "shares", flags=(*FRAME_POINTERS, f"-fuse-ld={linker}", kind), sanitize=False
        )
        for kind in ("-pie", "-no-pie")
    ]
    library = elves.plugin(new_folder() / "a.so", "plugin_local", f"-fuse-ld={linker}")
    running = [*map(start, programs), start(host, library)]
    record(recorder, *running)
    names = [hottest(recorder, "--pid", workload.pid) for workload in running]
    assert names == ["shares!parse_json", "shares!parse_json", "a.so!plugin_local"]


@pytest.mark.parametrize("replaced", [False, True])
def test_deleted_or_replaced_file_keeps_its_names(daemon, start, host, folder, replaced):
    library = elves.plugin(folder / "a.so", "old_code")
    workload = start(host, library)
    workload.work(0)
    library.unlink()
    if replaced:
        elves.plugin(library, "new_code")
    record(daemon, workload)
    assert hottest(daemon) == "a.so!old_code"


def test_file_that_is_rewritten_in_place_between_runs_has_each_run_s_names(daemon, start, host, folder):
    library, update = elves.plugin(folder / "a.so", "old_code"), elves.plugin(folder / "b.so", "new_code")
    first, second = start(host, library), start(host, library)
    daemon.record(first.pid, second.pid)
    first.work(CPU_MS)
    assert hottest(daemon) == "a.so!old_code"

    first.finish()
    shutil.copyfile(update, library)
    second.work(CPU_MS)
    assert hottest(daemon, "--pid", second.pid) == "a.so!new_code"


def test_library_in_a_memfd_is_named(recorder, start, host, folder):
    with open(os.memfd_create("packed"), "wb", buffering=0) as memory:
        memory.write(elves.plugin(folder / "a.so").read_bytes())
        record(recorder, start(host, f"/proc/{os.getpid()}/fd/{memory.fileno()}"))
    assert hottest(recorder) == "memfd:packed!plugin_local"


@pytest.mark.parametrize("copied_up", [False, True])
def test_file_on_overlayfs_in_another_namespace_is_the_process_s_own(daemon, start, host, folder, copied_up):
    decoy = elves.plugin(folder / "app" / "a.so", "host_code")
    elves.plugin(folder / "lower" / "a.so", "container_code")
    script = f"""
        cd {folder}; mkdir top; mount -t tmpfs none top; mkdir top/upper top/work
        mount -t overlay none -o lowerdir=lower,upperdir=top/upper,workdir=top/work app
        {"touch app/a.so" if copied_up else ""}
        exec {host} {decoy}
    """
    record(daemon, start("unshare", "--mount", "sh", "-ec", script))
    assert hottest(daemon) == "a.so!container_code"


@pytest.fixture
def jail(folder, compiled):
    """A root with a stripped /bin/shares, whose debug file lies outside it."""
    program = folder / "root" / "bin" / "shares"
    program.parent.mkdir(parents=True)
    shutil.copy(compiled("shares", flags=STATIC, sanitize=False), program)
    elves.split_debug_file(program, folder / "shares.debug", link=True)
    return folder / "root"


def test_debug_file_is_found_inside_a_chroot(daemon, start, jail):
    (jail / "usr/lib/debug/bin").mkdir(parents=True)
    shutil.move(jail.parent / "shares.debug", jail / "kept")
    (jail / "usr/lib/debug/bin/shares.debug").symlink_to("/kept")
    record(daemon, start("chroot", jail, "/bin/shares"))
    assert hottest(daemon) == "shares!parse_json"


@pytest.mark.parametrize("target", ["{outside}/shares.debug", "../../shares.debug"])
def test_no_symlink_leads_out_of_a_root(recorder, start, jail, target):
    (jail / "bin/shares.debug").symlink_to(target.format(outside=jail.parent))
    assert (jail / "bin/shares.debug").is_file()
    record(recorder, start("chroot", jail, "/bin/shares"))
    assert hottest(recorder) == "shares!?"


def test_debug_file_is_found_in_the_mounts_of_a_process_that_is_gone(daemon, start, folder, compiled):
    program = Path(shutil.copy(compiled("shares", sanitize=False), folder))
    elves.split_debug_file(program, Path(f"{folder}{elves.build_id_path(program)}"))
    script = 'echo ready; read -r ms; echo "$ms" | "$@" >/dev/null; echo ready; read -r _ || true'
    parent = start("sh", "-c", script, "-", *WITH_DEBUG_FOLDER, folder, program)
    record(daemon, parent)
    assert "shares!parse_json" in daemon.tracectl.folded("export").frames


def test_debug_file_on_the_host_serves_a_chroot(new_daemon, start, jail):
    debug_file = Path(f"{jail.parent}{elves.build_id_path(jail / 'bin/shares')}")
    debug_file.parent.mkdir(parents=True)
    shutil.move(jail.parent / "shares.debug", debug_file)
    daemon = new_daemon(wrapper=(*WITH_DEBUG_FOLDER, jail.parent))
    record(daemon, start("chroot", jail, "/bin/shares"))
    assert hottest(daemon) == "shares!parse_json"


def test_forged_debug_file_names_only_its_own_root_s_processes(recorder, start, host, folder):
    same_id = "-Wl,--build-id=0x0123456789abcdef"
    library = elves.plugin(folder / "a.so", "real_code", same_id, "-s")
    forgery = elves.plugin(folder / "b.so", "fake_code", same_id)
    elves.split_debug_file(forgery, Path(f"{folder}{elves.build_id_path(library)}"))
    forger, victim = start(*WITH_DEBUG_FOLDER, folder, host, library), start(host, library)
    record(recorder, forger, victim)
    assert hottest(recorder, "--pid", forger.pid) == "a.so!fake_code"
    assert hottest(recorder, "--pid", victim.pid) == "a.so!?"


def test_file_with_a_forged_build_id_has_only_its_own_names(recorder, start, host, folder):
    names = ("fake_code", "real_code")
    libraries = [
        elves.plugin(folder / name / "a.so", name, "-Wl,--build-id=0x0123456789abcdef") for name in names
    ]
    running = [start(host, library) for library in libraries]
    record(recorder, *running)
    assert [hottest(recorder, "--pid", workload.pid) for workload in running] == [f"a.so!{n}" for n in names]


def test_stripped_files_have_the_best_names_there_are(recorder, start, host, folder):
    def plugin(name, *flags):
        return elves.plugin(folder / f"{name}.so", "plugin_local", *flags)

    elves.split_debug_file(plugin("beside"), folder / "beside.debug", link=True)
    elves.split_debug_file(
        plugin("checksum", "-Wl,--build-id=none"), folder / ".debug/checksum.debug", link=True
    )
    elves.move_symbols_to_debug_data(plugin("packed"))
    plugin("exported", "-s")

    profile = record(recorder, *(start(host, library) for library in folder.glob("*.so")))
    for name in ("beside", "checksum", "packed"):
        assert profile.percent(f"{name}.so!plugin_run", f"{name}.so!plugin_local") > 10
    assert profile.percent("exported.so!plugin_run", "exported.so!?") > 10
    assert f"install its debug file as {elves.build_id_path(folder / 'exported.so')}" in advice(recorder)


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debug_file_of_another_build_is_ignored(recorder, start, host, folder, build_id):
    library = elves.plugin(folder / "a.so", "real_code", f"-Wl,--build-id={build_id}")
    elves.split_debug_file(library, folder / "a.debug", link=True)
    other = elves.plugin(folder / "b.so", "other_code", f"-Wl,--build-id={build_id}", "-O1")
    elves.split_debug_file(other, folder / "a.debug")
    record(recorder, start(host, library))
    assert hottest(recorder) == "a.so!?"
    assert f"{folder}/a.debug is damaged or from another build" in advice(recorder)


def test_fifo_in_place_of_a_debug_file_holds_nothing_up(recorder, start, host, folder):
    library = elves.plugin(folder / "a.so")
    elves.split_debug_file(library, folder / "a.debug", link=True)
    (folder / "a.debug").unlink()
    os.mkfifo(folder / "a.debug")
    assert "a.so!plugin_run" in record(recorder, start(host, library)).frames


def test_address_in_a_gap_has_no_name(recorder, start, host, folder):
    library = elves.plugin(folder / "a.so")
    run("objcopy", "--strip-symbol=plugin_local", library)
    assert record(recorder, start(host, library)).percent("a.so!plugin_run", "a.so!?") > 80


def test_damaged_file_costs_only_its_own_names(recorder, start, host, folder):
    library = elves.plugin(folder / "a.so")
    elves.patch_section_header(library, ".symtab", elves.SECTION_SIZE, 2**60)
    assert (
        record(recorder, start(host, library)).percent("plugin_host!main", "a.so!plugin_run", "a.so!?") > 80
    )
    assert "the file is damaged" in advice(recorder)


def test_cpp_names_are_demangled(recorder, start, folder):
    run(needs.program("g++"), *FRAME_POINTERS, "-o", folder / "app", SOURCES / "templates.cpp")
    record(recorder, start(folder / "app"))
    assert hottest(recorder) == "app!storage::Tree<unsigned long, 16>::rebalance"


@pytest.mark.parametrize(("mangling", "prefix"), [("legacy", "_ZN4crab"), ("v0", "_RNv")])
def test_rust_names_are_demangled_without_their_hash(recorder, start, folder, mangling, prefix):
    options = ("-O", "-Zunstable-options", f"-Csymbol-mangling-version={mangling}")
    run(
        needs.program("rustc"),
        *options,
        "-o",
        folder / "app",
        SOURCES / "crab.rs",
        env={"RUSTC_BOOTSTRAP": "1"},
    )
    assert re.search(rf" {prefix}\S*7storage9rebalance", run("nm", folder / "app").stdout)
    record(recorder, start(folder / "app"))
    assert hottest(recorder) == "app!crab::storage::rebalance"


def test_stripped_go_program_is_named(recorder, start, folder):
    record(recorder, start(elves.gopher(folder / "app", "-ldflags=-s -w")))
    assert hottest(recorder) == "app!main.(*tree).rebalance"


def test_vdso_and_plt_are_named(daemon, launch):
    workload = launch("clock_reads", sanitize=False)
    daemon.record(workload.pid, frequency_hz=4999)
    workload.work(300)
    profile = daemon.tracectl.folded("export")
    assert profile.percent("[vdso]!clock_gettime") > 10
    assert "clock_reads!clock_gettime@plt" in profile.frames


def test_library_that_takes_another_s_address_has_its_own_names(daemon, start, host, folder):
    workload = start(
        host, elves.plugin(folder / "a.so", "old_code"), elves.plugin(folder / "b.so", "new_code")
    )
    daemon.record(workload.pid)
    workload.work(100)
    workload.work(300)
    profile = daemon.tracectl.folded("export")
    assert profile.percent("a.so!old_code") == pytest.approx(25, abs=10)
    assert profile.percent("b.so!new_code") == pytest.approx(75, abs=10)


@pytest.fixture
def twins(compiled):
    """Two programs that have different names for the same addresses."""
    flags = (*FRAME_POINTERS, "-no-pie")
    return [
        compiled("successors", flags=(*flags, f"-DNAME={name}"), sanitize=False)
        for name in ("old_code", "new_code")
    ]


@pytest.mark.parametrize("succession", ["exec", "pid"])
def test_successor_with_the_same_pid_has_its_own_names(daemon, start, compiled, twins, succession):
    record(daemon, start(compiled("successors", sanitize=False), succession, *twins))
    profile = daemon.tracectl.folded("export")
    old_ns, new_ns = profile.inclusive_ns("successors!old_code"), profile.inclusive_ns("successors!new_code")
    assert old_ns / (old_ns + new_ns) == pytest.approx(0.25, abs=0.1)


@pytest.mark.parametrize("library_first", [False, True])
def test_process_whose_main_thread_has_exited_is_named(daemon, start, compiled, folder, library_first):
    workload = start(compiled("last_thread", sanitize=False), elves.plugin(folder / "a.so"))
    if library_first:
        workload.work(0)
    profile = record(daemon, workload)
    assert profile.percent("last_thread!outlive_main", "a.so!plugin_run", "a.so!plugin_local") > 80


def test_chunk_has_each_mapping_s_build_id(recorder, start, host, folder):
    library = elves.plugin(folder / "a.so", "plugin_local", "-s")
    workload = start(host, library)
    record(recorder, workload)
    recorder.tracectl("stop")

    libc = Path(re.findall(r"/\S+/libc\.so\S*", Path(f"/proc/{workload.pid}/maps").read_text())[0])
    stored = run("zstd", "-dc", *recorder.closed_chunks()).stdout_bytes
    for file in (host, library, libc):
        assert f'"build_id":"{elves.build_id(file)}"'.encode() in stored


def test_nothing_is_held_of_a_process_that_is_gone(daemon, start, jail, launch):
    def held():
        links = run("find", f"/proc/{daemon.pid}/fd", "-printf", "%l\n", expect=None).stdout.splitlines()
        return {link.partition(":")[0] for link in links if link.startswith((str(jail), "mnt:"))}

    workload = start("unshare", "--mount", jail / "bin" / "shares")
    record(daemon, workload, launch("phases"))
    assert "mnt" in held()
    workload.finish()
    wait_until(lambda: not held(), "the daemon to let go")
