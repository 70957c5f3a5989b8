"""perfcollect's .trace.zip: samples, the maps that name them, and LTTng's events."""

import gzip
import json
import os
import re
import signal
import subprocess
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from convert import archives
from convert.archives import TEXT, UST, exception, gc_end, lttng_folder, order, packet, recording, zipped
from convert.traces import MS
from harness import dotnet, needs, samples
from harness.commands import Tracectl, run, wait_until

RUNTIME = "Microsoft-Windows-DotNETRuntime"
RUNTIME_IDS = {
    "GCStart": 1,
    "GCEnd": 2,
    "GCRestartEEEnd": 3,
    "GCHeapStats": 4,
    "GCRestartEEBegin": 7,
    "GCSuspendEEEnd": 8,
    "GCSuspendEEBegin": 9,
    "GCAllocationTick": 10,
    "GCTriggered": 35,
    "ExceptionThrown": 80,
    "ContentionStart": 81,
    "ContentionStop": 91,
    "MethodLoadVerbose": 143,
    "MethodJittingStarted": 145,
    "ModuleLoad": 152,
    "RuntimeInformationStart": 187,
}
NAMED = ["Shop!A::Jitted()", "Shop!A::ByOffset()", "Shop!A::ByAddress()"]


@pytest.fixture(autouse=True)
def scratch(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Path]:
    """No test may leave anything in $TMPDIR."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert list(folder.iterdir()) == []


def events(tracectl: Tracectl, *arguments: str | Path, stdin: bytes = b"") -> list[Any]:
    lines = tracectl("events", "--json", *arguments, stdin=stdin).stdout_bytes.splitlines()
    return [json.loads(line) for line in lines]


def two_cpus() -> dict[str, bytes]:
    return lttng_folder(packet(order(1000), gc_end(3000, 5)), packet(exception(2000, "π 😀"), order(4000)))


@pytest.mark.samples
@pytest.mark.parametrize("name", samples.having("events_by_name", "perfcollect", "perfcollect-ctf"))
def test_a_public_archive_has_the_events_that_other_readers_find(tracectl: Tracectl, name: str) -> None:
    expected: Counter[object] = Counter()
    for ctf_name, count in samples.EXPECTED[name]["events_by_name"].items():
        expected[RUNTIME_IDS.get(re.sub(r"^DotNETRuntime:|_V\d$", "", ctf_name), ctf_name)] += count

    found = events(tracectl, samples.FOLDER / name)
    assert len(found) == samples.EXPECTED[name]["event_count"]
    assert Counter(one["id" if one["provider"] == RUNTIME else "name"] for one in found) == expected
    assert [one for one in found if "problem" in one] == []


@pytest.mark.samples
@pytest.mark.parametrize("name", samples.having("frame_count", "perfcollect"))
def test_a_public_image_map_names_the_addresses_within_it(tracectl: Tracectl, name: str) -> None:
    with zipfile.ZipFile(samples.FOLDER / name) as archive:
        lines = archive.read(next(one for one in archive.namelist() if "{" in one)).decode().splitlines()
        addresses = re.findall(r"\t(\w+) \[unknown\]", archive.read("perf.data.txt").decode())
    methods = {int(line.split()[0], 16): line.split("[mscorlib] ", 1)[-1] for line in lines}
    expected = {methods.get(int(address, 16), "?") for address in addresses}

    report = tracectl.json("report", samples.FOLDER / name, "--event", "event_name")
    assert {function["name"].split("!", 1)[1] for function in report["functions"]} == expected
    assert len(expected) == 4


def test_an_address_that_two_methods_had_gets_neither_name(tracectl: Tracectl) -> None:
    members = recording()
    members["app.trace/perf-7.map"] += b"7f0000001000 10 void [Shop] A::Later()\n"
    frames = tracectl.folded("convert", "-", stdin=zipped(members)).frames

    assert {frame for frame in frames if "A::" in frame} == set(NAMED[1:])


def test_maps_name_frames_wherever_they_lie_in_the_archive(tracectl: Tracectl) -> None:
    for members in (recording(), dict(reversed(recording().items()))):
        Path("a").write_bytes(zipped(members))
        for profile in (
            tracectl.folded("convert", "a"),
            tracectl.folded("convert", "-", stdin=zipped(members, piped=True)),
            tracectl.folded("convert", "-", stdin=gzip.compress(zipped(members))),
        ):
            assert [profile.exclusive_ns(name) for name in NAMED] == [MS, MS, MS]


def test_a_map_names_only_its_own_process_and_code(tracectl: Tracectl) -> None:
    text = archives.perf_sample(1, "7f0000001008 [unknown] ([unknown])", pid=8)
    text += archives.perf_sample(2, "2010 [unknown] (/app/Shop.dll)", pid=8)
    text += archives.perf_sample(3, "7f0000001008 [unknown] (/lib/libc.so.6)")
    text += archives.perf_sample(4, "2020 [unknown] (/app/Shop.dll)")
    report = tracectl.json("report", "-", stdin=zipped(recording() | {TEXT: text}))
    assert {function["name"] for function in report["functions"]} == {"?!?", "Shop.dll!?", "libc.so.6!?"}


def test_an_archive_in_a_file_needs_no_temporary_folder(tracectl: Tracectl) -> None:
    content, nowhere = zipped(recording()), {"TMPDIR": "missing"}
    Path("a").write_bytes(content)
    assert tracectl.json("report", "a", env=nowhere)["samples"] == 3
    assert "Set TMPDIR" in tracectl("report", "-", stdin=content, env=nowhere, expect=1).stderr


def test_an_archive_without_samples_names_the_cause(tracectl: Tracectl) -> None:
    for members, cause in (
        (recording() | {TEXT: b""}, "perf.data.txt is empty"),
        ({"a.trace/perf.data": b"PERFILE2"}, "no perf.data.txt, so there are no samples in it. Unpack"),
        (two_cpus(), "`gcstats`"),
    ):
        assert cause in tracectl("report", "-", stdin=zipped(members), expect=1).stderr


def test_a_folder_does_without_an_archive_that_has_no_samples(tracectl: Tracectl, store: Path) -> None:
    (store / "failed.zip").write_bytes(zipped({TEXT: b""}))
    report = tracectl.json("report", store)
    assert report["samples"] == 30
    assert ["failed.zip" in warning for warning in report["warnings"]] == [True]


def test_with_no_lttng_folder_the_events_are_perfs_or_the_cause_is_named(tracectl: Tracectl) -> None:
    result = tracectl("events", "-", stdin=zipped(recording()))
    assert result.stdout.count("cpu-clock") == 3
    assert "no LTTng folder" in result.stderr
    assert "no LTTng folder" in tracectl("events", "-", stdin=zipped({TEXT: b""}), expect=1).stderr


def test_lttng_events_come_in_time_order_with_their_threads_and_fields(tracectl: Tracectl) -> None:
    found = events(tracectl, "-", stdin=zipped(recording() | two_cpus()))
    assert [one["time"][:19] for one in found] == [f"2026-01-01T00:00:0{second}" for second in (1, 2, 3, 4)]
    assert [(one["pid"], one["tid"]) for one in found] == [(7, 8), (7, 7), (7, 7), (7, 8)]
    assert found[3]["name"] == "Shop:Order"
    fields = {"change": -3, "item": "thé", "price": 1.5, "sizes": [38, 40], "shelf": {"row": 9}}
    assert found[3]["fields"] == fields
    assert [(one["provider"], one["id"]) for one in found[1:3]] == [(RUNTIME, 80), (RUNTIME, 2)]
    assert list(found[1]["fields"].values())[:2] == ["Oops", "π 😀"]
    assert list(found[2]["fields"].values())[:2] == [5, 2]


def test_exceptions_of_lttng_are_counted_by_type(tracectl: Tracectl) -> None:
    report = tracectl.json("report", "-", "--event=exceptions", stdin=zipped(recording() | two_cpus()))
    assert report["sites"]["rows"] == [{"name": "[no stack]", "in": "Oops", "value": 1, "samples": 1}]


def test_a_process_has_its_main_threads_name_and_a_thread_its_own(tracectl: Tracectl) -> None:
    Path("a").write_bytes(zipped(lttng_folder(packet(gc_end(1, 5), order(2), order(3)))))
    assert len(events(tracectl, "a", "--comm", "app")) == 3
    assert len(events(tracectl, "a", "--comm", "worker")) == 2


def test_a_relative_time_counts_from_the_start_of_what_is_read(tracectl: Tracectl) -> None:
    Path("a").write_bytes(zipped(recording() | two_cpus()))
    assert len(events(tracectl, "a", "--since", "+1500ms")) == 2
    assert tracectl.json("report", "a", "--since", "+1500us")["samples"] == 1


def test_events_that_lttng_discarded_are_counted_in_a_warning(tracectl: Tracectl) -> None:
    members = lttng_folder(packet(order(1)) + packet(order(10_001), from_ms=10_000, discarded=12))
    assert "lacks 12 events" in tracectl("events", "-", stdin=zipped(members)).stderr


def test_a_trace_without_metadata_is_left_out_with_a_warning(tracectl: Tracectl) -> None:
    result = tracectl("events", "-", stdin=zipped(two_cpus() | {"kernel/channel0_0": packet(order(1))}))
    assert len(result.stdout.splitlines()) == 4
    assert "lacks the metadata of 1 " in result.stderr


@pytest.mark.parametrize("sound_packets", [0, 1, 6])
@pytest.mark.parametrize("kind", ["magic", "size", "order", "type"])
def test_damage_in_an_lttng_stream_is_told_with_the_file_and_the_packets_offset(
    tracectl: Tracectl, kind: str, sound_packets: int
) -> None:
    def at(index: int, *events: bytes) -> bytes:
        return packet(*(events or [order(index * 10_000)]), from_ms=index * 10_000)

    sound, ms = b"".join(map(at, range(sound_packets))), sound_packets * 10_000
    damaged = {
        "magic": b"ruin" + at(sound_packets)[4:],
        "size": at(sound_packets)[:28] + (8 * 10**6).to_bytes(8, "little") + at(sound_packets)[36:],
        "order": at(sound_packets, order(ms + 2), order(ms + 1)),
        "type": at(sound_packets, b"\x63" + order(ms)[1:]),
    }[kind]
    members = two_cpus() | {f"{UST}channel0_1": sound + damaged + at(7) + at(8)}
    message = tracectl("events", "-", stdin=zipped(members), expect=1).stderr
    assert f"at or after byte {len(sound)} of {UST}channel0_1: babeltrace2" in message
    assert "scratch" not in message


def test_damaged_lttng_metadata_is_named(tracectl: Tracectl) -> None:
    members = two_cpus() | {f"{UST}metadata": archives.METADATA[:400]}
    assert f"folder, in {UST}metadata: " in tracectl("events", "-", stdin=zipped(members), expect=1).stderr


def test_an_archive_that_is_cut_early_says_what_it_lacks(tracectl: Tracectl) -> None:
    content = zipped(two_cpus() | recording())
    cut = content[: content.index(b"metadata") + 50]
    assert f"cut short and lacks {UST}metadata" in tracectl("events", "-", stdin=cut, expect=1).stderr
    assert "cut short before its perf.data.txt" in tracectl("report", "-", stdin=cut, expect=1).stderr


@pytest.mark.parametrize(
    "content",
    [
        zipped({TEXT: b""}),
        zipped(lttng_folder(packet(order(1)))),
        b"app 1 1.000000: PERF_RECORD_EXIT(1:1):(0:0)\n",
        b"# ========\n# captured on    : Thu Jan  1 00:00:00 2026\n# ========\n#\n",
    ],
    ids=["empty text", "only LTTng", "side band", "header"],
)
def test_an_input_without_samples_is_a_warning_beside_others_and_else_an_error(
    tracectl: Tracectl, content: bytes
) -> None:
    Path("none").write_bytes(content)
    Path("some").write_bytes(zipped(recording()))
    for inputs in (("none", "some"), ("some", "none")):
        report = tracectl.json("report", *inputs)
        assert report["samples"] == 3
        assert [text.startswith("none ") and "no samples" in text for text in report["warnings"]] == [True]
    for alone in (["none"], ["none", "none"]):
        assert "no samples in it" in tracectl("report", *alone, expect=1).stderr


def test_member_names_lead_nowhere(tracectl: Tracectl, tmp_path: Path) -> None:
    for prefix in ("../../", f"{tmp_path}/"):
        members = {prefix + name: content for name, content in two_cpus().items()}
        assert len(events(tracectl, "-", stdin=zipped(members))) == 4
    assert [path.name for path in tmp_path.iterdir()] == ["scratch"]


def test_the_temporary_folder_is_private_and_goes_when_tracectl_is_killed(
    tracectl: Tracectl, scratch: Path
) -> None:
    content = zipped(lttng_folder(os.urandom(500_000)))
    with subprocess.Popen([tracectl.program, "events", "-"], stdin=subprocess.PIPE, bufsize=0) as process:
        assert process.stdin is not None
        process.stdin.write(content[:400_000])
        wait_until(lambda: list(scratch.glob("*/*")), "the first unpacked file")
        assert [folder.stat().st_mode & 0o777 for folder in scratch.iterdir()] == [0o700]
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not list(scratch.iterdir()), "the folder's removal")


def test_the_hot_method_of_a_real_dotnet_program_is_named_by_the_archives_map(
    tracectl: Tracectl, tmp_path: Path
) -> None:
    """The map is not where perf looks for it, so the text has no name for the method."""
    needs.root("perf")
    perf, folder = needs.program("perf"), tmp_path / "app.trace"
    folder.mkdir()
    settings = {
        "DOTNET_PerfMapEnabled": "1",
        "DOTNET_PerfMapJitDumpPath": str(folder),
        "DOTNET_EnableWriteXorExecute": "0",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("TMPDIR")
        spinner = ["dotnet", dotnet.build("Spinner") / "Spinner.dll", "700"]
    record = ["record", "-o", "perf.data", "-N", "--no-bpf-event", "-g", "-ecpu-clock", "-F1000"]
    run(perf, *record, "--", *spinner, cwd=folder, env=settings)
    fields = "comm,pid,tid,time,period,event,ip,sym,dso"
    text = run(perf, "script", "-i", "perf.data", "--no-inline", "-F", fields, cwd=folder).stdout
    (folder / "perf.data.txt").write_text(text)
    run(needs.program("zip"), "-r", "app.trace.zip", folder.name)
    assert "HotLoop" not in text

    lines = [line.split(" ", 2) for line in next(folder.glob("perf-*.map")).read_text().splitlines()]
    hot = [(int(start, 16), int(size, 16)) for start, size, name in lines if "::HotLoop(" in name]
    leaves = [int(address, 16) for address in re.findall(r"cpu-clock\S* *\n\s+(\w+) ", text)]
    expected = sum(any(start <= leaf < start + size for start, size in hot) for leaf in leaves)

    assert expected > len(leaves) / 2
    assert tracectl.json("report", "app.trace.zip")["samples"] == text.count(" cpu-clock")
    assert tracectl.folded("convert", "app.trace.zip").exclusive_ns(dotnet.HOT_LOOP) == expected * MS
