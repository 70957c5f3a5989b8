"""`status` and `report` tell how much is whole and named, and what would help."""

import re

import pytest

from harness import needs
from harness.workloads import FRAME_POINTERS

BUILD_ID = "0123456789abcdef0123456789abcdef01234567"


def module(quality, name):
    return next(each for each in quality["modules"] if each["name"] == name)


def test_shares_agree_with_the_stacks_of_an_export(shares):
    report = shares.daemon.tracectl.json("report", *shares.window)
    period_ns = report["totalNs"] // report["samples"]
    stacks = {stack[1:]: weight // period_ns for stack, weight in shares.profile().stacks.items()}

    def frames(wanted):
        return sum(count * sum(map(wanted, stack)) for stack, count in stacks.items())

    quality = report["quality"]
    assert quality["stacks"] == report["samples"] + report["lost"]
    assert quality["wholeStacks"] == sum(
        count for stack, count in stacks.items() if stack[0] != "[truncated]"
    )
    assert quality["frames"] == frames(lambda frame: frame != "[truncated]")
    assert quality["frames"] - quality["namedFrames"] == frames(lambda frame: frame.endswith("!?"))
    assert shares.daemon.status()["quality"]["stacks"] >= quality["stacks"] > 0


def test_stripped_program_is_told_which_debug_file_is_missing(daemon, launch):
    workload = launch("shares", flags=(*FRAME_POINTERS, "-s", f"-Wl,--build-id=0x{BUILD_ID}"), sanitize=False)
    daemon.record(workload.pid)
    workload.work(200)

    debug_file = f"/usr/lib/debug/.build-id/{BUILD_ID[:2]}/{BUILD_ID[2:]}.debug"
    assert daemon.status()["quality"]["modules"][0]["name"] == "shares"
    for verb in ("status", "report"):
        text = daemon.tracectl(verb).stdout
        assert re.search(rf"% of frames have no name in shares: .*{re.escape(debug_file)}", text), text
        named = re.search(r"([\d.]+)% of frames are named", text)
        assert float(named[1]) < 50


def test_program_without_unwind_tables_is_named_as_the_cause_of_cut_stacks(daemon, launch):
    flags = ("-O2", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables", "-static")
    workload = launch("call_tree", compiler=needs.program("musl-gcc"), flags=flags, sanitize=False)
    daemon.record(workload.pid)
    workload.work(200)

    quality = daemon.status()["quality"]
    assert module(quality, "call_tree")["cutStacks"] == pytest.approx(quality["stacks"], rel=0.1)
    text = daemon.tracectl("status").stdout
    assert re.search(r"% of stacks are cut short in call_tree: .*-fasynchronous-unwind-tables", text), text


def test_status_of_an_empty_store_has_no_quality(new_daemon):
    daemon = new_daemon()
    assert daemon.status()["quality"] is None
    assert daemon.tracectl("status").stderr == ""


def test_record_says_what_would_name_a_stripped_program(backend, compiled, tracectl, tmp_path):
    program = compiled(
        "shares", flags=(*FRAME_POINTERS, "-s", f"-Wl,--build-id=0x{BUILD_ID}"), sanitize=False
    )
    result = tracectl(
        "record", "--backend", backend, "-o", tmp_path / "out.folded", "--", program, stdin=b"200\n"
    )
    assert f"{BUILD_ID[2:]}.debug" in result.stderr
