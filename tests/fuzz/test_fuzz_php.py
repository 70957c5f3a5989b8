"""No binary that passes for PHP's, and no name of a function, makes the daemon crash or hang."""

from harness import fuzz
from harness.commands import run

# A loop with a cold part, the start of a fiber, and a pointer to the globals.
LIBRARY = b"""
.globl execute_ex, make_fcontext, executor_globals, zend_execute_ex, zend_flf_functions
execute_ex: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; .cfi_offset 3, -16
mov executor_globals@GOTPCREL(%rip), %rax; jne cold; jmp *(%r15); .fill 8192, 1, 0x90
.cfi_endproc; .size execute_ex, . - execute_ex
cold: .cfi_startproc; ud2; .cfi_endproc
make_fcontext: ret; jmp *%rbx; hlt; .size make_fcontext, . - make_fcontext
.section .rodata; .asciz "API20240924,NTS"
.bss; executor_globals: zend_execute_ex: zend_flf_functions: .quad 0
"""
NAMES = {
    "closure": (b"{closure:/a.php:3}", b"class@anonymous\0/a.php:2$0", b"/a.php"),
    "eval": (b"", b"", b"/a.php(12) : eval()'d code"),
}


def test_php_survives_fuzzing(tmp_path):
    flags = ("-s", "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro")
    run("gcc", *flags, "-x", "assembler", "-o", tmp_path / "library", "-", stdin=LIBRARY)
    for name, pieces in NAMES.items():
        (tmp_path / name).write_bytes(b"\2" + b"".join(bytes([len(piece)]) + piece for piece in pieces))
    fuzz.run("php", tmp_path)
