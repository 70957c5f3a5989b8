"""No wrapper or perfcollect archive makes the converter crash, hang or take memory without bound."""

import gzip
import zipfile

from convert.archives import recording, zipped
from convert.traces import app_trace, zstd
from harness import fuzz


def test_wrappers_and_perfcollect_archives_survive_fuzzing(tmp_path):
    trace = app_trace()
    trace.calls(1, "main")
    plain = trace.finished()
    # Changed bytes reach the readers of stored members, before any checksum is looked at.
    archive = zipped(recording(), zipfile.ZIP_STORED)
    seeds = [
        gzip.compress(plain[:99]) + gzip.compress(plain[99:]),
        zipped({"folder/": b"", "README": b"Hi!", "trace": plain}, piped=True),
        zipped({"trace": zstd(plain)}, zipfile.ZIP_STORED),
        archive,
        gzip.compress(archive, compresslevel=0),
    ]
    for index, seed in enumerate(seeds):
        (tmp_path / str(index)).write_bytes(seed)
    fuzz.run("input", tmp_path)
