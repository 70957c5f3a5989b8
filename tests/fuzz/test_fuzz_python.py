"""No binary that passes for CPython's, and no description of a function, makes the daemon crash or hang."""

from harness import fuzz
from harness.commands import run

# Of 3.13: a loop that jumps into its cold part, and the start of the table of offsets.
LIBRARY = b"""
.globl PyEval_EvalFrameEx, Py_Version, _PyRuntime, PyCode_Type
.type PyEval_EvalFrameEx, @function
cold: .cfi_startproc; .fill 200, 1, 0x90; .cfi_endproc
PyEval_EvalFrameEx: .cfi_startproc; .rept 20; jz cold + 9; .endr; .cfi_endproc
.size PyEval_EvalFrameEx, . - PyEval_EvalFrameEx
.data
Py_Version: .quad 0x030d00f0
PyCode_Type: .quad 0, 0, 0, 0, 200
_PyRuntime: .ascii "xdebugpy"; .quad 0x030d00f0, 0; .fill 80, 8, 8
"""
PIECES = (
    "合計".encode("utf-16-le"),
    "🛒\udcff".encode("utf-32-le", "surrogatepass"),
    b"\xf0\x42\x01\xd8\x04\x0c",
)


def test_python_survives_fuzzing(tmp_path):
    flags = ("-s", "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro,--eh-frame-hdr")
    run("gcc", *flags, "-x", "assembler", "-o", tmp_path / "library", "-", stdin=LIBRARY)
    for minor in (9, 10, 11):
        numbers = bytes([1, 0, 0, 0, 2, 4, len(PIECES[-1]), 7, minor])
        (tmp_path / str(minor)).write_bytes(numbers + b"".join(bytes([len(each)]) + each for each in PIECES))
    fuzz.run("python", tmp_path)
