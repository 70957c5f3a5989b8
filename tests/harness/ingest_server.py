"""A server on loopback that takes profiles as Pyroscope's documents say that its /ingest does."""

import json
import ssl
from collections import deque
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from harness.web_server import WebServer, send

# In the script, beside statuses: it keeps the client waiting, having taken the profile or not.
HANG, TAKE_AND_HANG = -1, -2


@dataclass(frozen=True)
class Upload:
    query: dict[str, str]
    headers: Message
    body: bytes


class IngestServer(WebServer):
    """Inside a `with` block. It answers as `script` says, and then with 200. `taken` is what it stored."""

    def __init__(self, port: int = 0, key_and_certificate: Path | None = None) -> None:
        super().__init__("POST", port)
        self.script: deque[int | str] = deque()
        self.taken: list[Upload] = []
        if key_and_certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(key_and_certificate)
            self.http.socket = context.wrap_socket(self.http.socket, server_side=True)
        self.url = f"{'https' if key_and_certificate else 'http'}://127.0.0.1:{self.port}"

    def handle(self, request: BaseHTTPRequestHandler) -> None:
        url = urlsplit(request.path)
        body = request.rfile.read(int(request.headers["Content-Length"]))
        upload = Upload(dict(parse_qsl(url.query)), request.headers, body)
        is_valid = url.path == "/ingest" and {"name", "from", "until"} <= set(upload.query)
        step = self.script.popleft() if self.script else 200 if is_valid else 400

        if isinstance(step, str):  # the cause of a 422, which is how any failure to store is told
            message = {"code": "unknown", "message": f"pushing IngestInput-pprof failed {step}"}
            send(request, json.dumps(message).encode(), 422)
            return
        if step in (200, TAKE_AND_HANG):
            self.taken.append(upload)
        if step < 0:
            self.closing.wait()
        else:
            send(request, b"as the script says", step, Retry_After=int(step == 429))
