/* Has many mappings, and makes a page over its own code executable again and again while it works. */
#include <sys/mman.h>

#include "workload.h"

#define PAGE_BYTES 4096
#define MAPPINGS 20000

__asm__(".text\n.balign 4096\nunused_code: .fill 8192, 1, 0\n");
extern char unused_code[];

int main(void) {
        char *many =
                mmap(NULL, (size_t) MAPPINGS * PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        char *page =
                mmap(unused_code, PAGE_BYTES, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        if (many == MAP_FAILED || page == MAP_FAILED)
                abort();
        for (size_t i = 0; i < MAPPINGS; i += 2)
                if (mprotect(many + i * PAGE_BYTES, PAGE_BYTES, PROT_NONE) < 0)
                        abort();
        page[0] = 1;

        for (uint64_t cpu_ns; await_request(&cpu_ns);)
                for (uint64_t end_ns = thread_cpu_ns() + cpu_ns; thread_cpu_ns() < end_ns;
                     spin(2 * NS_PER_MS))
                        if (mprotect(page, PAGE_BYTES, PROT_READ) < 0 ||
                            mprotect(page, PAGE_BYTES, PROT_READ | PROT_EXEC) < 0)
                                abort();
        return 0;
}
