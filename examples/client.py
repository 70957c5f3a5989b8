#!/usr/bin/python3
"""Records a process through nettraced's socket. Usage: client.py SOCKET PID OUTPUT.speedscope.json"""

import json
import socket
import sys
from typing import Any


def call(method: str, *fds: int, **parameters: Any) -> Any:
    message = json.dumps({"method": f"io.nettraced.Recorder.{method}", "parameters": parameters})
    socket.send_fds(daemon, [message.encode() + b"\0"], fds)
    received = b""
    while not received.endswith(b"\0"):
        received += daemon.recv(65536) or sys.exit("the daemon hung up")
    reply = json.loads(received[:-1])
    if "error" in reply:
        sys.exit(f"{reply['error']}: {reply['parameters']['message']}")
    return reply["parameters"]


path, pid, output_path = sys.argv[1:]
daemon = socket.socket(socket.AF_UNIX)
daemon.connect(path)

call("Start", pids=[int(pid)], frequency=999)
print("Recording with", call("Status")["backend"])
input("Press Enter to export the last minute.\n")
with open(output_path, "wb") as output:
    print("Exported", call("Export", output.fileno(), output=0, last="1min")["samples"], "samples")
