"""gzip, zstd and zip around a trace."""

import gzip
import os
import zipfile
from collections.abc import Callable
from pathlib import Path

import pytest

from convert.archives import perf_sample, zipped
from convert.traces import MS, app_trace, zstd
from harness import needs
from harness.commands import Tracectl, run

MIB = 2**20

WRAPPERS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": gzip.compress,
    "gzip members": lambda data: b"".join(map(gzip.compress, (data[:3], b"", data[3:200], data[200:]))),
    "zip": lambda data: zipped({"a": data}),
    "stored zip": lambda data: zipped({"a": data}, zipfile.ZIP_STORED),
    "piped zip": lambda data: zipped({"a": data}, piped=True),
    "zip with more": lambda data: zipped({"d/": b"", "d/README": b"Hi!\n", "d/é": data, "d/z": b"\1\2"}),
    "zip in gzip": lambda data: gzip.compress(zipped({"a": data})),
    "zstd in zip": lambda data: zipped({"a": zstd(data)}),
    "zip in zip": lambda data: zipped({"a": zipped({"b": data})}),
    "gzip in zstd": lambda data: zstd(gzip.compress(data)),
}


def two_samples() -> bytes:
    trace = app_trace()
    trace.calls(1, "first")
    trace.calls(2, "second")
    return trace.finished()


def refusal(tracectl: Tracectl, content: bytes) -> str:
    return tracectl("report", "-", stdin=content, expect=1).stderr


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_wrapped_trace_is_read_from_a_file_or_a_pipe(tracectl: Tracectl, wrapper: str) -> None:
    content = WRAPPERS[wrapper](two_samples())
    Path("holiday.jpg").write_bytes(content)
    for report in (tracectl.json("report", "holiday.jpg"), tracectl.json("report", "-", stdin=content)):
        assert (report["samples"], report["warnings"]) == (2, [])


def test_text_in_a_zip_is_told_from_the_prose_beside_it(tracectl: Tracectl) -> None:
    text = perf_sample(1, "1 main (/app)")
    members = {"README": b"# Notes\nIt was slow.\n", "a": text, "log": b"So.\n" * 9999}
    assert tracectl.folded("convert", "-", stdin=zipped(members)).exclusive_ns("app!main") == MS


def test_what_the_zip_program_writes_is_read_and_its_encryption_is_named(tracectl: Tracectl) -> None:
    Path("trace").write_bytes(two_samples())
    for flags in ([], ["-fz"], ["-Z", "bzip2"]):
        run(needs.program("zip"), *flags, "plain.zip", "trace")
        assert tracectl.folded("convert", "plain.zip").total_ns == 2 * MS
        Path("plain.zip").unlink()
    run("zip", "-P", "secret", "locked.zip", "trace")
    assert "encrypted" in tracectl("report", "locked.zip", expect=1).stderr


@pytest.mark.parametrize("wrapper", ["gzip", "zip", "piped zip", "zip in gzip", "zip in zip"])
def test_a_wrapper_that_is_cut_gives_what_is_whole_and_a_warning(tracectl: Tracectl, wrapper: str) -> None:
    content = WRAPPERS[wrapper](two_samples())
    assert "cut short" in refusal(tracectl, content[:12])
    report = tracectl.json("report", "-", stdin=content[:-1])
    assert report["samples"] == 2
    assert "cut short" in report["warnings"][0]


def test_a_wrong_checksum_is_damage_with_an_offset(tracectl: Tracectl) -> None:
    for content, checksum_at in ((gzip.compress(two_samples()), -8), (zipped({"a": two_samples()}), 14)):
        damaged = bytearray(content)
        damaged[checksum_at] ^= 1
        message = refusal(tracectl, bytes(damaged))
        assert "is damaged" in message
        assert " byte " in message


def test_a_member_with_a_ruined_header_is_not_passed_over(tracectl: Tracectl) -> None:
    content = bytearray(zipped({"a": two_samples(), "b": two_samples()}))
    content[content.rindex(b"PK\3\4")] = 0
    assert "lists 2 members and holds 1" in refusal(tracectl, bytes(content))


def test_zeros_after_a_wrapper_are_padding_and_anything_else_is_damage(tracectl: Tracectl) -> None:
    for content in (gzip.compress(two_samples()), zipped({"a": two_samples()})):
        assert tracectl.json("report", "-", stdin=content + bytes(999))["warnings"] == []
        assert "is damaged" in refusal(tracectl, content + b"and more")


def test_a_zip_without_exactly_one_trace_is_told_for_what_it_is(tracectl: Tracectl) -> None:
    assert "empty zip" in refusal(tracectl, zipped({}))
    assert "no trace in it; its first file is cat.png" in refusal(tracectl, zipped({"cat.png": b"\x89PNG"}))
    assert "the second is b" in refusal(tracectl, zipped({"a": two_samples(), "b": two_samples()}))


def test_three_layers_are_refused(tracectl: Tracectl) -> None:
    content = gzip.compress(zipped({"a": zstd(two_samples())}))
    assert "compressed more than 2 times" in refusal(tracectl, content)


def test_a_bomb_is_refused_before_its_end(tracectl: Tracectl) -> None:
    """Each is cut short, which only a reader that got to the end would say."""
    zeros = bytes(140 * MIB)
    bomb = zipped({"zeros": zeros, "trace": two_samples()}, piped=True)
    stored = zstd(zipped({"zeros": zeros}, zipfile.ZIP_STORED))
    for content, limit in ((bomb, 500), (gzip.compress(bomb), 500), (stored, 10000)):
        assert f"expands more than {limit} times" in refusal(tracectl, content[:-9])


@pytest.mark.parametrize("pack", [zstd, gzip.compress])
def test_ordinary_text_before_a_bomb_buys_it_no_time(
    tracectl: Tracectl, pack: Callable[[bytes], bytes]
) -> None:
    """A reader that got to the end would tell of the damage."""
    ordinary = b"".join(b"a;%s 1\n" % os.urandom(32).hex().encode() for _ in range(10_000))
    bomb = pack((b"a;" + b"b" * 4091 + b" 1\n") * (35 * MIB // 4096))
    assert "expands more than" in refusal(tracectl, pack(ordinary) + bomb * 4 + pack(b"damage\n"))


def test_one_deep_stack_over_and_over_is_no_bomb(tracectl: Tracectl) -> None:
    stack = "".join(f"\t{depth:x} {'Namespace.' * 100}{depth} (/bin/app)\n" for depth in range(20))
    text = "".join(f"app 7/7 {100 + n / 1000:.6f}: {MS} cpu-clock:\n{stack}\n" for n in range(4000)).encode()
    packed = zstd(text)
    assert len(text) > max(64 * MIB, 1000 * len(packed))
    assert tracectl.json("report", "-", stdin=packed)["samples"] == 4000
