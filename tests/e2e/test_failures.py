"""Each everyday failure gets its cause, its remedy and the right exit code."""

import os
import re
from datetime import UTC, datetime

import pytest

from harness.commands import NOBODY, Tracectl, run
from harness.daemon import Daemon

FAILED, USAGE = 1, 2
AS_NOBODY = ("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups")


def assert_says(result, *patterns):
    assert result.stdout == ""
    for pattern in patterns:
        assert re.search(pattern, result.stderr), f"{pattern!r} is not in: {result.stderr}"


@pytest.mark.parametrize("verb", ["status", "stop", "export", "report"])
def test_no_daemon_names_the_socket_and_how_to_start_one(tracectl, new_folder, verb):
    folder = new_folder()
    result = tracectl("--socket", folder / "control", verb, cwd=folder, expect=FAILED)

    assert_says(result, "^tracectl: ", f"{folder}/control", "systemctl start")
    assert list(folder.iterdir()) == []


def test_socket_of_a_dead_daemon_says_how_to_start_one(new_daemon):
    daemon = new_daemon()
    daemon.kill()
    assert_says(daemon.tracectl("status", expect=FAILED), str(daemon.socket), "systemctl start")


@pytest.mark.parametrize(
    ("arguments", "group"),
    [(["status"], "nettraced"), (["export", "-o", "-"], "nettraced"), (["stop"], "nettraced-admin")],
)
def test_caller_without_the_right_learns_which_group_has_it(new_daemon, installed, arguments, group):
    result = run(
        installed["tracectl"], "--socket", new_daemon().socket, *arguments, user=NOBODY, expect=FAILED
    )
    assert_says(result, rf"group\W+{group}\b")


def test_daemon_without_privilege_names_what_it_lacks(backend, installed, new_folder, launch):
    folder = new_folder()
    os.chown(folder, NOBODY, NOBODY)

    with Daemon(folder, program=installed["nettraced"], wrapper=AS_NOBODY, Backend=backend) as daemon:
        result = daemon.tracectl("start", "--pid", launch("shares").pid, expect=FAILED)
        assert_says(result, "(?i)permi|privilege", "root|CAP_")
        assert daemon.status()["recording"] is False


@pytest.mark.parametrize(
    ("flag", "value"), [("--since", "teatime"), ("--until", "2026-13-45 25:61"), ("--last", "5 fortnights")]
)
def test_bad_time_is_a_usage_error_that_shows_a_good_one(shares, flag, value):
    result = shares.daemon.tracectl("export", flag, value, "-o", "-", expect=USAGE)
    assert_says(result, value, r"\dmin|\d\d:\d\d:\d\d")


def test_window_that_ends_before_it_starts_is_a_usage_error(shares):
    result = shares.daemon.tracectl("export", "--since", shares.until, "--until", shares.since, expect=USAGE)
    assert_says(result, "since|start", "until|end")


def test_empty_window_says_what_the_store_holds_and_leaves_no_file(shares, tmp_path):
    window = ("--since", "2001-01-01 10:00", "--until", "2001-01-01 11:00")
    result = shares.daemon.tracectl("export", *window, cwd=tmp_path, env={"TZ": "UTC"}, expect=FAILED)

    oldest = datetime.fromisoformat(shares.daemon.status()["oldest"]).astimezone(UTC)
    assert_says(result, "no samples", "10:00", "holds", f"{oldest:%H:%M}")
    assert list(tmp_path.iterdir()) == []


def test_empty_store_says_how_to_start_recording(new_daemon):
    assert_says(new_daemon().tracectl("export", "-o", "-", expect=FAILED), "no samples", "tracectl start")


def test_failed_export_keeps_the_file_that_was_there(shares, tmp_path):
    output = tmp_path / "precious.speedscope.json"
    output.write_text("before")
    shares.daemon.tracectl(
        "export", *shares.window, "--comm", "nobody-by-this-name", "-o", output, expect=FAILED
    )

    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(output, "before")]


def test_output_in_a_missing_folder_is_named_with_the_cause(shares, tmp_path):
    output = tmp_path / "missing" / "out.json"
    result = shares.daemon.tracectl("export", *shares.window, "-o", output, expect=FAILED)
    assert_says(result, str(output), "(?i)no such", "-o")


def test_output_that_the_user_may_not_write_is_named_with_the_cause(shares, installed, new_folder):
    folder = new_folder()
    shares.daemon.tracectl("export", *shares.window, "-o", folder / "in.nettrace")
    (folder / "in.nettrace").chmod(0o644)

    convert = ("convert", folder / "in.nettrace", "-o", folder / "out.json")
    result = Tracectl(installed["tracectl"])(*convert, user=NOBODY, expect=FAILED)
    assert_says(result, f"{folder}/out.json", "(?i)permission denied", "-o")


def test_full_disk_fails_the_export(shares):
    export = (
        shares.daemon.tracectl.program,
        "--socket",
        shares.daemon.socket,
        "export",
        *shares.window,
        "-o",
        "-",
    )
    assert_says(run("sh", "-c", '"$@" >/dev/full', "sh", *export, expect=FAILED), "(?i)no space")


def test_second_daemon_on_one_store_names_the_first_and_leaves_it_alone(new_daemon, new_folder):
    first, second = new_daemon(), Daemon(new_folder())
    result = run(*second.command, "--store", first.store, expect=FAILED)

    assert_says(result, str(first.store), rf"\b{first.pid}\b", "--store")
    assert first.status()["store"] == str(first.store)


def test_second_daemon_on_one_socket_does_not_take_it_over(new_daemon, new_folder):
    first, second = new_daemon(), Daemon(new_folder())
    result = run(*second.command, "--socket", first.socket, expect=FAILED)

    assert_says(result, str(first.socket), "--socket")
    assert first.status()["store"] == str(first.store)


@pytest.mark.parametrize("option", ["Backend=abacus", "Frequency=fast", "ChunkSec=-1", "Colour=red"])
def test_bad_daemon_option_is_a_usage_error_that_names_it(new_folder, option):
    assert_says(run(*Daemon(new_folder()).command, "-o", option, expect=USAGE), option.partition("=")[0])
