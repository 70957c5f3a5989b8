/* Spends nearly all its time in the kernel, inside getrandom(2). */

#include <sys/syscall.h>

#include "workload.h"

/* libc's wrapper keeps no frame pointer, which would hide its caller. */
__attribute__((always_inline)) static inline long raw_getrandom(void *buffer, size_t size_bytes) {
#if defined(__x86_64__)
        long result = SYS_getrandom;

        __asm__ volatile("syscall"
                         : "+a"(result)
                         : "D"(buffer), "S"(size_bytes), "d"(0L)
                         : "rcx", "r11", "memory");
#elif defined(__aarch64__)
        register long result __asm__("x0") = (long) buffer;
        register size_t size __asm__("x1") = size_bytes;
        register long flags __asm__("x2") = 0;
        register long number __asm__("x8") = SYS_getrandom;

        __asm__ volatile("svc 0" : "+r"(result) : "r"(size), "r"(flags), "r"(number) : "memory");
#endif
        return result;
}

PROFILED static void draw_random_bytes(uint64_t cpu_ns) {
        static char buffer[256 * 1024];
        uint64_t deadline_ns = thread_cpu_ns() + cpu_ns;

        while (thread_cpu_ns() < deadline_ns)
                if (raw_getrandom(buffer, sizeof buffer) < 0)
                        abort();
}

int main(void) {
        uint64_t cpu_ns = 0;

        while (await_request(&cpu_ns))
                draw_random_bytes(cpu_ns);
        return 0;
}
