"""No binary that passes for Ruby's, no description and no pair of stacks makes the daemon crash or hang."""

from harness import fuzz
from harness.commands import run

# Of 3.4: a jump to the loop, a thread's variable, and the table of symbols.
LIBRARY = b"""
.globl rb_iseq_eval, ruby_version, ruby_patchlevel
rb_iseq_eval: lea context@tlsld(%rip), %rdi; call loop; jmp loop; .size rb_iseq_eval, . - rb_iseq_eval
loop: .cfi_startproc; ret; .cfi_endproc
.section .rodata
ruby_version: .asciz "3.4.0"; .size ruby_version, 6
ruby_patchlevel: .long 0; .size ruby_patchlevel, 4
.asciz "<main>", "BasicObject"
.data; .balign 8; .quad 246, 0, 0
.section .tbss, "awT", @nobits; context: .zero 8
"""
PIECES = (b"block in total", b"Shop::Cart", b"<internal:/a.rb>", b"\1\0\0\0" * 30, b"\1" * 208)


def test_ruby_survives_fuzzing(tmp_path):
    flags = ("-s", "-shared", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro")
    run("gcc", *flags, "-x", "assembler", "-o", tmp_path / "library", "-", stdin=LIBRARY)
    (tmp_path / "block").write_bytes(
        b"\x40\0\0\0\5\0\4" + b"".join(bytes([len(each)]) + each for each in PIECES)
    )
    (tmp_path / "callback").write_bytes(bytes([6, 4, 1, 1, 10, 16, 10, 1, 2]))
    fuzz.run("ruby", tmp_path)
