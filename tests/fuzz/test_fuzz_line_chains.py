"""What the daemon takes from nettraced-lines."""

import struct

from harness import fuzz


def test_chain_parser_survives_fuzzing(tmp_path):
    (tmp_path / "chain").write_bytes(
        struct.pack("<I", 3) + b"add\0math.h\0" + struct.pack("<I", 9) + b"\0a.c\0"
    )
    fuzz.run("line_chain", tmp_path)
