"""Code that a program copies to other memory at its old addresses keeps its names and its unwind rules."""

from pathlib import Path

import pytest

from harness import needs
from harness.commands import now
from harness.workloads import SOURCES, Workload

CPU_MS = 100
NO_FRAME_POINTERS = ("-O2", "-fomit-frame-pointer", "-fno-optimize-sibling-calls")
MOMENTS = ("while recorded", "before the start")
IN_LIBRARY = ("mover!main", "moved_library!plugin_run", "moved_library!plugin_local")


@pytest.fixture
def profile_of(new_daemon, compiled, cleanup):
    def record(how, moment, *flags):
        library = compiled(
            "moved_library", flags=(*NO_FRAME_POINTERS, "-shared", "-fPIC", *flags), sanitize=False
        )
        program = compiled("mover", flags=(*NO_FRAME_POINTERS, *flags), sanitize=False)
        daemon, workload = new_daemon(), cleanup.enter_context(Workload(program, how, library))
        if moment == "before the start":
            workload.work_unwatched(0)
        daemon.record(workload.pid)
        if how == "late":
            workload.work_unwatched(0)
            daemon.status()
        workload.work_unwatched(CPU_MS)
        return daemon.tracectl.folded("export")

    return record


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("how", ["over", "late", "remap", "memfd"])
def test_moved_library_keeps_names_and_callers(profile_of, how, moment):
    assert profile_of(how, moment).percent(*IN_LIBRARY) > 85


def test_moved_library_of_which_only_the_data_is_left_is_named(profile_of):
    assert profile_of("over", "before the start", "-Wl,-z,noseparate-code").percent(*IN_LIBRARY) > 85


@pytest.mark.parametrize("moment", MOMENTS)
def test_program_of_whose_file_nothing_is_mapped_any_more_is_named(profile_of, moment):
    profile = profile_of("bare", moment, "-Wl,-z,max-page-size=4096")
    assert profile.percent("mover!main", "mover!own_work") > 85
    assert profile.percent("mover!_start") > 85


@pytest.mark.parametrize("moment", MOMENTS)
@pytest.mark.parametrize("how", ["other", "unload"])
def test_generated_code_at_a_library_s_addresses_does_not_get_its_names(profile_of, how, moment):
    profile = profile_of(how, moment)
    assert profile.exclusive_ns("[anon]!?") > 0.8 * profile.total_ns


@pytest.mark.parametrize("moment", MOMENTS)
def test_node_on_large_pages_keeps_its_names(new_daemon, cleanup, moment):
    daemon = new_daemon()
    command = [needs.program("node"), "--use-largepages=on", SOURCES / "hot.js"]
    if moment == "while recorded":
        node = cleanup.enter_context(Workload("sh", "-c", 'echo ready; read go; exec "$@"', "sh", *command))
        daemon.record(node.pid, frequency_hz=99)
        node.work_unwatched(0)
    else:
        node = cleanup.enter_context(Workload(*command))
        daemon.record(node.pid, frequency_hz=99)

    # A piece of the program, anonymous code, and the program again.
    code = [
        line.split() for line in Path(f"/proc/{node.pid}/maps").read_text().splitlines() if " r-xp " in line
    ]
    if not any(
        len(middle) == 5 and before[5:] == after[5:] != []
        for before, middle, after in zip(code, code[1:], code[2:], strict=False)
    ):
        pytest.skip("this node or this kernel has no large pages for code")

    # On a busy machine, samples may not wait until so large a file has been read.
    for _ in range(20):
        since = now()
        node.work_unwatched(300)
        profile = daemon.tracectl.folded("export", "--since", since, "--tid", node.pid)
        if profile.percent("node!node::Start") > 90:
            break
    assert profile.percent("node!node::Start") > 90
    assert profile.percent("node!uv_run") > 90


def test_process_that_maps_over_its_code_all_the_time_costs_no_samples(new_daemon, launch):
    daemon, workload = new_daemon(), launch("remapper", sanitize=False)
    daemon.record(workload.pid)
    ticked_ns = workload.work(1500)

    report = daemon.tracectl.json("report")
    assert report["lost"] == 0
    assert report["totalNs"] == pytest.approx(ticked_ns, rel=0.1)
