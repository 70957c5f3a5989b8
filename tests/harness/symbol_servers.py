"""Servers of symbol files, on loopback."""

import ctypes
import fcntl
import socket
import struct
import subprocess
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path

from harness import needs
from harness.commands import TIMEOUT_S, wait_until
from harness.web_server import WebServer, send

Answer = Callable[[BaseHTTPRequestHandler], None]
_CLONE_NEWNET = 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1


class SymbolServer(WebServer):
    """Inside a `with` block, serves `files` by key unless `answer` is set, and lists what was `asked`."""

    def __init__(self) -> None:
        super().__init__("GET")
        self.files: dict[str, bytes] = {}
        self.asked: list[str] = []
        self.answer: Answer = self.serve
        self.url = f"http://127.0.0.1:{self.port}/symbols"

    def handle(self, request: BaseHTTPRequestHandler) -> None:
        self.asked.append(request.path)
        self.answer(request)

    def serve(self, request: BaseHTTPRequestHandler) -> None:
        body = self.files.get(request.path.removeprefix("/symbols/"))
        send(request, body or b"", 404 if body is None else 200)


@contextmanager
def refusing_url() -> Iterator[str]:
    """Its port is held, so nothing else can listen there."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def _loopback_only() -> Iterator[None]:
    """Gives this thread, and the programs that it starts, a network of their own."""
    needs.root("a network namespace")
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as home:
        assert libc.unshare(_CLONE_NEWNET) == 0
        try:
            with socket.socket() as control:
                fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
            yield
        finally:
            assert libc.setns(home.fileno(), _CLONE_NEWNET) == 0


@contextmanager
def debuginfod(folder: Path, build_id: str) -> Iterator[str]:
    """Gives its URL once it has found that build in the folder. It would listen on every interface."""
    port = "8002"
    url = f"http://127.0.0.1:{port}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    command = [needs.program("debuginfod"), "-d", ":memory:", "-p", port, "-F", str(folder)]
    alone = {"DEBUGINFOD_URLS": ""}

    with _loopback_only(), subprocess.Popen(command, stderr=subprocess.DEVNULL, env=alone) as process:

        def has_build() -> bool:
            assert process.poll() is None, "debuginfod ended as it started"
            try:
                direct.open(f"{url}/buildid/{build_id}/debuginfo", timeout=TIMEOUT_S).close()
            except OSError:
                return False
            return True

        try:
            wait_until(has_build, "debuginfod's scan", 30)
            yield url
        finally:
            process.kill()
