"""Writes what runtimes write: jitdumps, and the .NET runtime's streams and replies."""

import struct

JITDUMP_HEADER = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0)
RUNTIME = "Microsoft-Windows-DotNETRuntime"


def jitdump_record(kind: int, time_ns: int, body: bytes) -> bytes:
    return struct.pack("<IIQ", kind, 16 + len(body), time_ns) + body


def jitdump_load(time_ns: int, address: int, size: int, name: str) -> bytes:
    fields = struct.pack("<II4Q", 1, 1, address, address, size, 0)
    return jitdump_record(0, time_ns, fields + name.encode() + bytes(1 + size))


def wide(*texts: str) -> bytes:
    return "".join(f"{text}\0" for text in texts).encode("utf-16le")


def ipc_reply(result: bytes, failed: bool = False) -> bytes:
    return b"DOTNET_IPC_V1\0" + struct.pack("<HBBH", 20 + len(result), 0xFF, 0xFF * failed, 0) + result


def method_event(address: int, size: int, type_name: str, method: str) -> bytes:
    """Of module 1, and compiled by the JIT."""
    return struct.pack("<3Q3I", 1, 1, address, size, 0, 8) + wide(type_name, method, "void  (int32)")


def module_event(path: str) -> bytes:
    return struct.pack("<2Q2I", 1, 1, 0, 0) + wide(path, "")


def opening(name: bytes, version: int) -> bytes:
    """Of an object in NetTrace version 4."""
    return b"\5\5\1" + struct.pack("<3I", version, version, len(name)) + name + b"\6"


def event_stream(provider: str, events: list[tuple[int, bytes]], numbers: tuple[int, ...] = ()) -> bytes:
    """NetTrace version 4 with uncompressed rows, from event ids, payloads and sequence numbers."""
    numbered = zip(numbers or range(1, len(events) + 1), events, strict=True)

    def row(metadata_id: int, sequence: int, payload: bytes) -> bytes:
        header = struct.pack("<IIQQIIQ32xI", metadata_id, sequence, 1, 1, 0, 0, 1, len(payload))
        return struct.pack("<I", len(header + payload)) + header + payload

    def describe(event_id: int) -> bytes:
        number = struct.pack("<I", event_id)
        return number + wide(provider) + number + wide("") + bytes(20)

    stream = b"Nettrace\x14\0\0\0!FastSerialization.1" + opening(b"Trace", 4)
    stream += struct.pack("<8H2Q4I", 2026, 1, 4, 1, 0, 0, 0, 0, 0, 10**9, 8, 1, 1, 0) + b"\6"
    blocks = {
        b"MetadataBlock": [row(0, 0, describe(event_id)) for event_id in dict(events)],
        b"EventBlock": [row(event_id, index, payload) for index, (event_id, payload) in numbered],
    }
    for name, rows in blocks.items():
        content = struct.pack("<HH16x", 20, 0) + b"".join(rows)
        stream += opening(name, 2) + struct.pack("<I", len(content))
        stream += bytes(-len(stream) % 4) + content + b"\6"
    return stream + b"\1"
