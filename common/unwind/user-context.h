/* What a sample caught of a thread's user-space state. Plain data that points into the sample's record. */
#pragma once

#include "common/base/macro.h"

typedef enum Architecture {
        ARCHITECTURE_OTHER, /* such as a 32-bit process: only its frame-pointer chain is of use */
        ARCHITECTURE_X86_64,
        ARCHITECTURE_AARCH64,
} Architecture;

/* Registers go by their DWARF numbers. */
enum {
        X86_64_RAX = 0,
        X86_64_RCX = 2,
        X86_64_RBP = 6,
        X86_64_RSP = 7,
        X86_64_RIP = 16,
        AARCH64_FP = 29,
        AARCH64_LR = 30,
        AARCH64_SP = 31,
        AARCH64_PC = 32,
        MAX_REGISTERS = 33,
};

#define STACK_PAGE_BYTES 4096

typedef struct StackCopy {
        uint64_t address;
        const uint8_t *data;
        uint32_t size;
        uint32_t missing_pages; /* could not be read; bit 0 is the page that holds `address` */
} StackCopy;

/* What Go's runtime knew of the thread. All is 0 for any other, and where the back end can't tell. */
typedef struct GoThread {
        uint64_t system_sp;    /* where the next switch to the system stack begins */
        uint64_t start, end;   /* of the goroutine's stack; 0 if the thread has no goroutine */
        uint64_t sp, pc, link; /* as the goroutine last saved them */
} GoThread;

typedef struct UserContext {
        Architecture architecture;
        uint64_t registers[MAX_REGISTERS];
        /* The second is the interrupted stack, while a signal handler runs on an alternate one. The third is
         * the one of a Go thread's two that it is not on. */
        StackCopy stacks[3];
        GoThread go;
        /* By frame pointers: the instruction pointer, then return addresses. Empty for a kernel thread.
         */
        const uint64_t *chain;
        size_t chain_count;
        bool not_in_exec, not_in_system_call; /* only the BPF back end can tell */
        bool chain_cut;                       /* by the kernel's limit on its length */
} UserContext;
