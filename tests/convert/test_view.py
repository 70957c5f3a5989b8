"""view serves a page to its own user alone, on which a drag opens that window in speedscope."""

import http.client
import json
import os
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from convert import incidents
from harness import sanitizers, speedscope
from harness.commands import TIMEOUT_S
from harness.paths import BUILD


@contextmanager
def viewing(store, **environment):
    command = [BUILD / "tracectl", "view", store]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": os.environ | environment}
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
            messages = process.communicate(timeout=TIMEOUT_S)[1]
    sanitizers.assert_no_report(messages)
    assert process.returncode == 0
    assert "ssh -N -L " in messages


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return incidents.save_store(tmp_path_factory.mktemp("incident") / "store")


@pytest.fixture(scope="module")
def url(store):
    with viewing(store, NETTRACED_SPEEDSCOPE=str(speedscope.release_folder())) as address:
        yield address


def get(url, path=None, **headers):
    address = urlsplit(url)
    connection = http.client.HTTPConnection(address.netloc, timeout=TIMEOUT_S)
    connection.request("GET", path or f"{address.path}?{address.query}", headers=headers)
    response = connection.getresponse()
    body = response.read()
    connection.close()
    return response.status, body


def test_it_listens_on_loopback_under_a_token_of_its_own(url, store):
    assert urlsplit(url).hostname == "127.0.0.1"
    with viewing(store, NETTRACED_SPEEDSCOPE="absent") as other:
        assert len(urlsplit(other).path.strip("/")) == 32
        assert get(url, urlsplit(other).path)[0] == 403
        assert json.loads(get(f"{other}about")[1])["result"]["hasSpeedscope"] is False


@pytest.mark.parametrize("path", ["/", "/timeline", "/view.js"])
def test_nothing_is_served_without_the_token(url, path):
    assert get(url, path)[0] == 403


@pytest.mark.parametrize(
    ("host", "status"), [("localhost:9999", 200), ("shop.example", 403), ("localhost.shop.example", 403)]
)
def test_host_header_must_name_loopback(url, host, status):
    assert get(f"{url}timeline", Host=host)[0] == status


@pytest.mark.parametrize(
    "path", ["../../../tracectl", "speedscope/..%2f..%2fpackage.json", "..", "speedscope/"]
)
def test_only_the_pages_own_files_are_served(url, path):
    assert get(url + path)[0] == 404


@pytest.mark.parametrize(
    ("query", "status", "words"), [("since=teatime", 400, "not a time"), ("until=@5", 404, "holds")]
)
def test_bad_window_gets_the_message_that_tracectl_would_give(url, query, status, words):
    got, body = get(f"{url}download?{query}")
    assert (got, words in json.loads(body)["error"]["message"]) == (status, True)
