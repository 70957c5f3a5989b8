/* A 32-bit x86 program with no C library, so that it builds without one. It works for a moment and exits. */

#ifdef __i386__
__attribute__((noipa)) static void leaf(void) {
        for (int i = 0; i < 200000000; i++)
                __asm__ volatile("");
}

__attribute__((noipa, used)) static void middle(void) {
        leaf();
}

__asm__(".text; .globl _start; .type _start, @function\n"
        "_start: .cfi_startproc; .cfi_undefined eip\n"
        "  xor %ebp, %ebp; call middle\n"
        "  mov $1, %eax; xor %ebx, %ebx; int $0x80\n"
        "  .cfi_endproc; .size _start, . - _start\n");
#endif
