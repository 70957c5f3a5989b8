"""No NetTrace v6 file crashes its reader, hangs it or takes all memory."""

import struct

from convert.lined_traces import shop
from convert.machine_traces import two_programs
from convert.traces import _block, app_trace, uleb
from harness import fuzz


def test_nettrace_v6_reader_survives_fuzzing(tmp_path):
    (tmp_path / "names-first").write_bytes(two_programs().finished())
    (tmp_path / "names-last").write_bytes(two_programs(names_last=True, ticks_per_second=1000).finished())

    trace = app_trace(format="1")
    trace.sorted = False
    trace.data += _block(8, struct.pack("<II", 0, 2) + b"\5\1k\1v\x87\1" + b"\6\1k\2\x8a\3")
    trace.metadata(1, '{"type":"ELF","build_id":"00"}')
    trace.calls(2, "main", "late")
    trace.calls(1, "main", "early", tid=7)
    trace.loss(3, "full", 5)
    trace.event("Nettraced", 2, "SamplingPeriod", uleb(1000))
    trace.data += _block(7, uleb(2) + uleb(50))
    trace.save(tmp_path / "unsorted")

    trace = shop()
    trace.location(1, 0x1900, ("app", "late", "late.c", 1))
    trace.value_type(1, "growth", "bytes")
    trace.value(9, 1, 4096, "main")
    trace.save(tmp_path / "lines-and-values")
    fuzz.run("input", tmp_path)
