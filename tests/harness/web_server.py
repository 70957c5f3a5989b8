"""What the tests' HTTP servers share."""

import threading
from abc import ABC, abstractmethod
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self


def send(request: BaseHTTPRequestHandler, body: bytes, status: int = 200, **headers: object) -> None:
    request.send_response(status)
    headers.setdefault("Content_Length", len(body))
    for name, value in headers.items():
        request.send_header(name.replace("_", "-"), str(value))
    request.end_headers()
    request.wfile.write(body)


class WebServer(ABC):
    """Takes one HTTP method on loopback, inside a `with` block. An answer that hangs waits for `closing`."""

    def __init__(self, method: str, port: int = 0) -> None:
        def answer(request: BaseHTTPRequestHandler) -> None:
            self.handle(request)

        members = {f"do_{method}": answer, "log_message": lambda *_: None}
        self.closing = threading.Event()
        self.http = ThreadingHTTPServer(
            ("127.0.0.1", port), type("Handler", (BaseHTTPRequestHandler,), members)
        )
        self.port = self.http.server_port

    def __enter__(self) -> Self:
        threading.Thread(target=self.http.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.http.shutdown()
        self.http.server_close()

    @abstractmethod
    def handle(self, request: BaseHTTPRequestHandler) -> None: ...
