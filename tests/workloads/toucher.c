/* Touches memory in the way that its argument names, as many MiB as it is asked for. Each way is a function
 * of that name. */

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define MIB ((size_t) 1 << 20)
#define HUGE_PAGE_BYTES (2 * MIB)
#define THREADS 4

static size_t page_bytes;

static char *map(size_t bytes, int flags, int fd) {
        char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, fd, 0);
        if (memory == MAP_FAILED)
                abort();
        return memory;
}

/* A kernel without huge pages refuses the advice. */
static char *reserve(size_t bytes, int advice) {
        char *memory = map(bytes + HUGE_PAGE_BYTES, MAP_PRIVATE | MAP_ANONYMOUS, -1);

        memory += -(uintptr_t) memory % HUGE_PAGE_BYTES;
        (void) madvise(memory, bytes, advice);
        return memory;
}

__attribute__((always_inline)) static inline void write_pages(volatile char *memory, size_t bytes) {
        for (size_t at = 0; at < bytes; at += page_bytes)
                memory[at] = 1;
}

__attribute__((always_inline)) static inline void read_pages(const volatile char *memory, size_t bytes) {
        for (size_t at = 0; at < bytes; at += page_bytes)
                (void) memory[at];
}

PROFILED static void prepare(char *memory, size_t bytes) {
        write_pages(memory, bytes);
}

PROFILED static void small_pages(size_t bytes) {
        write_pages(reserve(bytes, MADV_NOHUGEPAGE), bytes);
}

PROFILED static void huge_pages(size_t bytes) {
        write_pages(reserve(bytes, MADV_HUGEPAGE), bytes);
}

PROFILED static void shared_pages(size_t bytes) {
        write_pages(map(bytes, MAP_SHARED | MAP_ANONYMOUS, -1), bytes);
}

PROFILED static void populated(size_t bytes) {
        (void) map(bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1);
}

PROFILED static void read_into(size_t bytes) {
        int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
        if (read(fd, reserve(bytes, MADV_NOHUGEPAGE), bytes) != (ssize_t) bytes)
                abort();
        close(fd);
}

PROFILED static void zero_page(size_t bytes) {
        read_pages(reserve(bytes, MADV_NOHUGEPAGE), bytes);
}

/* Again and again. Its own program will not do, as that may lie in a tmpfs. */
PROFILED static void file_pages(size_t bytes) {
        int fd = open("/usr/bin/env", O_RDONLY | O_CLOEXEC);
        size_t size = (size_t) lseek(fd, 0, SEEK_END);

        for (size_t done = 0; done < bytes; done += size) {
                char *memory = map(size, MAP_PRIVATE, fd);
                read_pages(memory, size);
                munmap(memory, size);
        }
        close(fd);
}

PROFILED static void copied_pages(size_t bytes) {
        char *memory = reserve(bytes, MADV_NOHUGEPAGE);

        prepare(memory, bytes);
        pid_t child = fork();
        if (child == 0) {
                write_pages(memory, bytes);
                _exit(0);
        }
        waitpid(child, NULL, 0);
}

PROFILED static void even_page(volatile char *page) {
        *page = 1;
}

PROFILED static void odd_page(volatile char *page) {
        *page = 2;
}

/* Any fixed period that is even would find only one of the two. */
PROFILED static void in_turns(size_t bytes) {
        char *memory = reserve(bytes, MADV_NOHUGEPAGE);

        for (size_t at = 0; at < bytes; at += 2 * page_bytes) {
                even_page(memory + at);
                odd_page(memory + at + page_bytes);
        }
}

/* Each piece is given back at once, and is smaller than the kernel's batches. */
PROFILED static void briefly(size_t bytes) {
        size_t piece_bytes = 8 * page_bytes;
        char *memory = reserve(piece_bytes, MADV_NOHUGEPAGE);

        for (size_t done = 0; done < bytes; done += piece_bytes) {
                write_pages(memory, piece_bytes);
                (void) madvise(memory, piece_bytes, MADV_DONTNEED);
        }
}

PROFILED static void *in_thread(void *bytes) {
        write_pages(reserve(*(size_t *) bytes, MADV_NOHUGEPAGE), *(size_t *) bytes);
        return NULL;
}

static void in_threads(size_t bytes) {
        pthread_t threads[THREADS];

        bytes /= THREADS;
        for (int i = 0; i < THREADS; i++)
                if (pthread_create(&threads[i], NULL, in_thread, &bytes) != 0)
                        abort();
        for (int i = 0; i < THREADS; i++)
                pthread_join(threads[i], NULL);
}

/* A process for each MiB, one after the other, as in a build. */
PROFILED static void in_children(size_t bytes) {
        for (size_t done = 0; done < bytes; done += MIB) {
                pid_t child = fork();
                if (child == 0) {
                        small_pages(MIB);
                        _exit(0);
                }
                waitpid(child, NULL, 0);
        }
}

/* As fast as it can, with little resident at a time. */
PROFILED static void flat_out(size_t bytes) {
        char *memory = reserve(MIB, MADV_NOHUGEPAGE);

        for (size_t done = 0; done < bytes; done += MIB) {
                write_pages(memory, MIB);
                (void) madvise(memory, MIB, MADV_DONTNEED);
        }
}

#define WAY(function) \
        { #function, function }

int main(int argc, char **argv) {
        static const struct {
                const char *name;
                void (*touch)(size_t bytes);
        } ways[] = { WAY(small_pages), WAY(huge_pages), WAY(shared_pages), WAY(populated),    WAY(read_into),
                     WAY(zero_page),   WAY(file_pages), WAY(in_turns),     WAY(copied_pages), WAY(briefly),
                     WAY(in_threads),  WAY(flat_out),   WAY(in_children) };

        page_bytes = (size_t) getpagesize();
        for (uint64_t request; argc == 2 && await_request(&request);)
                for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
                        if (strcmp(argv[1], ways[i].name) == 0)
                                ways[i].touch(request / NS_PER_MS * MIB);
        return argc != 2;
}
