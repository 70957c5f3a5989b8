"""No format or payload of a user event makes the daemon crash, hang or describe an event wrongly."""

import struct

from harness import emitter, fuzz


def format_file(fields: list[tuple[str, int]]) -> bytes:
    def lines(fields: list[tuple[str, int]], offset: int) -> str:
        text = ""
        for declaration, size in fields:
            text += f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:0;\n"
            offset += size
        return text

    common = lines([("unsigned short common_type", 2), ("int common_pid", 6)], 0)
    return f'name: e\nID: 9\nformat:\n{common}\n{lines(fields, 8)}\nprint fmt: ""\n\0'.encode()


def test_user_event_decoders_survive_fuzzing(tmp_path):
    header = [(field, 2 if "u16" in field else 1) for field in emitter.EVENT_HEADER.split("; ")]
    plain = [
        ("__rel_loc char a[]", 4),
        ("__data_loc u16 b[]", 4),
        ("char c[4]", 4),
        ("struct d e", 3),
        ("s8 f", 1),
    ]
    (tmp_path / "header").write_bytes(format_file(header) + emitter.every_header_field()[0])
    (tmp_path / "plain").write_bytes(format_file(plain) + struct.pack("<4H", 4, 4, 16, 4) + b"abc\0defg")
    fuzz.run("user_event", tmp_path)
