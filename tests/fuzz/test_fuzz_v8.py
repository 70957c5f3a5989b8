"""No binary that passes for V8's, and no name or table of a function, makes the daemon crash or hang."""

import struct

from harness import fuzz
from harness.commands import run

# The start of JSEntry, in a gap between two functions.
LIBRARY = b"""
.globl v8dbg_HeapObjectTag, _ZN2v88internal7Version6major_E, _ZN2v88internal7Version6minor_E
.cfi_startproc; ret; .cfi_endproc
push %r12; push %r13; push %r14; push %r15; push %rbx; .byte 0x4c, 0x8b, 0xef; push 0x100(%r13)
.byte 0x48, 0x8b, 0xc5; mov %rax, 0x120(%r13); .fill 200, 1, 0x90
.section .far, "ax"; .cfi_startproc; ret; .cfi_endproc
.data; v8dbg_HeapObjectTag: .long 1
_ZN2v88internal7Version6major_E: .long 11
_ZN2v88internal7Version6minor_E: .long 3
"""
# Its one position lies in the first inlined function.
TABLES = (b"\2\x80\x80\x80\x80\x10", struct.pack("<Qq", 20, 0), b"")
# A loop with a check, and a slow path with a call. Then an exit for each, and the call's safepoint.
CODE = bytes.fromhex("0f8017000000 0f8506000000 ebf2 488be55d e800000000 e9f0ffffff cc 41ff55d8 41ff55e0")
SAFEPOINTS = struct.pack("<4I4B", 1, 0b1_001_000_1, 0, 0, 23, 2, 34, 0)
RELOCATIONS = struct.pack("<" + "BBi" * 4, 63, 29, 7, 67, 0, 0, 63, 4, 9, 67, 0, -1)[::-1]
FUNCTIONS = {
    "inferred": (b"\1\0", b"module", b"exports", b".run", b"file:///a%20b.mjs?v=1", *TABLES),
    "wide": (b"\2\4", b"", b"", "a\U0001f600".encode("utf-16-le"), b"data:,1", *TABLES),
    "maglev": (b"\1\0", b"", b"", b"a", b"a.js", RELOCATIONS, TABLES[1], CODE + SAFEPOINTS),
}


def test_v8_survives_fuzzing(tmp_path):
    flags = ("-s", "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro,--section-start=.far=0x100000")
    run("gcc", *flags, "-x", "assembler", "-o", tmp_path / "library", "-", stdin=LIBRARY)
    for name, (numbers, *pieces) in FUNCTIONS.items():
        sized = b"".join(bytes([len(piece)]) + piece for piece in pieces)
        (tmp_path / name).write_bytes(numbers + sized + bytes([0x10, len(CODE)]))
    fuzz.run("v8", tmp_path)
