"""Looks like a .NET runtime, and speaks the protocol of workload.h.

Its argument is the newest command for starting a session that it knows, or "damaged" or "dropping". It lists
the commands that it gets in $TMPDIR/commands.
"""

import ctypes
import mmap
import os
import platform
import socket
import struct
import sys
import threading
import time
from pathlib import Path

from harness.jit_files import RUNTIME, event_stream, ipc_reply, method_event, module_event

UNKNOWN_COMMAND = struct.pack("<I", 0x80131385)
SET_THREAD_NAME = 15
# The loops of jit.h.
LOOPS = {"x86_64": "48ffcf75fbc3", "aarch64": "000400f1e1ffff54c0035fd6"}


def serve(listener: socket.socket, log: Path, address: int, behaviour: str) -> None:
    events = [(144, method_event(address, 16, "Shop.Cart", "Größe😀")), (154, module_event("/app/Shop.dll"))]
    rundown = event_stream(f"{RUNTIME}Rundown", events)
    damaged = behaviour == "damaged"
    sessions: list[socket.socket] = []

    while True:
        connection = listener.accept()[0]
        request = connection.recv(4096)
        group, command = request[16:18]
        with log.open("a") as file:
            print(f"{group}.{command}", file=file)

        if group != 2 or command > (int(behaviour) if behaviour.isdigit() else 6):
            connection.sendall(ipc_reply(UNKNOWN_COMMAND, failed=True))
        elif command != 1:
            sessions.append(connection)
            connection.sendall(ipc_reply(struct.pack("<Q", len(sessions))) + b"\xff" * 64 * damaged)
            if behaviour == "dropping":
                connection.sendall(event_stream(RUNTIME, 2 * [(1, bytes(26))], numbers=(4, 9))[:-1])
        elif request[20] == 2 and not damaged:
            for start in range(0, len(rundown), 7):
                sessions[1].sendall(rundown[start : start + 7])


def main() -> None:
    anywhere = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
    code = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE, anywhere)
    code.write(bytes.fromhex(LOOPS[platform.machine()]))
    address = ctypes.addressof(ctypes.c_char.from_buffer(code))
    ctypes.CDLL(None).prctl(SET_THREAD_NAME, b".NET Mock")

    folder, start_ticks = (
        Path(os.environ["TMPDIR"]),
        Path("/proc/self/stat").read_text().rsplit(")")[1].split()[19],
    )
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(f"{folder}/dotnet-diagnostic-{os.getpid()}-{start_ticks}-socket")
    listener.listen()
    threading.Thread(
        target=serve, args=(listener, folder / "commands", address, sys.argv[1]), daemon=True
    ).start()

    print("ready", flush=True)
    for line in sys.stdin:
        end_s = time.thread_time() + int(line) / 1000
        while time.thread_time() < end_s:
            ctypes.CFUNCTYPE(None, ctypes.c_uint64)(address)(1_000_000)
        print("ready", flush=True)


main()
