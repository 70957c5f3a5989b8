"""What is read, and what is said about input that is cut short, damaged or foreign."""

import json
import random
from pathlib import Path

import pytest

from convert.traces import MS, Trace, app_trace, uleb, zstd
from harness.commands import Tracectl, run


def two_samples() -> Trace:
    trace = app_trace()
    trace.calls(1, "first")
    trace.calls(2, "second")
    return trace


def time_order(tracectl: Tracectl, *inputs: Path) -> list[str]:
    document = json.loads(tracectl("convert", *inputs, "-o", "-").stdout)
    return [document["shared"]["frames"][stack[-1]]["name"] for stack in document["profiles"][0]["samples"]]


def test_content_tells_the_kind_whatever_the_name(tracectl: Tracectl, tmp_path: Path) -> None:
    plain = two_samples().finished()
    path = tmp_path / "holiday.jpg"
    for content in (plain, zstd(plain), zstd(plain[:3]) + zstd(plain[3:200]) + zstd(plain[200:])):
        path.write_bytes(content)
        assert tracectl.folded("convert", path).total_ns == 2 * MS
        assert tracectl.folded("convert", "-", stdin=content).total_ns == 2 * MS


def test_inputs_that_overlap_are_merged_in_time_order(tracectl: Tracectl, tmp_path: Path) -> None:
    even, odd = app_trace(), app_trace()
    for at_ms in range(6):
        (odd if at_ms % 2 else even).calls(at_ms, f"f{at_ms}")
    order = time_order(tracectl, odd.save(tmp_path / "a"), even.save(tmp_path / "b"))
    assert order == [f"app!f{at_ms}" for at_ms in range(6)]


def test_unsorted_rows_are_put_in_time_order(tracectl: Tracectl, tmp_path: Path) -> None:
    trace = app_trace()
    trace.sorted = False
    for at_ms in (3, 1, 4, 2):
        trace.calls(at_ms, f"f{at_ms}", tid=at_ms)
    assert time_order(tracectl, trace.save(tmp_path / "a")) == ["app!f1", "app!f2", "app!f3", "app!f4"]


def test_a_folder_gives_its_closed_open_and_renamed_chunks(tracectl: Tracectl, store: Path) -> None:
    min(store.glob("*.zst")).rename(store / "incident")
    growing = app_trace(30, 40)
    growing.calls(30_000, "latest")
    (store / "20260101T000030.000Z.nettrace.zst.open").write_bytes(zstd(bytes(growing.data))[:-4])
    report = tracectl.json("report", store)
    assert (report["samples"], report["warnings"]) == (31, [])


def test_chunks_outside_the_window_are_not_read(tracectl: Tracectl, store: Path) -> None:
    min(store.glob("*.zst")).write_bytes(b"ruined")
    for window in (["--since", "+10s"], ["--last", "20s"]):
        report = tracectl.json("report", store, *window)
        assert (report["samples"], report["warnings"]) == (20, [])


def test_one_damaged_chunk_does_not_cost_the_rest_of_a_store(tracectl: Tracectl, store: Path) -> None:
    chunk = min(store.glob("*.zst"))
    chunk.write_bytes(b"ruined")
    result = tracectl("report", store, "--json")
    assert result.json()["samples"] == 20
    assert chunk.name in result.stderr


def test_a_file_cut_short_gives_what_is_whole_and_a_warning(tracectl: Tracectl) -> None:
    result = tracectl("report", "-", "--json", stdin=bytes(two_samples().data[:-1]))
    assert [function["name"] for function in result.json()["functions"]] == ["app!first"]
    assert "cut short" in result.stderr


def test_compressed_data_cut_at_any_byte_is_never_taken_for_whole(tracectl: Tracectl) -> None:
    data = zstd(two_samples().finished())
    for size in range(4, len(data)):
        result = tracectl("report", "-", stdin=data[:size], expect=None)
        assert result.returncode in (0, 1)
        assert "cut short" in result.stderr, size


def test_damage_is_reported_with_the_file_and_the_offset(tracectl: Tracectl, tmp_path: Path) -> None:
    trace = two_samples()
    trace.event("Universal.Events", 1, "cpu", b"\x80")
    offset = len(trace.data) - 1
    result = tracectl("convert", trace.save(tmp_path / "bad"), expect=1)
    assert f"{tmp_path / 'bad'} is damaged at byte {offset}" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["bad"]


def test_a_wrong_checksum_is_damage(tracectl: Tracectl) -> None:
    data = bytearray(zstd(two_samples().finished()))
    data[-1] ^= 1
    assert "damaged" in tracectl("report", "-", stdin=bytes(data), expect=1).stderr


def test_an_impossible_weight_is_damage(tracectl: Tracectl) -> None:
    trace = two_samples()
    trace.event("Universal.Events", 1, "cpu", uleb(2**64 - 1))
    assert "damaged" in tracectl("report", "-", stdin=trace.finished(), expect=1).stderr


@pytest.mark.parametrize("output_format", ["speedscope", "folded", "nettrace"])
def test_random_damage_never_crashes_a_writer(tracectl: Tracectl, output_format: str) -> None:
    chance = random.Random(output_format)
    for _ in range(100):
        data = bytearray(two_samples().finished())
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 0x7F, 0x80, 0xFF])
        result = tracectl(
            "convert", "-", "--format", output_format, "-o", "-", stdin=bytes(data), expect=None
        )
        assert result.returncode in (0, 1), data.hex()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"hello, world\n", "is not a trace"),
        (b"Nettrace\0\0\0\0\7\0\0\0\0\0\0\0", "NetTrace version 7"),
        (Trace(format="3").finished(), "store format 3"),
        (Trace().finished(), "no samples"),
    ],
    ids=["empty", "text", "newer container", "newer store", "no samples"],
)
def test_an_unusable_input_is_told_for_what_it_is(tracectl: Tracectl, content: bytes, message: str) -> None:
    assert message in tracectl("report", "-", stdin=content, expect=1).stderr


def test_an_unpacked_chunk_beside_the_packed_one_does_not_count_twice(
    tracectl: Tracectl, store: Path
) -> None:
    chunk = max(store.glob("*.zst"))
    run("zstd", "-d", chunk)
    report = tracectl.json("report", store)
    assert report["samples"] == 30
    assert [chunk.stem in warning for warning in report["warnings"]] == [True]
