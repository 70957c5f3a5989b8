"""No unwind table and no code makes the unwinder crash, hang or take memory without bound."""

from harness import fuzz, needs, workloads
from harness.commands import run

# Small seeds, so that most changes hit something that is read.
TIGHT = ("-O2", "-s", "-Wl,-z,noseparate-code,-z,norelro")
BUILDS = {
    "eh_frame": ("gcc", TIGHT),
    "no_rules": ("musl-gcc", (*TIGHT, "-static", "-fno-asynchronous-unwind-tables")),
    "debug_frame": ("gcc", ("-O2", "-g1", "-gz", "-fno-asynchronous-unwind-tables")),
    "aarch64": ("aarch64-linux-gnu-gcc", (*TIGHT, "-mbranch-protection=pac-ret")),
}
# A function whose rules loop, branch and read memory.
EXPRESSIONS = b"""
.globl _start; _start: .cfi_startproc; .cfi_signal_frame; nop
.cfi_remember_state; .cfi_escape 0x0f, 6, 0x77, 8, 0x06, 0x31, 0x22, 0x96; nop
.cfi_escape 0x10, 16, 7, 0x12, 0x28, 1, 0, 0x96, 0x38, 0x1c; nop
.cfi_restore_state; .cfi_escape 0x16, 6, 3, 0x2f, 0xfd, 0xff; nop; .cfi_endproc
"""
# Go's table, with one function that has a frame of 16 bytes in its middle.
GO_TABLE = b"""
.globl _start; _start: .fill 8, 1, 0
.section .gopclntab, "a"; table: .long 0xfffffff1; .byte 0, 0, 1, 8
.quad 1, 0, _start, names - table, 0, 0, values - table, functions - table
names: .asciz "main.main"; values: .byte 0, 2, 2, 32, 4, 31, 2, 0
functions: .long 0, 12, 8, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0
"""


def test_unwinder_survives_fuzzing(tmp_path):
    for name, (compiler, flags) in BUILDS.items():
        program = workloads.compile_to(
            tmp_path, "stack_shapes", needs.program(compiler), flags, sanitize=False
        )
        program.rename(tmp_path / name)
    for name, source in {"expressions": EXPRESSIONS, "go": GO_TABLE}.items():
        run(
            "gcc", *TIGHT, "-nostdlib", "-static", "-x", "assembler", "-o", tmp_path / name, "-", stdin=source
        )
    fuzz.run("unwind", tmp_path)
