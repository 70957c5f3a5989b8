/* What the stand-ins for a JIT share: a loop at the start of their only writable and executable mapping. */
#pragma once

#include <string.h>
#include <sys/mman.h>

#include "workload.h"

#define PAGE_BYTES 4096

/* Counts its argument down. */
#if defined(__x86_64__)
static const uint8_t loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 }; /* dec rdi; jnz; ret */
#else
static const uint32_t loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 }; /* subs x0, x0, 1; b.ne; ret */
#endif

static inline char *generate_loop(void) {
        char *code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
                          -1, 0);
        if (code == MAP_FAILED)
                abort();
        memcpy(code, loop, sizeof loop);
        __builtin___clear_cache(code, code + sizeof loop);
        return code;
}

/* Inlined, so that `main` calls the loop. */
static inline __attribute__((always_inline)) void run_on_request(const void *code) {
        for (uint64_t cpu_ns; await_request(&cpu_ns);)
                for (Budget budget = { .left_ns = cpu_ns }; budget_lasts(&budget);)
                        ((void (*)(uint64_t)) code)(STEPS_BETWEEN_CLOCK_READS);
}
