"""NetTrace v6 field lists and payloads, made from the format's rules alone, and their values."""

import struct
import uuid
from typing import Any, NamedTuple

from convert.traces import PID, Trace, _block, _sized, _string, uleb

OBJECT, BOOL32, UTF16, I8, U8, I16, U16, I32, U32, I64, U64, FLOAT, DOUBLE, DECIMAL = (
    bytes([code]) for code in (1, *range(3, 16))
)
TIME, GUID, STRING, ARRAY, VARINT, VARUINT, FIXED, UTF8, REL_LOC, DATA_LOC, BOOL8 = (
    bytes([code]) for code in range(16, 27)
)
PROVIDER = "Shop"
_GUID = "00112233-4455-6677-8899-aabbccddeeff"
# 2026-01-01 00:00:00.1234567, in units of 100 ns since 1601.
_FILETIME = (1767225600 + 11644473600) * 10**7 + 1234567
_TEXT = "né😀"


def fields(*members: tuple[str, bytes]) -> bytes:
    return struct.pack("<H", len(members)) + b"".join(_sized(_string(name) + kind) for name, kind in members)


def fixed(element: bytes, count: int) -> bytes:
    return FIXED + element + struct.pack("<H", count)


def utf16(text: str) -> bytes:
    return text.encode("utf-16-le", errors="surrogatepass")


def wstr(text: str) -> bytes:
    return utf16(text + "\0")


def counted(count: int, elements: bytes) -> bytes:
    return struct.pack("<H", count) + elements


def located(offset: int, size: int) -> bytes:
    return struct.pack("<HH", offset, size)


class Case(NamedTuple):
    kind: bytes
    data: bytes
    value: Any


_POINT = OBJECT + fields(("x", I16), ("tag", STRING))
_CASES = {
    "bool32": Case(BOOL32, struct.pack("<I", 1), True),
    "bool8": Case(BOOL8, b"\0", False),
    "i8": Case(I8, b"\x80", -128),
    "u8": Case(U8, b"\xff", 255),
    "i16": Case(I16, struct.pack("<h", -32768), -32768),
    "u16": Case(U16, b"\xff\xff", 65535),
    "i32": Case(I32, struct.pack("<i", -(2**31)), -(2**31)),
    "u32": Case(U32, b"\xff" * 4, 2**32 - 1),
    "i64": Case(I64, struct.pack("<q", -(2**63)), -(2**63)),
    "u64": Case(U64, b"\xff" * 8, 2**64 - 1),
    "varint": Case(VARINT, uleb(2 * 300 - 1), -300),
    "varuint": Case(VARUINT, uleb(2**53 + 1), 2**53 + 1),
    "float": Case(FLOAT, struct.pack("<f", 0.1), 0.1),
    "double": Case(DOUBLE, struct.pack("<d", 0.1 + 0.2), 0.1 + 0.2),
    "nan": Case(DOUBLE, struct.pack("<d", float("nan")), "NaN"),
    "infinity": Case(FLOAT, struct.pack("<f", float("-inf")), "-Infinity"),
    "decimal": Case(DECIMAL, struct.pack("<IIQ", 1 << 31 | 4 << 16, 0, 125), -0.0125),
    "time": Case(TIME, struct.pack("<Q", _FILETIME), "2026-01-01T00:00:00.1234567Z"),
    "guid": Case(GUID, uuid.UUID(_GUID).bytes_le, _GUID),
    "string": Case(STRING, wstr(_TEXT), _TEXT),
    "unit16": Case(UTF16, utf16("é"), "é"),
    "unit8": Case(UTF8, b"x", "x"),
    "object": Case(
        OBJECT + fields(("inner", _POINT), ("last", U8)),
        b"\7\0" + wstr("a") + b"\2",
        {"inner": {"x": 7, "tag": "a"}, "last": 2},
    ),
    "array": Case(ARRAY + I32, counted(2, struct.pack("<2i", -1, 2)), [-1, 2]),
    "empty": Case(ARRAY + U64, counted(0, b""), []),
    "strings": Case(ARRAY + STRING, counted(2, wstr("a") + wstr("")), ["a", ""]),
    "objects": Case(ARRAY + _POINT, counted(1, b"\1\0" + wstr("b")), [{"x": 1, "tag": "b"}]),
    "array8": Case(ARRAY + UTF8, counted(7, _TEXT.encode()), _TEXT),
    "array16": Case(ARRAY + UTF16, counted(4, utf16(_TEXT)), _TEXT),
    "fixed": Case(fixed(U16, 2), struct.pack("<2H", 3, 4), [3, 4]),
    "fixed8": Case(fixed(UTF8, 5), b"ab\0cd", "ab"),
    "fixed16": Case(fixed(UTF16, 4), utf16("é\0zz"), "é"),
}
_LOCATED = {
    f"{name}{suffix}": Case(kind + element, data, value)
    for name, kind in (("rel", REL_LOC), ("data", DATA_LOC))
    for suffix, element, data, value in (
        ("", U32, struct.pack("<2I", 5, 6), [5, 6]),
        ("8", UTF8, _TEXT.encode(), _TEXT),
        ("16", UTF16, utf16(_TEXT), _TEXT),
    )
}


def every_type() -> tuple[bytes, bytes, dict[str, Any]]:
    """One event's field list, payload and values. What the RelLocs and DataLocs name lies at its end."""
    head, tail = b"".join(case.data for case in _CASES.values()), b""
    tail_start = len(head) + 4 * len(_LOCATED)
    for case in _LOCATED.values():
        origin = len(head) + 4 if case.kind.startswith(REL_LOC) else 0
        head += located(tail_start + len(tail) - origin, len(case.data))
        tail += case.data
    cases = _CASES | _LOCATED
    declared = fields(*((name, case.kind) for name, case in cases.items()))
    return declared, head + tail, {name: case.value for name, case in cases.items()}


class EventTrace(Trace):
    def declared(
        self,
        name: str,
        field_list: bytes,
        *payloads: bytes,
        provider: str = PROVIDER,
        event_id: int = 1,
        opcode: int = 0,
        pid: int = PID,
    ) -> "EventTrace":
        kind, _ = self._id("kind", provider, event_id)
        row = uleb(kind) + _string(provider) + uleb(event_id) + _string(name) + field_list
        self.data += _block(3, bytes(2) + _sized(row + _sized(bytes([1, opcode]) if opcode else b"")))
        for payload in payloads:
            self.event(provider, event_id, name, payload, pid)
        return self
