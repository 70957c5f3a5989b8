/* Spends its time under one kind of frame that is hard to unwind. The argument names the kind, and is also
 * the function that main calls. */

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "workload.h"

#define DEPTH 200
#define LARGE_FRAME_BYTES 16384
#define ALTERNATE_STACK_BYTES 65536
#define ROUNDS 20000

/* Keeps a call from becoming a jump, and a local variable in memory. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

PROFILED static void leaf(void) {
        spin_steps(STEPS_BETWEEN_CLOCK_READS);
}

#define DEFINE_DESCENT(name, frame_bytes, used_bytes) \
        PROFILED static void name(int depth) {        \
                char local[frame_bytes];              \
                memset(local, 0, used_bytes);         \
                KEEP(local);                          \
                if (depth > 1)                        \
                        name(depth - 1);              \
                else                                  \
                        leaf();                       \
                KEEP(local);                          \
        }
// NOLINTBEGIN(misc-no-recursion)
DEFINE_DESCENT(descend, 16, 16)
DEFINE_DESCENT(descend_widely, LARGE_FRAME_BYTES, LARGE_FRAME_BYTES)
DEFINE_DESCENT(descend_sparsely, LARGE_FRAME_BYTES, 16)
// NOLINTEND(misc-no-recursion)

#define DEFINE_SHAPE(name, ...)           \
        PROFILED static void name(void) { \
                __VA_ARGS__;              \
                KEEP(0);                  \
        }
DEFINE_SHAPE(deep, descend(DEPTH))
DEFINE_SHAPE(large_frames, descend_widely(2))
DEFINE_SHAPE(untouched_frames, descend_sparsely(3))
DEFINE_SHAPE(beyond_the_copy, descend_widely(20))

/* Nearly all of it is prologue and epilogue. */
PROFILED static void save_registers(void) {
#ifdef __x86_64__
        __asm__ volatile("" : : : "rbx", "r12", "r13", "r14", "r15");
#else
        __asm__ volatile("" : : : "x19", "x20", "x21", "x22", "x30");
#endif
}

/* An array of variable size puts the frame's address in a register, which its callees then save. */
PROFILED static void call_often(size_t size) {
        char *local = __builtin_alloca(size);

        for (int i = 0; i < ROUNDS; i++)
                save_registers();
        KEEP(local);
}
DEFINE_SHAPE(prologues, call_often((size_t) getpid() % 2 + 16))

PROFILED static void realign(size_t size) {
        _Alignas(256) char aligned[256];
        char *local = __builtin_alloca(size);

        KEEP(aligned);
        leaf();
        KEEP(local);
}
DEFINE_SHAPE(realigned, realign((size_t) getpid() % 2 + 16))

PROFILED static void vdso(void) {
        struct timespec now;

        for (int i = 0; i < ROUNDS; i++)
                clock_gettime(CLOCK_MONOTONIC, &now);
}

PROFILED static void on_signal(int number) {
        leaf();
        KEEP(number);
}

#ifdef __aarch64__
/* The kernel's trampoline, which QEMU has in no file. The rules are for the reference unwinder. */
void trampoline(void);
__asm__(".text; .globl trampoline; .cfi_startproc; .cfi_signal_frame; .cfi_return_column 28; .cfi_def_cfa "
        "sp, 312\n"
        ".cfi_offset 29, 232; .cfi_offset 30, 240; .cfi_offset 31, 248; .cfi_offset 28, 256\n"
        "nop; trampoline: mov x8, #139; svc #0; .cfi_endproc\n");
#define RESTORER_FLAG 0x04000000
#define RESTORER trampoline
#else
#define RESTORER_FLAG 0
#define RESTORER NULL
#endif

PROFILED static void interrupt_self(int flags) {
        static char alternate[ALTERNATE_STACK_BYTES];
        struct sigaction action = { .sa_handler = on_signal,
                                    .sa_flags = flags | RESTORER_FLAG,
                                    .sa_restorer = RESTORER };

        if (sigaltstack(&(stack_t){ .ss_sp = alternate, .ss_size = sizeof alternate }, NULL) < 0 ||
            sigaction(SIGUSR1, &action, NULL) < 0 || raise(SIGUSR1) != 0)
                abort();
}
DEFINE_SHAPE(signal_handler, interrupt_self(0))
DEFINE_SHAPE(alternate_stack, interrupt_self(SA_ONSTACK))

static int compare(const void *left, const void *right) {
        return strcmp(left, right);
}

PROFILED static void library_calls(void) {
        static char texts[500][32];

        for (size_t i = 0; i < 500; i++)
                (void) snprintf(texts[i], sizeof texts[i], "%g %zu", 1.0 / (double) (i + 1), i);
        qsort(texts, 500, sizeof texts[0], compare);
        for (size_t i = 0; i < 500; i++) {
                char *copy = strdup(texts[i]);
                KEEP(strtod(copy, NULL) > 0);
                free(copy);
        }
}

PROFILED static void *run_thread(void *unused) {
        for (int i = 0; i < 30; i++)
                leaf();
        return unused;
}

PROFILED static void threads(void) {
        pthread_t thread;

        if (pthread_create(&thread, NULL, run_thread, NULL) != 0 || pthread_join(thread, NULL) != 0)
                abort();
}

#ifdef __x86_64__
/* After each `ends_in` function comes a neighbour, whose rules would be wrong for it. `skip_caller` returns
 * for its caller too. */
void ends_in_call(void (*callee)(void));
void ends_in_system_call(void *buffer, size_t size, unsigned flags);
__asm__(".text\n"
        "skip_caller: .cfi_startproc\n"
        "  push %rax; .cfi_adjust_cfa_offset 8; call *%rdi; add $24, %rsp; .cfi_def_cfa_offset 8; ret\n"
        "  .cfi_endproc; .type skip_caller, @function; .size skip_caller, . - skip_caller\n"
        "ends_in_call: .cfi_startproc\n"
        "  push %rax; .cfi_adjust_cfa_offset 8; call skip_caller\n"
        "  .cfi_endproc; .type ends_in_call, @function; .size ends_in_call, . - ends_in_call\n"
        "first_neighbour: .cfi_startproc; ret\n"
        "  .cfi_endproc; .type first_neighbour, @function; .size first_neighbour, . - first_neighbour\n"
        "ends_in_system_call: .cfi_startproc\n"
        "  mov $318, %eax; syscall\n" /* getrandom */
        "  .cfi_endproc; .type ends_in_system_call, @function\n"
        "  .size ends_in_system_call, . - ends_in_system_call\n"
        "neighbour: .cfi_startproc; .cfi_def_cfa_offset 800; ret\n"
        "  .cfi_endproc; .type neighbour, @function; .size neighbour, . - neighbour\n");

static char random_bytes[1 << 16];
DEFINE_SHAPE(last_call, ends_in_call(leaf))
DEFINE_SHAPE(last_system_call, ends_in_system_call(random_bytes, sizeof random_bytes, 0))

/* Each `entered` function starts a page: one after padding, the other after a function of other rules. */
void entered_after_gap(void), entered_after_function(void), jump_by_rcx(void (*function)(void));
__asm__(".text\n"
        "jump_by_rcx: .cfi_startproc; mov %rdi, %rcx; jmp *%rcx\n"
        "  .cfi_endproc; .type jump_by_rcx, @function; .size jump_by_rcx, . - jump_by_rcx\n"
        "  .balign 4096, 0xcc\n"
        "entered_after_gap: .cfi_startproc; ret\n"
        "  .cfi_endproc; .type entered_after_gap, @function; .size entered_after_gap, 1\n"
        "  .skip 4094, 0xcc\n"
        "never_entered: .cfi_startproc; .cfi_def_cfa_offset 800; ret\n"
        "  .cfi_endproc; .type never_entered, @function; .size never_entered, 1\n"
        "entered_after_function: .cfi_startproc; ret\n"
        "  .cfi_endproc; .type entered_after_function, @function; .size entered_after_function, 1\n"
        "  .balign 4096, 0xcc\n");

/* The first instruction faults, with its own address in rcx as after a system call. */
__attribute__((always_inline)) static inline void fault_in(void (*function)(void)) {
        for (int i = 0; i < 100; i++) {
                if (madvise((void *) function, 1, MADV_DONTNEED) < 0)
                        abort();
                jump_by_rcx(function);
        }
}

DEFINE_SHAPE(fault_after_gap, fault_in(entered_after_gap))
DEFINE_SHAPE(fault_after_function, fault_in(entered_after_function))

static sigjmp_buf after_plt;

static void leave_plt(int number) {
        siglongjmp(after_plt, number); // NOLINT(bugprone-signal-handler,cert-sig30-c)
}

/* Samples seldom hit a PLT, so one entry is made to jump to itself until a timer ends that. */
PROFILED static void plt(void) {
        char *entry;
        int32_t distance;

        __asm__("lea getpgrp@PLT(%%rip), %0" : "=r"(entry));
        char *operand = (char *) memmem(entry, 16, "\xff\x25", 2) + 2;
        memcpy(&distance, operand, sizeof distance);
        memcpy(operand + sizeof distance + distance, &entry, sizeof entry);

        if (sigsetjmp(after_plt, true) == 0 && signal(SIGVTALRM, leave_plt) != SIG_ERR &&
            setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 50000 }, NULL) == 0)
                KEEP(getpgrp());
}

typedef void Generated(void (*callee)(void));

static Generated *generate(const char *code, size_t size) {
        void *memory =
                mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
                abort();
        return (Generated *) memcpy(memory, code, size);
}

#define DEFINE_GENERATED_SHAPE(name, code)                           \
        PROFILED static void name(void) {                            \
                static Generated *function;                          \
                function = function ?: generate(code, sizeof(code)); \
                function(leaf);                                      \
                KEEP(0);                                             \
        }
/* push rbp; mov rbp, rsp; call rdi; pop rbp; ret */
DEFINE_GENERATED_SHAPE(generated_caller, "\x55\x48\x89\xe5\xff\xd7\x5d\xc3")
/* mov ecx, 1 << 20; again: dec ecx; jnz again; ret */
DEFINE_GENERATED_SHAPE(generated_leaf, "\xb9\x00\x00\x10\x00\xff\xc9\x75\xfc\xc3")
/* push rbp; mov ebp, 1; call rdi; pop rbp; ret */
DEFINE_GENERATED_SHAPE(generated_without_frame, "\x55\xbd\x01\x00\x00\x00\xff\xd7\x5d\xc3")
#endif

#define SHAPE(name) \
        { #name, name }
static const struct {
        const char *name;
        void (*run)(void);
} SHAPES[] = {
        SHAPE(deep),
        SHAPE(large_frames),
        SHAPE(untouched_frames),
        SHAPE(beyond_the_copy),
        SHAPE(prologues),
        SHAPE(realigned),
        SHAPE(vdso),
        SHAPE(signal_handler),
        SHAPE(alternate_stack),
        SHAPE(library_calls),
        SHAPE(threads),
#ifdef __x86_64__
        SHAPE(plt),
        SHAPE(last_call),
        SHAPE(last_system_call),
        SHAPE(fault_after_gap),
        SHAPE(fault_after_function),
        SHAPE(generated_caller),
        SHAPE(generated_leaf),
        SHAPE(generated_without_frame),
#endif
};

int main(int argc, char **argv) {
        void (*run)(void) = NULL;

        for (size_t i = 0; i < sizeof SHAPES / sizeof SHAPES[0]; i++)
                if (argc == 2 && strcmp(argv[1], SHAPES[i].name) == 0)
                        run = SHAPES[i].run;
        if (!run)
                return EXIT_FAILURE;

        for (uint64_t cpu_ns; await_request(&cpu_ns);)
                for (clock_t end = clock() + (clock_t) (cpu_ns / 1000); clock() < end;)
                        run();
        return EXIT_SUCCESS;
}
