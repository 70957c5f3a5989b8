"""Every verb explains itself, and speaks JSON when asked."""

import json
import re
from datetime import datetime

import pytest

from harness.commands import run
from harness.paths import BUILD
from harness.recording import SHARES

VERBS = ("start", "stop", "status", "export", "convert", "report", "events", "gcstats", "jitstats", "record")


@pytest.fixture
def offline(tracectl, new_folder):
    """tracectl with no daemon to reach."""
    return lambda *arguments, **options: tracectl("--socket", new_folder() / "control", *arguments, **options)


def test_help_lists_every_verb(offline):
    text = offline("--help").stdout
    assert [verb for verb in VERBS if not re.search(rf"^\s+{verb}\b", text, re.MULTILINE)] == []


@pytest.mark.parametrize("verb", VERBS)
def test_help_of_a_verb_has_an_example(offline, verb):
    _, _, examples = offline(verb, "--help").stdout.partition("Example")
    assert f"tracectl {verb}" in examples


def test_daemon_has_help():
    assert "--store" in run(BUILD / "nettraced", "--help").stdout


@pytest.mark.parametrize("arguments", [["dance"], *([verb, "--dance"] for verb in VERBS)], ids=" ".join)
def test_unknown_verb_or_flag_is_a_usage_error_that_points_to_help(offline, arguments):
    result = offline(*arguments, expect=2)
    assert result.stdout == ""
    assert "dance" in result.stderr
    assert "--help" in result.stderr


def test_socket_comes_from_the_environment_or_after_the_verb(tracectl, new_daemon):
    daemon = new_daemon()
    assert tracectl.json("status", env={"TRACECTL_SOCKET": str(daemon.socket)})["store"] == str(daemon.store)
    assert tracectl("status", "--json", "--socket", daemon.socket).json()["store"] == str(daemon.store)


def test_start_and_stop_print_the_state_as_json(new_daemon, launch):
    daemon, pid = new_daemon(), launch("shares").pid
    started = daemon.tracectl.json("start", "--pid", pid, "--frequency", 199)

    assert (started["recording"], started["frequency"], started["pids"]) == (True, 199, [pid])
    assert daemon.tracectl.json("stop")["recording"] is False


def test_status_tells_what_the_store_holds(shares):
    status = shares.daemon.status()

    assert (status["recording"], status["frequency"], status["lost"]) == (False, 999, 0)
    assert status["samples"] == pytest.approx(shares.ticked_ns * 999 / 1e9, rel=0.05)
    assert status["storeBytes"] == sum(chunk.stat().st_size for chunk in shares.daemon.closed_chunks())
    oldest_s, newest_s = (datetime.fromisoformat(status[end]).timestamp() for end in ("oldest", "newest"))
    assert oldest_s - 0.002 <= float(shares.since[1:]) < float(shares.until[1:]) <= newest_s + 0.002
    assert str(shares.daemon.store) in shares.daemon.tracectl("status").stdout


def test_report_lists_the_top_functions_in_order(shares):
    report = shares.daemon.tracectl.json("report", *shares.window, "-n", 3)

    assert [function["name"] for function in report["functions"]] == list(SHARES)
    for function in report["functions"]:
        percent = pytest.approx(SHARES[function["name"]][1], abs=3)
        for kind in ("exclusive", "inclusive"):
            assert 100 * function[f"{kind}Ns"] / report["totalNs"] == percent
            assert 100 * function[f"{kind}Samples"] / report["samples"] == percent
    assert re.findall(
        r"shares!\w+", shares.daemon.tracectl("report", *shares.window, "-n", 3).stdout
    ) == list(SHARES)


def test_inclusive_report_ranks_callers_too(shares):
    report = shares.daemon.tracectl.json("report", *shares.window, "--inclusive", "-n", 20)
    names = [function["name"] for function in report["functions"]]
    assert names.index("shares!main") < names.index("shares!read_request") < names.index("shares!scan_rows")


def test_export_without_a_name_makes_a_speedscope_file_and_says_which(shares, tmp_path):
    result = shares.daemon.tracectl("export", *shares.window, cwd=tmp_path)

    (file,) = tmp_path.iterdir()
    assert file.name.endswith(".speedscope.json")
    assert file.name in result.stdout + result.stderr
    assert json.loads(file.read_text())["$schema"] == "https://www.speedscope.app/file-format-schema.json"


def test_export_and_convert_sum_up_as_json(shares, tracectl, tmp_path):
    exported = shares.daemon.tracectl.json("export", *shares.window, "-o", tmp_path / "a.nettrace")
    converted = tracectl.json("convert", tmp_path / "a.nettrace", "-o", tmp_path / "b.speedscope.json")

    assert exported["totalNs"] == converted["totalNs"] == pytest.approx(shares.ticked_ns, rel=0.05)
    assert converted["bytes"] == (tmp_path / "b.speedscope.json").stat().st_size
