"""Wrappers and archives, cut at every byte."""

import gzip
import shutil
import zipfile
from collections.abc import Callable
from pathlib import Path

import pytest

from convert.archives import perf_sample, recording, zipped
from convert.traces import app_trace, zstd
from harness.commands import TIMEOUT_S, run
from harness.paths import BUILD

MAGIC_BYTES = 4
WRAPPERS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": gzip.compress,
    "zstd": zstd,
    "zip": lambda data: zipped({"a": data}),
    "stored zip": lambda data: zipped({"a": data}, zipfile.ZIP_STORED),
    "piped zip": lambda data: zipped({"a": data}, piped=True),
    "zip in gzip": lambda data: gzip.compress(zipped({"a": data})),
    "zstd in zip": lambda data: zipped({"a": zstd(data)}),
    "zip in zip": lambda data: zipped({"a": zipped({"b": data})}),
}


def check_cuts(content: bytes, kind: str, total: int) -> list[int]:
    """Returns how many events each size gave."""
    # It looks for nettraced-lttng beside itself.
    program = Path(shutil.copy(BUILD / "tests" / "tools" / "read_cuts", Path.cwd()))
    Path("nettraced-lttng").symlink_to(BUILD / "nettraced-lttng")
    Path("input").write_bytes(content)
    lines = run(program, "input", kind, timeout_s=3 * TIMEOUT_S).stdout.splitlines()
    rows = [line.split(" ", 2) for line in lines]

    assert rows[-1] == [str(len(content)), str(total), "whole"]
    assert "whole" not in [outcome for _, _, outcome in rows[:-1]]
    assert [row for row in rows[MAGIC_BYTES - 1 : -1] if "cut short" not in row[2]] == []
    counts = [int(count) for _, count, _ in rows]
    assert counts == sorted(counts)
    return counts


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("inner", ["nettrace", "text"])
def test_a_wrapper_cut_at_any_byte_is_said_to_be_cut(wrapper: str, inner: str) -> None:
    trace = app_trace()
    trace.calls(1, "first")
    trace.calls(2, "second")
    text = perf_sample(1, "1 first (/app)") + perf_sample(2, "2 second (/app)")
    counts = check_cuts(WRAPPERS[wrapper](text if inner == "text" else trace.finished()), "samples", 2)
    # zstd gives nothing of a block that is not whole.
    assert counts[-2] == 2 or wrapper == "zstd"


def test_a_perfcollect_archive_cut_at_any_byte_gives_the_samples_that_are_whole() -> None:
    assert set(check_cuts(zipped(recording(), zipfile.ZIP_STORED), "samples", 3)) == {0, 1, 2, 3}


def test_an_lttng_archive_cut_at_any_byte_gives_the_events_of_its_whole_files() -> None:
    # Each cut starts a program, so the trace is as small as can be: an event is one byte, its time.
    metadata = b"""/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = le; };
    clock { name = c; freq = 1; };
    stream { event.header := struct { integer { size = 8; map = clock.c.value; } timestamp; }; };
    event { name = e; };"""
    content = zipped({"ust/chan_0": b"\1", "ust/metadata": metadata})
    assert check_cuts(content, "records", 1)[content.index(b"PK\1\2")] == 1
