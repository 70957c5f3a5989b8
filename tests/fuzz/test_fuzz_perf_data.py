"""No perf.data makes its reader crash, hang or take memory without bound."""

import struct

from convert import perf_datas as perf
from convert.perf_datas import ROUND, Library, PerfData, sample, words
from harness import fuzz

FORMAT = (
    "\nID: 0\nformat:\n\tfield:char comm[4];\toffset:0;\tsize:4;\tsigned:0;\n"
    "\tfield:pid_t next_pid;\toffset:4;\tsize:4;\tsigned:1;\n"
    "\tfield:__data_loc char[] path;\toffset:8;\tsize:4;\tsigned:0;\n"
)


def test_perf_data_reader_survives_fuzzing(tmp_path):
    app, kernel = Library(tmp_path / "app", "main", "parse"), 0xFFFF_FFFF_9000_0000
    start = [perf.name(None, 7, "app"), app.mapped(None, 7), perf.mapping(0, 7, "//anon", 0x1000, 0x1000)]
    life = [
        perf.fork(1, 8, 7),
        sample(3, 8, app["parse"], 0x1008),
        ROUND,
        perf.name(2, 8, "new", is_exec=True),
    ]
    life += [perf.lost(4, 9), perf.side_band(4, 5, 8, struct.pack("<4IQ", 8, 7, 8, 7, 0)), ROUND]
    in_kernel = [perf.mapping(None, 0, "[kernel.kallsyms]_text", kernel, 1 << 20, kernel, "ab" * 20)]
    in_kernel += [perf.mapping(None, 0, "/a.ko", kernel + 4096, 4096), sample(1, 0, kernel, kernel + 5000)]
    stack = words(2, 0x7010, 0x7000, app["parse"], 32, 0x1008, 0, 0x7020, app["main"], 32)
    switch = sample(1, 7, app["main"], rest=struct.pack("<I4sIHH", 12, b"app", 8, 0, 4))
    features = {
        perf.BUILD_IDS: perf.build_id_entry(str(app.path), app.build),
        perf.CLOCK: struct.pack("<II", 1, 1) + words(1_700_000_000 * 10**9, perf.START_NS),
    }
    recordings = [
        PerfData(start + life, ("cycles", "cpu-clock"), features),
        PerfData(perf.packed(b"".join(start + life), 100, 83)),
        PerfData(in_kernel),
        PerfData(
            [*start, sample(1, 7, app["parse"], rest=stack)],
            more_fields=perf.REGISTERS | perf.STACK,
            register_mask=0x1C0,
        ),
        PerfData([sample(1, 7, 1, counters=words(1, 5, 1))], more_fields=perf.READ, read_format=12),
        PerfData([sample(1, 7, 1, rest=words(1, 2, 3, 0))], more_fields=perf.BRANCHES, branch_type=1 << 11),
        PerfData(
            [switch, perf.side_band(14, 2, 7, b"")],
            ("sched:sched_switch",),
            {1: FORMAT.encode()},
            perf.RAW,
            event_type=2,
        ),
    ]
    seeds = tmp_path / "seeds"
    seeds.mkdir()
    for index, recording in enumerate(recordings):
        (seeds / f"{index}.file").write_bytes(recording.as_file())
        (seeds / f"{index}.pipe").write_bytes(recording.as_pipe())
    fuzz.run("perf_data", seeds)
