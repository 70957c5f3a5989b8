"""Copies the closed chunks that a folder lacks into it. Run it again for those that have closed since.

Usage: agent.py SOCKET FOLDER
"""

import json
import os
import socket
import sys
from pathlib import Path

folder = Path(sys.argv[2])
cursor = max((path.name for path in folder.glob("*.nettrace.zst*")), default=None)

with socket.socket(socket.AF_UNIX) as daemon:
    daemon.connect(sys.argv[1])
    while True:
        call = {
            "method": "io.nettraced.Recorder.NextChunk",
            "parameters": {"cursor": cursor, "follower": "agent"},
        }
        daemon.sendall(json.dumps(call).encode() + b"\0")
        message, fds, _, _ = socket.recv_fds(daemon, 65536, 1)
        reply = json.loads(message.rstrip(b"\0"))
        if "error" in reply:
            sys.exit(reply["parameters"]["message"])

        chunk = reply["parameters"]["chunk"]
        if chunk is None:
            break
        with os.fdopen(fds[chunk["fd"]], "rb") as file:
            (folder / ".part").write_bytes(file.read(chunk["bytes"]))
        cursor = (folder / ".part").rename(folder / chunk["name"]).name
