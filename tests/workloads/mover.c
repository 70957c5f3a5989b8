/* mover HOW LIBRARY: at its first request it moves code as HOW says, and at each it runs that code.
 *
 * over, late, remap, memfd: the library's code goes to memory that is mapped over it and protected; that is
 *   left writable and filled only at the second request; that is moved there; or that a memfd holds.
 * hugetlb, /PATH: it goes to a huge page, or to that file on hugetlbfs. It must be aligned for that.
 * bare: the same as `over` for the program, and for all else that is mapped of its file.
 * other: unlike code takes the place of the library's. unload: the library is closed, and a copy of its code
 *   is put where it was, as by a JIT that happens on the same bytes. */

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

#define ALL (PROT_READ | PROT_WRITE | PROT_EXEC)
#define HUGE_PAGE_BYTES ((size_t) 2 << 20)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

typedef struct Span {
        char *start;
        size_t size;
} Span;

typedef struct Search {
        uintptr_t address;
        Span code, all;
} Search;

static Span pages(uintptr_t start, uintptr_t end) {
        uintptr_t page = (uintptr_t) getpagesize();

        start -= start % page;
        return (Span){ (char *) start, (end - start + page - 1) / page * page };
}

static int find_object(struct dl_phdr_info *object, size_t size, void *userdata) {
        Search *search = userdata;
        uintptr_t lowest = UINTPTR_MAX, highest = 0;

        for (const ElfW(Phdr) *each = object->dlpi_phdr; each < object->dlpi_phdr + object->dlpi_phnum;
             each++) {
                uintptr_t start = object->dlpi_addr + each->p_vaddr, end = start + each->p_memsz;
                if (each->p_type != PT_LOAD)
                        continue;
                lowest = start < lowest ? start : lowest;
                highest = end;
                if (search->address >= start && search->address < end)
                        search->code = pages(start, end);
        }
        search->all = pages(lowest, highest);
        return search->code.size > 0;
}

static void *must(void *mapped) {
        if (mapped == MAP_FAILED)
                abort();
        return mapped;
}

static char *copy_of(Span span) {
        return memcpy(must(mmap(NULL, span.size, ALL, ANONYMOUS, -1, 0)), span.start, span.size);
}

/* Straight-line code that returns. */
static void write_other_code(Span span) {
#if defined(__aarch64__)
        const uint32_t nothing = 0xd503201f, back = 0xd65f03c0;
#else
        const uint32_t nothing = 0x90909090, back = 0xc3c3c3c3;
#endif
        for (size_t offset = 0; offset < span.size; offset += sizeof nothing)
                memcpy(span.start + offset, offset + sizeof nothing < span.size ? &nothing : &back,
                       sizeof nothing);
}

PROFILED static void own_work(uint64_t cpu_ns) {
        spin(cpu_ns);
}

PROFILED static void call_for(void (*code)(uint64_t), uint64_t cpu_ns) {
        for (Budget budget = { .left_ns = cpu_ns }; budget_lasts(&budget);)
                for (int i = 0; i < 1000; i++)
                        code(0);
}

static void put_back(const char *how, char *copy, Span span, uint64_t *cpu_ns) {
        if (strcmp(how, "bare") == 0 || strcmp(how, "remap") == 0)
                must(mremap(copy, span.size, span.size, MREMAP_MAYMOVE | MREMAP_FIXED, span.start));
        else if (strcmp(how, "memfd") == 0) {
                int fd = memfd_create("text", 0);
                if (write(fd, copy, span.size) < 0)
                        abort();
                must(mmap(span.start, span.size, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, fd, 0));
        } else if (strcmp(how, "hugetlb") == 0 || how[0] == '/') {
                int fd = how[0] == '/' ? open(how, O_RDWR | O_CREAT, 0700) : -1;
                int flags = MAP_FIXED | (fd < 0 ? ANONYMOUS | MAP_HUGETLB : MAP_SHARED);
                memcpy(must(mmap(span.start, HUGE_PAGE_BYTES, ALL, flags, fd, 0)), copy, span.size);
        } else {
                must(mmap(span.start, span.size, ALL, ANONYMOUS | MAP_FIXED, -1, 0));
                if (strcmp(how, "late") == 0 && !await_request(cpu_ns))
                        exit(EXIT_FAILURE);
                memcpy(span.start, copy, span.size);
        }
}

int main(int argc, char **argv) {
        void *library = argc == 3 ? dlopen(argv[2], RTLD_NOW) : NULL;
        uint64_t cpu_ns = 0;
        if (!library || !await_request(&cpu_ns))
                return EXIT_FAILURE;

        const char *how = argv[1];
        bool is_bare = strcmp(how, "bare") == 0, is_other = strcmp(how, "other") == 0,
             is_unloaded = strcmp(how, "unload") == 0;
        void (*run)(uint64_t) =
                is_bare ? own_work : dlsym(library, is_unloaded ? "plugin_leaf" : "plugin_run");
        Search search = { (uintptr_t) run };
        dl_iterate_phdr(find_object, &search);

        const Span span = is_bare ? search.all : search.code;
        char *copy = copy_of(span);
        if (is_unloaded)
                dlclose(library);
        put_back(how, copy, span, &cpu_ns);
        if (is_other)
                write_other_code(span);
        __builtin___clear_cache(span.start, span.start + span.size);
        if (strcmp(how, "late") != 0)
                mprotect(search.code.start, search.code.size, PROT_READ | PROT_EXEC);

        do
                if (is_other || is_unloaded)
                        call_for(run, cpu_ns);
                else
                        run(cpu_ns);
        while (await_request(&cpu_ns));
        return 0;
}
