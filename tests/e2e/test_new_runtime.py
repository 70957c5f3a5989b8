"""A runtime and a value type that the product does not know, from tests/tools/toy, reach every reader."""

import json
import os
import re
import signal
from collections import Counter

import pytest

from harness import needs, traceevent
from harness.commands import run
from harness.daemon import Daemon
from harness.paths import BUILD
from harness.recording import Recording
from harness.workloads import Workload

EVALUATE, COMPUTE = "toy_machine!evaluate", "toy_machine!compute"
SERVE = ("toy_machine!main", EVALUATE, "shop!serve")
ADDING = (*SERVE, EVALUATE, "shop!add", COMPUTE)
SORTING = (*SERVE, "toy_machine!native_sort", EVALUATE, "shop!sort", "order!compare", COMPUTE)
LITTER_BYTES = 4096


@pytest.fixture(scope="module")
def toy(compiled, new_folder):
    with Daemon(new_folder(), program=BUILD / "nettraced-toy") as daemon:
        # A sanitizer would move what the runtime looks for off the stack.
        with Workload(compiled("toy_machine", sanitize=False)) as workload:
            recording = Recording.make(daemon, workload, cpu_ms=1200)
        yield recording


def export(toy, path, *flags):
    toy.daemon.tracectl("export", *toy.window, *flags, "-o", path)
    return path


def go_pprof(*arguments):
    return run(needs.program("go"), "tool", "pprof", "-symbolize=none", *arguments).stdout


def test_supplied_frames_lie_among_the_native_ones(toy):
    profile = toy.profile()

    assert profile.percent(*ADDING) == pytest.approx(25, abs=5)
    assert profile.percent(*SORTING) == pytest.approx(75, abs=5)
    assert profile.inclusive_ns(*ADDING) + profile.inclusive_ns(*SORTING) == profile.inclusive_ns(COMPUTE)


def test_process_that_is_gone_by_its_first_walk_has_its_frames(compiled, new_daemon):
    daemon = new_daemon(program=BUILD / "nettraced-toy")
    with Workload(compiled("toy_machine", sanitize=False)) as workload:
        daemon.record(workload.pid)
        os.kill(daemon.pid, signal.SIGSTOP)
        try:
            workload.work_unwatched(40)
            workload.finish()
        finally:
            os.kill(daemon.pid, signal.SIGCONT)
    profile = daemon.tracectl.folded("export")

    assert profile.inclusive_ns(*ADDING) + profile.inclusive_ns(*SORTING) == profile.inclusive_ns(COMPUTE) > 0


def test_speedscope_gets_their_files(toy, tmp_path):
    frames = json.loads(export(toy, tmp_path / "toy.speedscope.json").read_text())["shared"]["frames"]

    assert {(frame["name"], frame["file"], frame["line"]) for frame in frames if "line" in frame} >= {
        ("shop!add", "/app/shop.toy", 20),
        ("shop!sort", "/app/shop.toy", 30),
        ("order!compare", "/lib/order.toy", 7),
    }


def test_pprof_gets_each_line_and_knows_what_was_inlined(toy, tmp_path):
    profile = export(toy, tmp_path / "toy.pb.gz")
    table = go_pprof("-top", "-lines", profile)

    assert set(re.findall(r"\w+ /\S+\.toy:\d+.*", table)) == {
        "serve /app/shop.toy:10",
        "serve /app/shop.toy:11",
        "add /app/shop.toy:20",
        "sort /app/shop.toy:30",
        "compare /lib/order.toy:7 (inline)",
    }


@pytest.mark.lengthy
def test_traceevent_names_them_in_a_chunk(toy, tmp_path):
    chunks = [tmp_path / chunk.stem for chunk in toy.daemon.closed_chunks()]
    for packed, plain in zip(toy.daemon.closed_chunks(), chunks, strict=True):
        run("zstd", "-d", packed, "-o", plain)
    stacks = [sample.stack for sample in traceevent.samples(*chunks)]
    supplied = Counter(tuple(frame for frame in stack if frame.startswith("shop!")) for stack in stacks)

    assert supplied["shop!serve", "shop!add"] / len(stacks) == pytest.approx(0.25, abs=0.05)
    assert supplied["shop!serve", "shop!sort"] / len(stacks) == pytest.approx(0.75, abs=0.05)

    events = traceevent.events("with-stacks", 10_000, *chunks)
    fields = {
        name: [event["fields"] for event in events if event["name"] == name]
        for name in ("Location", "ValueType", "Value")
    }
    own = [each for each in fields["Location"] if each["Module"] in ("shop", "order")]
    lines = {(each["Function"], each["File"], each["Line"], each["Callers"]) for each in own}
    assert lines == {
        ("serve", "/app/shop.toy", 10, 0),
        ("serve", "/app/shop.toy", 11, 0),
        ("add", "/app/shop.toy", 20, 0),
        ("sort", "/app/shop.toy", 30, 0),
        ("compare", "/lib/order.toy", 7, 1),
    }
    assert {(each["Name"], each["Unit"]) for each in fields["ValueType"]} == {("litter", "bytes")}
    assert [each["Value"] for each in fields["Value"]] == [LITTER_BYTES] * len(stacks)


def test_value_type_keeps_its_name_and_unit(toy, tracectl, tmp_path):
    litter = tracectl.folded("convert", "--event", "litter", *toy.daemon.closed_chunks())
    assert litter.stacks.total() == LITTER_BYTES * toy.daemon.status()["samples"]
    assert litter.percent(*SORTING) == pytest.approx(75, abs=5)

    speedscope = json.loads(export(toy, tmp_path / "toy.speedscope.json", "--event", "litter").read_text())
    assert {profile["unit"] for profile in speedscope["profiles"]} == {"bytes"}

    profile = export(toy, tmp_path / "toy.pb.gz", "--event", "litter")
    assert "litter/bytes" in go_pprof("-raw", profile)
