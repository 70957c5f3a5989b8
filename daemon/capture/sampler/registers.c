#include "daemon/capture/sampler/registers.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "bpf/sampler.h"

#if defined(__x86_64__)

#define NATIVE_ARCHITECTURE ARCHITECTURE_X86_64
#define NATIVE_STACK_POINTER X86_64_RSP
#define NATIVE_PC X86_64_RIP
/* ax, bx, cx, dx, si, di, bp, sp, ip, then r8 to r15. */
#define PERF_MASK UINT64_C(0xff01ff)
#define PT_REGS_SYSTEM_CALL 15

static size_t dwarf_number_of_perf(size_t index) {
        static const uint8_t numbers[] = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15 };
        return numbers[index];
}

void registers_from_pt_regs(const unsigned long long *pt_regs, UserContext *context) {
        static const uint8_t positions[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 };

        for (size_t number = 0; number < ELEMENTSOF(positions); number++)
                context->registers[number] = pt_regs[positions[number]];
        context->not_in_system_call = (long long) pt_regs[PT_REGS_SYSTEM_CALL] < 0;
        context->not_in_exec =
                pt_regs[PT_REGS_SYSTEM_CALL] != SYS_execve && pt_regs[PT_REGS_SYSTEM_CALL] != SYS_execveat;
        context->architecture = SAMPLE_IS_32_BIT(pt_regs) ? ARCHITECTURE_OTHER : NATIVE_ARCHITECTURE;
}

#elif defined(__aarch64__)

#define NATIVE_ARCHITECTURE ARCHITECTURE_AARCH64
#define NATIVE_STACK_POINTER AARCH64_SP
#define NATIVE_PC AARCH64_PC
/* x0 to x30, sp and pc: the order of DWARF and of struct pt_regs too. */
#define PERF_MASK ((UINT64_C(1) << MAX_REGISTERS) - 1)

static size_t dwarf_number_of_perf(size_t index) {
        return index;
}

void registers_from_pt_regs(const unsigned long long *pt_regs, UserContext *context) {
        memcpy(context->registers, pt_regs, sizeof context->registers);
        context->architecture = SAMPLE_IS_32_BIT(pt_regs) ? ARCHITECTURE_OTHER : NATIVE_ARCHITECTURE;
}

#else
#error "nettraced runs on x86-64 and aarch64"
#endif

uint64_t registers_perf_mask(void) {
        return PERF_MASK;
}

void registers_from_perf(Cursor *sample, UserContext *context) {
        uint64_t abi = cursor_u64(sample);
        size_t count = abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : (size_t) __builtin_popcountll(PERF_MASK);

        for (size_t index = 0; index < count; index++)
                context->registers[dwarf_number_of_perf(index)] = cursor_u64(sample);

        /* Kernels give a chain, and some registers, for workers that only borrow a process's memory. */
        if (count == 0 || (registers_stack_pointer(context) == 0 && context->registers[NATIVE_PC] == 0)) {
                context->chain_count = 0;
                return;
        }
        context->architecture = abi == PERF_SAMPLE_REGS_ABI_64 ? NATIVE_ARCHITECTURE : ARCHITECTURE_OTHER;
}

uint64_t registers_stack_pointer(const UserContext *context) {
        return context->registers[NATIVE_STACK_POINTER];
}
