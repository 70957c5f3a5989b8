"""view serves its own user alone, and answers each request with a command of tracectl."""

import http.client
import json
import os
import shutil
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest

from convert import incidents
from convert.traces import MS, START_S, app_trace
from harness import processes
from harness.commands import TIMEOUT_S, wait_until
from harness.paths import BUILD
from harness.view_server import ViewServer, paste, receive

SPIKE = {"since": "2026-01-01T00:07:12Z", "until": "2026-01-01T00:07:17Z"}
SPIKE_QUERY = "&".join(f"{name}={value}" for name, value in SPIKE.items())
MAX_JOBS = 4
IDLE_TIMEOUT_S = 60


@pytest.fixture(scope="module")
def incident(tmp_path_factory):
    return incidents.save_store(tmp_path_factory.mktemp("incident") / "web 1")


@pytest.fixture(scope="module")
def view(incident):
    with ViewServer(incident, TZ="UTC") as server:
        yield server
    assert "ssh -N -L " in server.messages


def save(name, count):
    trace = app_trace()
    trace.calls(0, "main", "work", count=count)
    trace.save(Path(name))
    return Path(name).resolve()


class SilentDaemon:
    """Takes calls, and answers only when it is told to."""

    def __init__(self, path):
        self.path = path
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()
        self.listener.settimeout(TIMEOUT_S)
        self.clients = []

    def take_call(self, method):
        """Tells all other callers that the daemon is well."""
        while True:
            client = self.listener.accept()[0]
            self.clients.append(client)
            client.settimeout(TIMEOUT_S)
            _, descriptors, *_ = received = socket.recv_fds(client, 65536, 1)
            if received[0] and json.loads(received[0].rstrip(b"\0"))["method"].endswith(f".{method}"):
                return client, descriptors
            assert not received[0] or b".Status" in received[0], received[0]
            self.answer(client, {"recording": True})

    def answer(self, client, parameters):
        with suppress(ConnectionError):
            client.sendall(json.dumps({"parameters": parameters}).encode() + b"\0")

    def close(self):
        for each in (self.listener, *self.clients):
            each.close()


@pytest.fixture
def silent(new_folder):
    daemon = SilentDaemon(new_folder() / "control")
    yield daemon
    daemon.close()


def test_it_listens_on_loopback_under_a_token_of_its_own(view, incident):
    assert urlsplit(view.url).hostname == "127.0.0.1"
    with ViewServer(incident, NETTRACED_SPEEDSCOPE="absent") as other:
        assert len(other.folder.strip("/")) == 32
        assert view.request(other.folder).status == 403
        about = other.ask("about")["result"]
    assert about["hasSpeedscope"] is False
    assert "html" not in [each["name"] for each in about["formats"]]


@pytest.mark.parametrize("path", ["/", "/timeline", "/view.js"])
def test_nothing_is_served_without_the_token(view, path):
    assert view.request(path).status == 403


@pytest.mark.parametrize(
    ("host", "status"), [("localhost:9999", 200), ("shop.example", 403), ("localhost.shop.example", 403)]
)
def test_host_header_must_name_loopback(view, host, status):
    assert view.request("about", Host=host).status == status


@pytest.mark.parametrize(
    "path", ["../../../tracectl", "speedscope/..%2f..%2fpackage.json", "..", "speedscope/", "speedscope"]
)
def test_only_the_pages_own_files_are_served(view, path):
    assert view.request(path).status == 404


def test_pin_needs_a_post_from_the_page_itself(silent):
    with ViewServer("--socket", silent.path) as view:
        assert view.request("pin?name=a").status == 405
        assert view.request("pin?name=a", "POST").status == 403
        for origin in ("null", "http://shop.example", "http://127.0.0.1:1", f"http://{view.host}0"):
            assert view.request("pin?name=a", "POST", Origin=origin).status == 403

        connection = view.send("pin?name=b&time=wall&fold=x", "POST", {"Origin": f"http://{view.host}"})
        silent.answer(silent.take_call("Pin")[0], {})
        assert receive(connection).json()["command"] == f"tracectl pin --name b --socket {silent.path} --json"


@pytest.mark.parametrize(
    "name", ["output", "o", "base", "symbols", "socket", "cursor", "remove", "comm=a -o"]
)
@pytest.mark.parametrize("route", ["download", "diff"])
def test_request_cannot_name_a_file(view, tmp_path, route, name):
    reply = view.ask(route, **{name: tmp_path / "chosen.svg"})
    assert (reply["error"]["kind"], reply["command"]) == ("usage", "")
    assert list(tmp_path.iterdir()) == []


def test_value_is_never_taken_for_a_flag_or_an_input(view):
    other = save("other.nettrace", 3)
    assert "no samples" in view.ask("report", comm="--help")["error"]["message"]
    assert "matches no frame" in view.ask("report", lines=other)["error"]["message"]
    assert view.request("report?comm=shop%00x").status == 400


def test_time_zone_cannot_name_a_file(view, tmp_path):
    (tmp_path / "zone").write_bytes(Path("/usr/share/zoneinfo/UTC").read_bytes())
    assert "result" in view.ask("report", since="2026-01-01 01:07 Europe/Berlin")
    assert view.ask("report", since=f"2026-01-01 00:07 ../../..{tmp_path}/zone")["error"]["kind"] == "usage"


@pytest.mark.parametrize(
    ("route", "arguments"),
    [
        ("timeline", {"by": "host", "buckets": 30, "limit": 2, "fold": "serve", "time": "cpu"}),
        ("report", {**SPIKE, "comm": ["shop", "it's `odd`\n$HOME"], "inclusive": "", "limit": 3}),
        ("report", {**SPIKE, "callers": "sort_*", "native": "", "time": "cpu"}),
        ("report", {**SPIKE, "lines": ""}),
        ("flame", {**SPIKE, "by": "thread", "fold": "serve"}),
        ("diff", {**SPIKE, "base_since": "2026-01-01T00:01:00Z", "base_until": "2026-01-01T00:02:00Z"}),
        ("change-flame", {**SPIKE, "time": "cpu", "only": "program=shop", "by": "all"}),
    ],
)
def test_result_is_that_of_the_command_that_is_shown(view, route, arguments):
    reply = view.ask(route, **arguments)
    assert reply["result"] == paste(reply["command"]).json()


def test_selection_reaches_the_command(view):
    result = view.ask("report", **SPIKE, comm=["postgres", "shop"], focus="sort_prices", fold="sort_*")[
        "result"
    ]
    assert result["totalNs"] == 5 * 120 * incidents.PERIOD_NS
    assert result["functions"][0]["name"] == "app!rebuild_cache"


def test_warnings_of_the_command_are_in_the_reply(view):
    reply = view.ask("report", since=f"@{START_S + incidents.LOSS_AT_S}", until=SPIKE["until"])
    (warning,) = reply["warnings"]
    assert "7 samples" in warning
    assert paste(reply["command"]).stderr == f"tracectl: warning: {warning}\n"


@pytest.mark.parametrize("route", ["report", "download"])
@pytest.mark.parametrize(
    ("query", "status", "kind", "words"),
    [("since=teatime", 400, "usage", "not a time"), ("comm=absent", 404, "empty", "Select one of those.")],
)
def test_failure_has_its_kind_and_the_commands_message(view, route, query, status, kind, words):
    reply = view.request(f"{route}?{query}")
    error = reply.json()["error"]
    assert (reply.status, error["kind"]) == (status, kind)
    assert words in error["message"]
    assert "Try:" not in error["message"]
    assert kind == "usage" or "--comm shop" in error["hint"]


def test_flags_of_view_are_the_first_selection_and_bind_no_request(store):
    flags = [
        "--since",
        "2026-01-01 09:00:05",
        "--comm=a",
        "--comm=b",
        "--time=wall",
        "--time=cpu",
        "--native",
    ]
    with ViewServer("store/", *flags, TZ="Asia/Tokyo") as view:
        about = view.ask("about")["result"]
        assert view.ask("report")["result"]["samples"] == 30
    assert about["selection"] == {
        "since": ["2026-01-01T00:00:05Z"],
        "comm": ["a", "b"],
        "time": ["cpu"],
        "native": [""],
    }
    assert [about[key] for key in ("kind", "name", "zone")] == ["files", "store", "Asia/Tokyo"]
    assert about["inputs"] == [f"{store}/"]


def test_every_format_is_downloaded_under_a_name_of_its_own(view, incident, tracectl):
    formats = view.ask("about")["result"]["formats"]
    assert {"speedscope", "svg", "chromium", "pprof", "folded", "nettrace"} <= {
        each["name"] for each in formats
    }
    for each in formats:
        reply = view.request(f"download?{SPIKE_QUERY}&comm=sh*&format={each['name']}")
        name = f"web-1-20260101T000712Z-to-20260101T000717Z-sh{each['suffix']}"
        assert reply.headers["Content-Disposition"] == f'attachment; filename="{name}"'
        flags = [f"--{flag}={value}" for flag, value in SPIKE.items()]
        written = tracectl("convert", incident, *flags, "--comm=sh*", "--format", each["name"], "-o", "-")
        assert reply.body == written.stdout_bytes


def test_name_of_a_download_holds_nothing_but_plain_characters(view):
    odd = quote('../"\r\nX: ' + "é" * 300)
    reply = view.request(f"download?format=folded&comm=shop&comm={odd}")
    assert reply.headers["Content-Disposition"] == 'attachment; filename="web-1-shop-X.folded"'


def test_base_files_are_the_base_of_every_comparison():
    with ViewServer(save("after.nettrace", 900).name, "--base", save("before.nettrace", 300).name) as view:
        assert view.ask("about")["result"]["baseInputs"] == [str(Path("before.nettrace").resolve())]
        reply = view.ask("diff")
        change = view.request("change-download?format=folded")
        assert view.ask("report")["result"]["totalNs"] == 900 * MS
    assert [reply["result"][side]["totalNs"] for side in ("base", "current")] == [300 * MS, 900 * MS]
    assert reply["result"] == paste(reply["command"]).json()
    assert "after.nettrace-change.folded" in change.headers["Content-Disposition"]
    assert b"app!main;app!work " in change.body


def test_input_without_times_is_shown_and_says_that_it_has_no_timeline():
    Path("-stacks.folded").write_text("main;work 7\n")
    with ViewServer("--", "-stacks.folded") as view:
        assert view.ask("report")["result"]["totalNs"] == 7
        assert "no times" in view.ask("timeline")["error"]["message"]
        assert view.ask("status")["error"]["kind"] == "usage"


def test_file_that_changes_or_vanishes_is_named():
    path = save("app.nettrace", 3)
    with ViewServer(path) as view:
        assert view.ask("report")["warnings"] == []
        save("app.nettrace", 4)
        (warning,) = view.ask("report")["warnings"]
        assert f"{path} has changed" in warning

        view.ask("about")
        reply = view.ask("report")
        assert (reply["warnings"], reply["result"]["totalNs"]) == ([], 4 * MS)

        path.unlink()
        error = view.ask("report")["error"]
        assert (error["kind"], str(path) in error["message"]) == ("failed", True)


def test_store_that_is_still_empty_opens_and_is_shown_once_it_fills(tmp_path):
    (tmp_path / "new").mkdir()
    with ViewServer("new") as view:
        assert view.ask("timeline")["error"]["kind"] == "empty"
        trace = app_trace()
        trace.calls(0, "main")
        trace.save_chunk(tmp_path / "new")
        assert view.ask("report")["result"]["samples"] == 1


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["absent"], 1, "absent"),
        (["store", "--base", "absent"], 1, "absent"),
        (["-"], 2, "a pipe"),
        (["store", "--time", "tea"], 2, "kind of time"),
        (["store", "--pin", "a"], 2, "only the daemon"),
    ],
)
@pytest.mark.usefixtures("store")
def test_mistake_on_the_command_line_opens_no_page(tracectl, arguments, code, words):
    assert words in tracectl("view", *arguments, expect=code).stderr


def test_it_goes_on_with_its_own_program_and_page_after_an_upgrade(store, tmp_path):
    page = tmp_path / "ctl/view/page"
    page.mkdir(parents=True)
    (page / "index.html").write_text("old")
    program = Path(shutil.copy(BUILD / "tracectl", tmp_path))
    with ViewServer(store, program=program) as view:
        for path in (program, page / "index.html"):
            path.unlink()
            path.write_text("new")
        assert view.request("").body == b"old"
        assert view.ask("report")["result"]["samples"] == 30
    assert "built without npm" in view.messages


def test_daemon_that_is_down_keeps_no_page_from_opening(new_folder):
    path = new_folder() / "control"
    with ViewServer(TRACECTL_SOCKET=str(path)) as view:
        assert view.ask("about")["result"]["kind"] == "daemon"
        reply = view.request("timeline")
        assert (reply.status, reply.json()["error"]["kind"]) == (503, "unreachable")

        daemon = SilentDaemon(path)
        connection = view.send("status")
        daemon.answer(daemon.take_call("Status")[0], {"recording": False, "newest": SPIKE["until"]})
        assert receive(connection).json()["result"]["recording"] is False
        daemon.close()
    assert "nettraced is not running" in view.messages


@pytest.mark.parametrize(("route", "method"), [("report", "Report"), ("download", "Export")])
def test_request_that_is_given_up_hangs_up_on_the_daemon(silent, route, method):
    with ViewServer("--socket", silent.path) as view:
        connection = view.send(route)
        client, descriptors = silent.take_call(method)
        connection.close()
        assert client.recv(1) == b""
        wait_until(lambda: not processes.children(view.process.pid), "the child to be reaped")
    for descriptor in descriptors:
        os.close(descriptor)


@pytest.mark.parametrize(("ending", "code"), [(signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_hung_daemon_holds_up_neither_the_page_nor_the_end_and_no_child_is_left(silent, ending, code):
    with ViewServer("--socket", silent.path) as view:
        connection = view.send("report")
        client, _ = silent.take_call("Report")
        assert view.request("").status == 200
        view.process.send_signal(ending)
        assert view.process.wait(TIMEOUT_S) == code
        assert client.recv(1) == b""
        connection.close()


def test_jobs_beyond_the_bound_wait_their_turn_and_pins_and_timelines_do_not(silent):
    with ViewServer("--socket", silent.path) as view:
        running = [(view.send("report"), silent.take_call("Report")[0]) for _ in range(MAX_JOBS)]
        waiting = view.send("download")
        pins = view.send("pins")
        silent.answer(silent.take_call("ListPins")[0], {"pins": []})
        assert receive(pins).json()["result"] == {"pins": []}
        timeline = view.send("timeline")
        silent.take_call("Timeline")

        running.pop()[0].close()
        os.close(silent.take_call("Export")[1][0])
        for connection in (waiting, timeline, *(connection for connection, _ in running)):
            connection.close()


def test_child_that_is_killed_costs_one_request(silent):
    with ViewServer("--socket", silent.path) as view:
        connection = view.send("report")
        client, _ = silent.take_call("Report")
        child = int.from_bytes(client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)[:4], "little")
        assert processes.status(child)["Name"] == "tracectl"
        os.kill(child, signal.SIGKILL)
        assert "ended by a signal" in receive(connection).json()["error"]["message"]


def test_download_that_fails_midway_does_not_pass_for_whole(silent):
    with ViewServer("--socket", silent.path) as view:
        connection = view.send("download?format=folded")
        client, (output,) = silent.take_call("Export")
        os.write(output, b"main 1\n")
        os.close(output)
        response = connection.getresponse()
        client.close()
        with pytest.raises((http.client.IncompleteRead, ConnectionError)):
            response.read()
        connection.close()
    assert "did not answer" in view.messages


@pytest.mark.matrix
def test_daemon_that_answers_nothing_is_given_up(silent):
    with ViewServer("--socket", silent.path) as view:
        for connection in [view.send(route) for route in ("status", "report", "download")]:
            reply = receive(connection)
            assert (reply.status, reply.json()["error"]["kind"]) == (504, "timeout")


@pytest.mark.matrix
def test_job_may_take_longer_than_a_client_may_be_idle(silent):
    with ViewServer("--socket", silent.path) as view:
        pins = view.send("pins")
        pins_client, _ = silent.take_call("ListPins")
        download = view.send("download?format=folded")
        export_client, (output,) = silent.take_call("Export")
        os.write(output, b"first 1\n")

        end = time.monotonic() + IDLE_TIMEOUT_S + 3
        while time.monotonic() < end:
            silent.answer(silent.take_call("Status")[0], {})
        os.write(output, b"last 1\n")
        os.close(output)
        silent.answer(export_client, {})
        silent.answer(pins_client, {"pins": []})
        assert receive(download).body == b"first 1\nlast 1\n"
        assert receive(pins).json()["result"] == {"pins": []}
