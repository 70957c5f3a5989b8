"""perf.data files that are written by the tests: their layout, their order, and whose names they may get."""

import gzip
import os
import shutil
import struct
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from convert import perf_datas as perf
from convert.perf_datas import MS, ROUND, Library, PerfData, sample, words
from convert.traces import zstd
from harness import needs
from harness.commands import Tracectl, wait_until

KERNEL_START = 0xFFFF_FFFF_9000_0000
OTHER_BUILD = "ab" * 20


@pytest.fixture(autouse=True)
def cache(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def app(tmp_path_factory: pytest.TempPathFactory) -> Library:
    return Library(tmp_path_factory.mktemp("app") / "app", "main", "parse", "send")


@pytest.fixture(scope="module")
def other(tmp_path_factory: pytest.TempPathFactory) -> Library:
    return Library(tmp_path_factory.mktemp("other") / "other", "start", "load", "store")


def stacks(tracectl: Tracectl, data: bytes | PerfData, *flags: str) -> dict[str, int]:
    Path("perf.data").write_bytes(data if isinstance(data, bytes) else data.as_file())
    return {
        ";".join(stack): ns for stack, ns in tracectl.folded("convert", "perf.data", *flags).stacks.items()
    }


def report(tracectl: Tracectl, data: bytes | PerfData, *flags: str) -> Any:
    Path("perf.data").write_bytes(data if isinstance(data, bytes) else data.as_file())
    return tracectl.json("report", "perf.data", *flags)


def three_samples(app: Library) -> list[bytes]:
    leaves = ("parse", "parse", "send")
    samples = [sample(ms, 7, app[leaf], app["main"]) for ms, leaf in enumerate(leaves)]
    return [perf.name(None, 7, "app"), app.mapped(None, 7), *samples]


THREE_STACKS = {"app;app!main;app!parse": 2 * MS, "app;app!main;app!send": MS}


@pytest.mark.parametrize("wrap", [bytes, gzip.compress, zstd])
@pytest.mark.parametrize("layout", [PerfData.as_file, PerfData.as_pipe])
def test_both_layouts_are_read_from_files_and_pipes(
    tracectl: Tracectl, app: Library, layout: Any, wrap: Any
) -> None:
    # Both the event's name and the build id come after the records of a file.
    data = wrap(layout(PerfData(three_samples(app), events=("mine",))))
    assert stacks(tracectl, data, "--event", "mine") == THREE_STACKS
    assert tracectl.json("report", "-", "--event", "mine", stdin=data)["samples"] == 3


@pytest.mark.parametrize("kind", [81, 83])
def test_a_record_may_lie_across_packed_ones(tracectl: Tracectl, app: Library, kind: int) -> None:
    records = three_samples(app)[:2] + [sample(n, 7, app["send"] + n % 7) for n in range(5000)]
    assert stacks(tracectl, PerfData(perf.packed(b"".join(records), 1001, kind))) == {
        "app;app!send": 5000 * MS
    }


def test_a_sample_meets_the_mappings_of_its_own_time(
    tracectl: Tracectl, app: Library, other: Library
) -> None:
    first_round = [perf.name(None, 7, "app"), app.mapped(1, 7), sample(6, 7, other["load"])]
    second_round = [other.mapped(5, 7), sample(4, 7, app["parse"])]
    data = PerfData([*first_round, ROUND, *second_round, ROUND, sample(7, 7, other["load"]), ROUND])
    assert stacks(tracectl, data) == {"app;app!parse": MS, "app;other!load": 2 * MS}


def test_a_child_has_its_parents_code_until_it_executes_another(
    tracectl: Tracectl, app: Library, other: Library
) -> None:
    records = [perf.name(None, 7, "app"), app.mapped(None, 7), perf.fork(1, 8, 7), sample(2, 8, app["parse"])]
    records += [perf.name(3, 8, "other", is_exec=True), sample(4, 8, app["parse"])]
    records += [other.mapped(5, 8), sample(6, 8, other["store"]), sample(7, 7, app["send"])]
    # The pid is used again, by the child of a process that the recording knows nothing of.
    records += [perf.fork(8, 8, 99), sample(9, 8, other["store"])]
    assert stacks(tracectl, PerfData(records)) == dict.fromkeys(
        ["app;app!parse", "other;?!?", "other;other!store", "app;app!send", "?;?!?"], MS
    )


def test_a_mapping_replaces_only_the_part_that_it_covers(tracectl: Tracectl, app: Library) -> None:
    hole = perf.mapping(5, 7, "//anon", app["parse"] - 8, 64)
    records = [
        *three_samples(app)[:2],
        hole,
        *(sample(6, 7, app[name]) for name in ("main", "parse", "send")),
    ]
    assert set(stacks(tracectl, PerfData(records))) == {"app;app!main", "app;[anon]!?", "app;app!send"}


def test_a_loss_counts_once_though_perf_sums_it_up_again(tracectl: Tracectl, app: Library) -> None:
    summary = perf.side_band(13, None, 0, words(20))
    assert report(tracectl, PerfData([*three_samples(app), perf.lost(3, 17)]))["lost"] == 17
    assert report(tracectl, PerfData([*three_samples(app), perf.lost(3, 17), summary]))["lost"] == 20


def test_the_cores_of_a_hybrid_cpu_are_one_kind(tracectl: Tracectl, app: Library) -> None:
    samples = [sample(n, 7, app["main"], event=n, period=10**n) for n in (1, 2, 3)]
    data = PerfData(three_samples(app)[:2] + samples, ("cpu_core/cycles/", "cpu_atom/cycles/", "page-faults"))
    assert stacks(tracectl, data) == {"app;app!main": 110}
    assert stacks(tracectl, data, "--event", "cpu_atom/cycles/") == {"app;app!main": 100}
    assert "page-faults (1)" in str(report(tracectl, data)["warnings"])


def test_a_member_of_a_group_weighs_what_it_counted_between_samples(tracectl: Tracectl, app: Library) -> None:
    readings = [("parse", 100, 7), ("send", 250, 7), ("main", 300, 10)]
    samples = [
        sample(ms, 7, app[name], counters=words(2, cycles, 1, misses, 2))
        for ms, (name, cycles, misses) in enumerate(readings)
    ]
    data = PerfData(
        three_samples(app)[:2] + samples, ("cycles", "misses"), more_fields=perf.READ, read_format=12
    )
    assert stacks(tracectl, data) == {"app;app!parse": 100, "app;app!send": 150, "app;app!main": 50}
    assert stacks(tracectl, data, "--event", "misses") == {"app;app!parse": 7, "app;app!main": 3}


def test_the_cpus_record_of_calls_gives_the_callers(tracectl: Tracectl, app: Library) -> None:
    calls = words(2, app["parse"], app["send"], 0, app["main"], app["parse"], 0)
    records = [*three_samples(app)[:2], sample(0, 7, app["send"], 0xBAD, rest=calls)]
    data = PerfData(records, more_fields=perf.BRANCHES, branch_type=1 << 11)
    assert stacks(tracectl, data) == {"app;app!main;app!parse;app!send": MS}


def test_a_chain_at_the_kernels_limit_is_marked(tracectl: Tracectl, app: Library) -> None:
    records = three_samples(app)[:2] + [sample(0, 7, *[app["parse"]] * depth) for depth in (126, 127)]
    assert set(stacks(tracectl, PerfData(records))) == {
        "app" + ";app!parse" * 126,
        "app;[truncated]" + ";app!parse" * 127,
    }


def test_a_stray_number_in_a_users_chain_is_no_marker(tracectl: Tracectl, app: Library) -> None:
    records = [
        *three_samples(app)[:2],
        sample(0, 7, app["parse"], 2**64 - 640, perf.CONTEXT_KERNEL, app["main"]),
    ]
    assert stacks(tracectl, PerfData(records)) == {"app;app!main;?!?;?!?;app!parse": MS}


def test_the_headers_clock_makes_dates_of_the_times(tracectl: Tracectl, app: Library) -> None:
    clock = struct.pack("<II", 1, 1) + words(1_700_000_000 * 10**9, perf.START_NS - 10**9)
    data = PerfData(three_samples(app), features={perf.CLOCK: clock})
    assert stacks(tracectl, data, "--since", "2023-11-14T22:13:21.002Z") == {"app;app!main;app!send": MS}
    assert stacks(tracectl, PerfData(three_samples(app)), "--since", "@5000.002") == {
        "app;app!main;app!send": MS
    }


def test_a_file_that_was_cut_anywhere_gives_its_whole_samples(tracectl: Tracectl, app: Library) -> None:
    records = three_samples(app)
    whole = PerfData(records).as_file()
    last = whole.index(records[-1])
    for size, count in (
        (last, 2),
        (last + 3, 2),
        (last + 20, 2),
        (last + len(records[-1]), 3),
        (len(whole) - 1, 3),
    ):
        for result in report(tracectl, whole[:size]), tracectl.json("report", "-", stdin=whole[:size]):
            assert result["samples"] == count
            assert "cut short" in str(result["warnings"])
    for size in 8, 50, 200:
        assert "cut short before" in tracectl("report", "-", stdin=whole[:size], expect=1).stderr


@pytest.mark.parametrize("tail", [b"", bytes(100), b"\x09\0\0"])
def test_a_file_that_perf_never_finished_is_read(tracectl: Tracectl, app: Library, tail: bytes) -> None:
    data = PerfData(three_samples(app)).as_file(finished=False) + tail
    assert stacks(tracectl, data) == THREE_STACKS
    assert "never finished" in str(report(tracectl, data)["warnings"])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"2ELIFREP" + bytes(200), "big-endian machine. Have perf decode it: `perf script"),
        (
            PerfData([ROUND], features={perf.DIRECTORY: words(1)}).as_file(),
            "`perf record --threads`. Have perf",
        ),
        (PerfData([ROUND], features={perf.STAT: b""}).as_file(), "`perf stat record`"),
        (PerfData([perf.record(70, words(1))]).as_pipe(), "`perf script --itrace"),
        (PerfData([sample(0, 7, KERNEL_START, 2**64 - 640, 5)]).as_pipe(), "deferred call chains"),
        (PerfData([ROUND]).as_file(), "is a perf recording with no samples in it"),
        (PerfData([sample(0, 7, 1), bytes(16)]).as_file(), "is damaged at byte 328"),
        (
            PerfData([perf.record(9, words(1, 2, 3, 4, 5, 2**61))]).as_file(),
            "a sample does not fit its event",
        ),
    ],
    ids=range(8),
)
def test_what_cannot_be_read_is_refused_with_a_remedy(tracectl: Tracectl, data: bytes, message: str) -> None:
    assert message in tracectl("report", "-", stdin=data, expect=1).stderr


def put_in_cache(cache: Path, build: str, name: str, content: bytes) -> None:
    folder = cache / ".build-id" / build[:2] / build[2:]
    folder.mkdir(parents=True)
    (folder / name).write_bytes(content)


def test_a_rebuilt_file_names_nothing_but_the_recorded_build_does(
    tracectl: Tracectl, other: Library, tmp_path: Path, cache: Path
) -> None:
    app = Library(tmp_path / "app", "main", "parse")
    records = [perf.name(None, 7, "app"), app.mapped(None, 7, with_build=False), sample(0, 7, app["parse"])]
    data = PerfData(records, features={perf.BUILD_IDS: perf.build_id_entry(str(app.path), app.build)})
    assert stacks(tracectl, data) == {"app;app!parse": MS}

    Path("kept").mkdir()
    shutil.copy(app.path, "kept")
    shutil.copy(other.path, app.path)
    assert stacks(tracectl, data) == {"app;app!?": MS}
    assert "of another build; add the recorded build with" in str(report(tracectl, data)["warnings"])
    assert stacks(tracectl, data, "--symbols", "kept") == {"app;app!parse": MS}
    put_in_cache(cache, app.build, "elf", Path("kept/app").read_bytes())
    assert stacks(tracectl, data) == {"app;app!parse": MS}


@pytest.mark.parametrize(("listed", "frame"), [(1, "app!?"), (2, "app!parse")])
def test_the_id_of_a_path_is_not_that_of_a_container_s_file_unless_both_are_listed(
    tracectl: Tracectl, app: Library, listed: int, frame: str
) -> None:
    inside = perf.mapping(None, 8, str(app.path), app.BASE, 1 << 20, inode=app.path.stat().st_ino + 1)
    records = [perf.name(None, 7, "host"), app.mapped(None, 7, with_build=False), perf.name(None, 8, "guest")]
    records += [inside, sample(0, 8, app["parse"]), sample(1, 7, app["parse"])]
    features = {
        perf.BUILD_IDS: perf.build_id_entry(str(app.path), app.build) * listed,
        perf.CLOCK: struct.pack("<II", 1, 1) + words(time.time_ns(), perf.START_NS),
    }
    assert set(stacks(tracectl, PerfData(records, features=features))) == {"host;app!parse", f"guest;{frame}"}


def test_with_no_build_id_only_the_unchanged_inode_gives_names(
    tracectl: Tracectl, other: Library, tmp_path: Path
) -> None:
    app = Library(tmp_path / "app", "main", "parse")
    records = [perf.name(None, 7, "app"), app.mapped(None, 7, with_build=False), sample(0, 7, app["parse"])]
    sampled_ns = time.time_ns()
    clock = {perf.CLOCK: struct.pack("<II", 1, 1) + words(sampled_ns, perf.START_NS)}
    assert stacks(tracectl, PerfData(records, features=clock)) == {"app;app!parse": MS}
    assert stacks(tracectl, PerfData(records, features={**clock, perf.HOST: perf.string("far")})) == {
        "app;app!?": MS
    }

    wait_until(
        lambda: app.path.write_bytes(other.path.read_bytes()) and app.path.stat().st_ctime_ns > sampled_ns,
        "the tick that dates a file",
    )
    assert stacks(tracectl, PerfData(records, features=clock)) == {"app;app!?": MS}


@pytest.mark.parametrize(("name", "frame"), [("app", "app!?"), ("jitted-7-1.so", "[anon]!parse")])
def test_the_id_of_a_file_that_was_written_after_its_sample_counts_only_for_perf_inject(
    tracectl: Tracectl, tmp_path: Path, name: str, frame: str
) -> None:
    app = Library(tmp_path / name, "main", "parse")
    records = [perf.name(None, 7, "app"), app.mapped(None, 7, with_build=False), sample(0, 7, app["parse"])]
    an_hour = words(perf.START_NS, perf.START_NS + 3600 * 10**9)
    features = {perf.BUILD_IDS: perf.build_id_entry(str(app.path), app.build), perf.SAMPLE_TIMES: an_hour}
    assert stacks(tracectl, PerfData(records, features=features)) == {f"app;{frame}": MS}


@pytest.mark.parametrize("path", ["fifo", "/dev/null", "/proc/self/status", "."])
def test_a_path_that_is_no_plain_file_is_not_opened(tracectl: Tracectl, path: str) -> None:
    os.mkfifo("fifo")
    mapping = perf.mapping(None, 7, str(Path(path).absolute()), 0x1000, 0x1000, build=OTHER_BUILD)
    result = report(tracectl, PerfData([mapping, sample(0, 7, 0x1100)]))
    assert result["quality"]["namedFrames"] == 0
    assert "cannot be read on this host" in str(result["warnings"])


def kernel_sample(address: int, build: str = "") -> PerfData:
    image = perf.mapping(None, 0, "[kernel.kallsyms]_text", KERNEL_START, 1 << 25, KERNEL_START, build)
    return PerfData([image, sample(0, 0, address)])


def test_another_kernel_is_named_only_by_perfs_copy_of_its_symbols(tracectl: Tracectl, cache: Path) -> None:
    data = kernel_sample(KERNEL_START + 0x1010, OTHER_BUILD)
    assert stacks(tracectl, data) == {"swapper;vmlinux!?": MS}
    assert "another kernel" in str(report(tracectl, data)["warnings"])

    # perf keeps the list of the first boot that it met.
    listing = b"ffffffff83000000 T _text\nffffffff83001000 T far_away\nffffffff83002000 T _etext\n"
    put_in_cache(cache, OTHER_BUILD, "kallsyms", listing)
    assert stacks(tracectl, data) == {"swapper;vmlinux!far_away": MS}


def test_this_boots_symbols_name_nothing_of_another_boot(tracectl: Tracectl) -> None:
    needs.root("/proc/kallsyms")
    data = kernel_sample(KERNEL_START + 0x300000)
    assert stacks(tracectl, data) == {"swapper;vmlinux!?": MS}
    assert "another boot" in str(report(tracectl, data)["warnings"])


def test_a_bpf_program_has_its_name_while_it_is_loaded(tracectl: Tracectl) -> None:
    start = 0xFFFF_FFFF_C000_0000
    load, unload = (
        perf.side_band(
            17, ms, 0, words(start) + struct.pack("<IHH", 64, 1, flags) + perf.padded("bpf_prog_f")
        )
        for ms, flags in ((0, 0), (2, 1))
    )
    data = PerfData([load, sample(1, 0, start), unload, sample(3, 0, start)])
    assert stacks(tracectl, data) == {"swapper;bpf!bpf_prog_f": MS, "swapper;[kernel]!?": MS}


@pytest.fixture
def perf_map() -> Iterator[Path]:
    path = Path(f"/tmp/perf-{os.getpid()}.map")
    path.write_text("1000 10 hot\n1010 10 void [Shop] Cart::Add()[Optimized]\n1020 10 old\n1020 10 new\n")
    yield path
    path.unlink()


def test_a_perf_map_names_generated_code_unless_it_is_another_processs(
    tracectl: Tracectl, perf_map: Path
) -> None:
    pid = os.getpid()
    records = [perf.name(0, pid, "jit", is_exec=True), perf.mapping(1, pid, "//anon", 0x1000, 0x1000)]
    records += [sample(2, pid, 0x1008, 0x1018, 0x1028)]
    clock = struct.pack("<II", 1, 1) + words(time.time_ns() - 60 * 10**9, perf.START_NS)
    data = PerfData(records, features={perf.CLOCK: clock})
    assert stacks(tracectl, data) == {"jit;[anon]!?;Shop!Cart::Add();[anon]!hot": MS}

    os.utime(perf_map, (0, time.time() - 3600))
    assert report(tracectl, data)["quality"]["namedFrames"] == 0
    assert "older than the process" in str(report(tracectl, data)["warnings"])
