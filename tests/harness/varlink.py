"""A Varlink client that shares no code with the product's."""

import json
import socket
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import sanitizers
from harness.commands import TIMEOUT_S


def connect(path: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(TIMEOUT_S)
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    return connection


def encode(method: str, parameters: Mapping[str, Any] | None = None) -> bytes:
    return json.dumps({"method": method, "parameters": parameters or {}}).encode() + b"\0"


def receive(connection: socket.socket) -> Any:
    message = bytearray()
    while (byte := connection.recv(1)) != b"\0":
        if not byte:
            raise ConnectionResetError("the daemon hung up before it answered")
        message += byte
    sanitizers.assert_no_report(message.decode())
    return json.loads(message)


def call(
    path: Path, method: str, parameters: Mapping[str, Any] | None = None, fds: Sequence[int] = ()
) -> Any:
    """Returns the whole reply, an error included."""
    with connect(path) as connection:
        socket.send_fds(connection, [encode(method, parameters)], fds)
        return receive(connection)
