"""A running `tracectl view`, asked over HTTP as its page would."""

import http.client
import json
import os
import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from harness import sanitizers
from harness.commands import TIMEOUT_S, Argument, Result, run
from harness.paths import BUILD


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


class ViewServer:
    """Runs inside a `with` block, and must end cleanly unless the test has ended it."""

    def __init__(self, *arguments: Argument, program: Path = BUILD / "tracectl", **environment: str) -> None:
        self.process = subprocess.Popen(
            [program, "view", *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | environment,
            text=True,
        )
        assert self.process.stdout is not None
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.communicate()[1]
        address = urlsplit(self.url)
        self.host, self.folder = address.netloc, address.path
        self.messages = ""

    def __enter__(self) -> "ViewServer":
        return self

    def __exit__(self, *_: object) -> None:
        was_ended = self.process.returncode is not None
        self.process.terminate()
        try:
            self.messages = self.process.communicate(timeout=TIMEOUT_S)[1]
        finally:
            self.process.kill()
        sanitizers.assert_no_report(self.messages)
        assert was_ended or self.process.returncode == 0, self.messages

    def send(
        self, path: str, method: str = "GET", headers: Mapping[str, str] | None = None
    ) -> http.client.HTTPConnection:
        """Does not wait for the reply. A path with no slash at its start is under the token."""
        connection = http.client.HTTPConnection(self.host, timeout=TIMEOUT_S)
        connection.request(
            method, path if path.startswith("/") else self.folder + path, headers=headers or {}
        )
        return connection

    def request(self, path: str, method: str = "GET", **headers: str) -> Reply:
        return receive(self.send(path, method, headers))

    def ask(self, route: str, **arguments: object) -> Any:
        """The reply's JSON. A list is repeated, and `_` in a name stands for `-`."""
        query = urlencode({name.replace("_", "-"): value for name, value in arguments.items()}, doseq=True)
        return self.request(f"{route}?{query}").json()


def receive(connection: http.client.HTTPConnection) -> Reply:
    try:
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read())
    finally:
        connection.close()


def paste(command: str, expect: int = 0) -> Result:
    """Runs a command that the server has shown, in a shell and in another folder."""
    path = f"PATH={shlex.quote(str(BUILD))}:$PATH"
    return run("bash", "-c", f"{path}; {command}", cwd=Path("/"), expect=expect)
