"""Files that the real tools wrote give those tools' own totals."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from convert.runtime_traces import shop_trace
from convert.traces import MS
from harness import go, needs, python, traceevent
from harness.commands import run
from harness.workloads import SOURCES


def weights(report, key):
    return {row["name"]: row[key] for row in report["functions"] if row[key]}


def pprof_top(path, *flags):
    """The flat and the cumulative value of each function."""
    top = "tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none"
    text = run(needs.program("go"), *top, *flags, path).stdout
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \(\S*inline\))?$", text, re.M)
    return [{f"shop!{row[2]}": int(row[column]) for row in rows if int(row[column])} for column in (0, 1)]


def test_go_profiles_agree_with_pprof(tracectl, tmp_path):
    run(go.build("debian", tmp_path / "shop", SOURCES / "profiled.go"), "cpu", "heap")

    for path, unit, event in (
        ("cpu", "ns", ""),
        ("cpu", "count", "samples"),
        ("heap", "B", ""),
        ("heap", "B", "alloc_space"),
        ("heap", "count", "alloc_objects"),
    ):
        flat, cumulative = pprof_top(path, f"-unit={unit}", f"-sample_index={event}")
        report = tracectl.json("report", path, "-n", "1000", *(["--event", event] if event else []))
        assert "shop!main.price" in cumulative
        for key, theirs in ("exclusive", flat), ("inclusive", cumulative):
            # A rare frame outside the program has no name, which each tool spells in its own way.
            ours = {name: value for name, value in weights(report, key).items() if not name.endswith("?")}
            assert ours == {name: value for name, value in theirs.items() if name[len("shop!")] not in "[<"}


def test_py_spy_profile_has_the_samples_that_py_spy_counted(tracectl):
    needs.root("for py-spy to read a process")
    Path("shop.py").write_text(
        "import time\ndef price():\n  while time.process_time() < 1.5: pass\nprice()\n"
    )
    # py-spy may fail when it finds that its child has ended, after it has written the file.
    command = (
        "record",
        "--format=speedscope",
        "--rate=100",
        "-o",
        "spied",
        "--",
        python.DEBIAN.program,
        "shop.py",
    )
    told = run(python.py_spy(), *command, expect=None).stdout
    samples = int(re.search(r"Samples: (\d+)", told)[1])
    idle = sum(
        not stack for part in json.loads(Path("spied").read_text())["profiles"] for stack in part["samples"]
    )

    report = tracectl.json("report", "spied", "-n", "1000")
    assert (report["samples"], report["totalNs"]) == (samples - idle, (samples - idle) * 10 * MS)
    assert any(name.endswith("shop.py!price") for name in weights(report, "exclusiveNs"))


def test_dotnet_trace_profile_has_the_weights_that_dotnet_trace_wrote(tracectl):
    Path("shop.nettrace").write_bytes(shop_trace().finished())
    traceevent.dotnet_trace("convert", "shop.nettrace", "--format", "speedscope")
    document = json.loads(Path("shop.speedscope.json").read_text())
    inclusive = Counter()
    for event in (event for part in document["profiles"] for event in part["events"]):
        inclusive[document["shared"]["frames"][event["frame"]]["name"]] += (
            event["at"] * (-MS, MS)[event["type"] == "C"]
        )

    report = tracectl.json("report", "shop.speedscope.json", "-n", "1000", "--native")
    assert report["totalNs"] == pytest.approx(inclusive["Threads"], abs=10)
    del inclusive["CPU_TIME"], inclusive["UNMANAGED_CODE_TIME"]
    assert weights(report, "inclusiveNs") == pytest.approx(dict(+inclusive), abs=10)


def follow_advice(tracectl, path):
    """Runs the command that the refusal gives."""
    needs.program("jq")
    command = tracectl("report", path, expect=1).stderr.split("`")[1]
    run("bash", "-o", "pipefail", "-c", re.sub(r"FILE\S*", path, command))
    return tracectl.json("report", "stacks.folded", "-n", "1000")


def test_cpuprofile_is_refused_with_a_command_that_converts_it(tracectl):
    script = (
        "function price() { while (process.cpuUsage().user < 3e5) for (let i = 0; i < 1e6; i++); } price()"
    )
    run(needs.program("node"), "--cpu-prof", "--cpu-prof-name=shop", "-e", script)
    samples = len(json.loads(Path("shop").read_text())["samples"])

    inclusive = weights(follow_advice(tracectl, "shop"), "inclusiveNs")
    assert inclusive["(root)"] == samples
    assert inclusive["price"] > 0


def test_jfr_is_refused_with_a_command_that_converts_it(tracectl):
    # To start the recorder and to compile this is work enough.
    Path("Shop.java").write_text("class Shop { public static void main(String[] arguments) {} }")
    run(needs.program("java"), "-XX:StartFlightRecording:filename=shop.jfr,settings=profile", "Shop.java")
    summary = run(needs.program("jfr"), "summary", "shop.jfr").stdout

    assert follow_advice(tracectl, "shop.jfr")["samples"] == int(
        re.search(r"jdk.ExecutionSample +(\d+)", summary)[1]
    )
