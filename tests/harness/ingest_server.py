"""A server on loopback that takes and refuses profiles as the source of Pyroscope's /ingest does."""

import gzip
import json
import ssl
from collections import defaultdict, deque
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from harness.web_server import WebServer, send

# In the script, beside statuses: it keeps the client waiting, having taken the profile or not.
HANG, TAKE_AND_HANG = -1, -2
# Of profile.proto.
_SAMPLE, _STRING, _TIME, _SAMPLE_LABEL, _LABEL_TEXT = 2, 6, 9, 3, 2


@dataclass(frozen=True)
class Upload:
    query: dict[str, str]
    headers: Message
    body: bytes


@dataclass(frozen=True)
class Limits:
    """Pyroscope's defaults. Sizes are before compression."""

    burst_bytes: int = 2 << 20
    profile_bytes: int = 4 << 20
    stacks: int = 16_000
    label_bytes: int = 2048


def _take_number(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def _fields(message: bytes) -> dict[int, list[Any]]:
    fields: dict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(message):
        key, at = _take_number(message, at)
        value, at = _take_number(message, at)
        is_sized = key & 7 == 2
        fields[key >> 3].append(message[at : at + value] if is_sized else value)
        at += value * is_sized
    return fields


class IngestServer(WebServer):
    """Inside a `with` block. It answers as `script` says, and then by its limits. `taken` is what it took."""

    def __init__(
        self, port: int = 0, key_and_certificate: Path | None = None, limits: Limits | None = None
    ) -> None:
        super().__init__("POST", port)
        self.limits = limits or Limits()
        self.script: deque[int | str] = deque()
        self.taken: list[Upload] = []
        if key_and_certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(key_and_certificate)
            self.http.socket = context.wrap_socket(self.http.socket, server_side=True)
        self.url = f"{'https' if key_and_certificate else 'http'}://127.0.0.1:{self.port}"

    def kept(self) -> list[Upload]:
        """One for each millisecond. Pyroscope goes by a series' labels too, so it keeps at least these."""
        return list({_fields(gzip.decompress(up.body))[_TIME][0] // 10**6: up for up in self.taken}.values())

    def handle(self, request: BaseHTTPRequestHandler) -> None:
        url = urlsplit(request.path)
        body = request.rfile.read(int(request.headers["Content-Length"]))
        upload = Upload(dict(parse_qsl(url.query)), request.headers, body)
        is_valid = url.path == "/ingest" and {"name", "from", "until"} <= set(upload.query)
        step = self.script.popleft() if self.script else 200 if is_valid else 400

        if isinstance(step, str):  # the cause of a 422, which is how a failure to store is told
            refusal: tuple[int, str] | None = (422, f"pushing IngestInput-pprof failed {step}")
        else:
            refusal = self._refusal(gzip.decompress(body)) if step == 200 else None
        if refusal:
            send(request, json.dumps({"code": "unknown", "message": refusal[1]}).encode(), refusal[0])
            return
        assert isinstance(step, int)
        if step in (200, TAKE_AND_HANG):
            self.taken.append(upload)
        if step < 0:
            self.closing.wait()
        else:
            send(request, b"as the script says", step, Retry_After=int(step == 429))

    def _refusal(self, plain: bytes) -> tuple[int, str] | None:
        """In the server's order, with the words of it that a client can go by."""
        failed = "pushing IngestInput-pprof failed"
        if len(plain) > self.limits.profile_bytes:
            return 422, "parsing IngestInput-pprof failed invalid_argument: decompressed size exceeds maximum"
        if len(plain) > self.limits.burst_bytes:
            return 429, f"{failed} resource_exhausted: push rate limit exceeded while adding {len(plain)} B"

        profile = _fields(plain)
        if len(profile[_SAMPLE]) > self.limits.stacks:
            return 422, f"{failed} invalid_argument: (max_profile_stacktrace_samples)"
        labels = {label for sample in profile[_SAMPLE] for label in _fields(sample)[_SAMPLE_LABEL]}
        values = [profile[_STRING][_fields(label)[_LABEL_TEXT][0]] for label in labels]
        if any(len(value) > self.limits.label_bytes for value in values):
            return 422, f"{failed} invalid_argument: label value too long"
        return None
