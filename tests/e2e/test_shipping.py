"""push and export --follow hand on every closed chunk once, whatever befalls the server or themselves."""

import base64
import json
import socket
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager

import pytest

from harness import debian, needs, pprof, sanitizers
from harness.cgroups import Cgroups
from harness.commands import run, wait_until
from harness.daemon import Daemon
from harness.ingest_server import HANG, TAKE_AND_HANG, IngestServer
from harness.paths import ROOT
from harness.workloads import Workload

CONTAINER = "c0ffee" * 10 + "abcd"
NGINX_CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{ listen 127.0.0.1:{port}; root dav; dav_methods PUT; create_full_put_path on; }}
}}
"""


def first_complaint(pusher):
    """Chunks this short can use up the savings for lines, which is warned of."""
    return next(line for line in pusher.stderr if "inlined functions" not in line)


@pytest.fixture(scope="module")
def recorded(compiled, new_folder):
    """A stopped daemon whose store has several chunks of a container, and one with no samples."""
    needs.root("sampling")
    with Cgroups() as cgroups, Daemon(new_folder(), ChunkSec="100ms") as daemon:
        path = cgroups.make(f"docker-{CONTAINER}.scope")
        with Workload(*cgroups.command(path, compiled("shares"))) as workload:
            daemon.record(workload.pid)
            daemon.record(workload.pid)
            workload.work(600)
            daemon.tracectl("stop")
        yield daemon


@contextmanager
def running(daemon, *arguments):
    command = [str(part) for part in (daemon.tracectl.program, "--socket", daemon.socket, *arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()
            sanitizers.assert_no_report(process.communicate()[1])


def decode(upload, folder):
    (folder / "body").write_bytes(upload.body)
    return pprof.read(folder / "body").samples


def follower(daemon, name):
    return next((one for one in daemon.status()["followers"] if one["name"] == name), None)


def test_every_chunk_arrives_through_refusals_hangs_an_outage_and_kill_9(recorded, tmp_path):
    push = ("push", "--cursor", tmp_path / "cursor", "--timeout", "1s", "--url")
    with IngestServer() as first:
        first.script += [429, 500, 200, HANG, 503, 200, TAKE_AND_HANG]
        with running(recorded, *push, first.url):
            wait_until(lambda: len(first.taken) >= 3, "the reply that is lost")

    with running(recorded, *push, first.url) as pusher:
        assert "cannot send to" in first_complaint(pusher)
        assert follower(recorded, "push")["lagNs"] > 0
        with IngestServer(first.port) as second:
            wait_until(lambda: follower(recorded, "push")["chunks"] == 0, "push to catch up")

    copies = Counter(upload.body for upload in first.taken + second.taken)
    assert {body for body, count in copies.items() if count > 1} == {first.taken[2].body}
    uploads = {upload.body: upload for upload in first.taken + second.taken}.values()
    samples = [sample for upload in uploads for sample in decode(upload, tmp_path)]
    assert (
        sum(sample.weight for sample in samples)
        == recorded.tracectl.json("report", "--last", "1h")["totalNs"]
    )

    host = socket.gethostname()
    labels = {"host": host, "unit": f"docker-{CONTAINER}.scope", "container": CONTAINER, "process": "shares"}
    assert all(sample.labels == labels for sample in samples)
    for upload in uploads:
        assert (upload.query["name"], upload.query["format"]) == (f"nettraced{{host={host}}}", "pprof")
        assert 0 < int(upload.query["until"]) - int(upload.query["from"]) < 60


def test_chunk_that_is_refused_for_good_is_told_of_and_holds_up_no_other(recorded, tmp_path):
    with IngestServer() as server:
        server.script.append(422)
        flags = ("--url", server.url, "--cursor", tmp_path / "cursor", "--once")
        assert "status 422: as the script says" in recorded.tracectl("push", *flags, expect=1).stderr
        taken = len(server.taken)
        recorded.tracectl("push", *flags)
    assert len(server.taken) == taken > 2


def test_422_is_tried_again_unless_the_profile_is_at_fault(recorded, tmp_path):
    with IngestServer() as calm, IngestServer() as busy:
        busy.script += ["invalid_argument: too old", "resource_exhausted: rate limit", "unavailable: closing"]
        recorded.tracectl("push", "--url", calm.url, "--cursor", tmp_path / "calm", "--once")
        recorded.tracectl("push", "--url", busy.url, "--cursor", tmp_path / "busy", "--once", expect=1)
    assert [upload.body for upload in busy.taken] == [upload.body for upload in calm.taken[1:]]


@pytest.mark.parametrize(
    ("credentials", "header"),
    [("shop:s3cret\n", f"Basic {base64.b64encode(b'shop:s3cret').decode()}"), ("t0ken\n", "Bearer t0ken")],
)
def test_credentials_go_over_tls_only_to_a_server_that_is_trusted(recorded, tmp_path, credentials, header):
    pem = tmp_path / "server.pem"
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    run(
        needs.program("openssl"),
        *make.split(),
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-keyout",
        pem,
        "-out",
        pem,
    )
    (tmp_path / "credentials").write_text(credentials)

    with IngestServer(key_and_certificate=pem) as server:
        push = ("push", "--url", server.url, "--credentials", tmp_path / "credentials", "--tenant", "blue")
        with running(recorded, *push, "--cursor", tmp_path / "cursor") as pusher:
            assert "certificate" in first_complaint(pusher)
        assert server.taken == []
        recorded.tracectl(*push, "--ca-file", pem, "--once", env={"XDG_STATE_HOME": str(tmp_path)})

    assert {(up.headers["Authorization"], up.headers["X-Scope-OrgID"]) for up in server.taken} == {
        (header, "blue")
    }
    assert len(list(tmp_path.glob("nettraced/push-*.cursor"))) == 1


def test_raw_chunks_arrive_in_nginx_and_convert(recorded, tmp_path, tracectl):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "nginx.conf").write_text(NGINX_CONFIG.format(port=port))
    command = [debian.program("nginx", "usr/sbin/nginx"), "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"]

    with subprocess.Popen(command) as nginx:
        try:
            wait_until((tmp_path / "nginx.pid").exists, "nginx")
            url = f"http://127.0.0.1:{port}/profiles/"
            recorded.tracectl("push", "--raw", "--url", url, "--cursor", tmp_path / "cursor", "--once")
        finally:
            nginx.terminate()

    (arrived,) = (tmp_path / "dav" / "profiles").iterdir()
    assert [path.name for path in sorted(arrived.iterdir())] == [
        path.name for path in recorded.closed_chunks()
    ]
    assert tracectl.folded("convert", arrived) == recorded.tracectl.folded("export", "--last", "1h")


def test_follow_streams_chunks_as_they_close_and_goes_on_from_its_cursor(new_daemon, launch, tmp_path):
    daemon, workload = new_daemon(), launch("shares")
    follow = ("export", "--follow", "--json", "--cursor", tmp_path / "cursor", "-o", tmp_path / "outbox")
    with running(daemon, *follow) as process:
        daemon.record(workload.pid)
        workload.work(100)
        lines = [json.loads(process.stdout.readline())]
        wait_until(lambda: (tmp_path / "cursor").read_text() == lines[0]["cursor"], "the cursor")

    workload.work(100)
    daemon.tracectl("stop")
    lines += map(json.loads, daemon.tracectl(*follow, "--once").stdout.splitlines())
    assert [line["cursor"] for line in lines] == [chunk.name for chunk in daemon.closed_chunks()]
    assert daemon.tracectl(*follow, "--once").stdout == ""
    for chunk in daemon.closed_chunks():
        assert (tmp_path / "outbox" / chunk.name).read_bytes() == chunk.read_bytes()


@pytest.mark.parametrize("is_kept", [True, False])
def test_chunks_follow_one_from_before_the_clock_was_set_back(new_daemon, launch, tmp_path, is_kept):
    daemon, workload = new_daemon(ChunkSec="100ms"), launch("shares")
    daemon.terminate()
    ahead = daemon.store / "20900101T000000.000Z--20900101T000100.000Z.nettrace.zst"
    if is_kept:
        ahead.write_bytes(b"from when the clock was ahead")
    (tmp_path / "cursor").write_text(ahead.name)
    daemon.launch()
    follow = (
        "export",
        "--follow",
        "--once",
        "--json",
        "--cursor",
        tmp_path / "cursor",
        "-o",
        tmp_path / "out",
    )

    lines = []
    for _ in range(2):
        daemon.record(workload.pid)
        workload.work(200)
        daemon.tracectl("stop")
        lines += map(json.loads, daemon.tracectl(*follow).stdout.splitlines())
    assert [line["cursor"] for line in lines] == [one.name for one in daemon.closed_chunks() if one != ahead]
    assert len(lines) >= 2


def test_followed_chunks_convert_from_a_pipe(recorded, tracectl):
    stream = recorded.tracectl("export", "--follow", "--once").stdout_bytes
    assert tracectl.folded("convert", "-", stdin=stream) == recorded.tracectl.folded("export", "--last", "1h")


def test_follower_is_warned_of_chunks_that_retention_took_first(recorded, tmp_path):
    (tmp_path / "cursor").write_text("20200101T000000.000Z--20200101T000100.000Z.nettrace.zst\n")
    result = recorded.tracectl("export", "--follow", "--once", "--cursor", tmp_path / "cursor")
    assert result.stderr.count("left the store before they were taken") == 1


def test_example_agent_ships_every_chunk(recorded, tmp_path):
    run(sys.executable, ROOT / "examples" / "agent.py", recorded.socket, tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        chunk.name: chunk.read_bytes() for chunk in recorded.closed_chunks()
    }


def test_promtool_takes_the_metrics_and_they_agree_with_status(recorded):
    recorded.tracectl("export", "--follow", "--once")
    text, status = recorded.tracectl("metrics").stdout, recorded.status()
    run(debian.program("prometheus", "usr/bin/promtool"), "check", "metrics", stdin=text.encode())

    values = dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    assert int(values["nettraced_samples_total"]) == status["samples"] > 0
    assert int(values["nettraced_store_bytes"]) == sum(c.stat().st_size for c in recorded.closed_chunks())
    assert values['nettraced_lost_samples_total{reason="ring-full"}'] == "0"
    assert float(values['nettraced_push_lag_seconds{follower="follow"}']) == 0
    assert 0 < float(values["nettraced_cpu_seconds_total"]) <= status["cpuNs"] / 1e9
