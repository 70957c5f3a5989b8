/* Takes memory until it is killed. It is only for the VM.
 *
 *     hungry leak       keeps 12 MiB a second, in remember_session()
 *     hungry churn      takes four times as much, in render_page(), and gives it back
 *     hungry gulp NAME  takes all that there is, at once and under that name
 *     hungry thread     the same, in a thread that has outlived the main one
 *     hungry hold MIB   takes that much, says so, and does no more until its input ends; then it gulps */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define KIB ((size_t) 1024)
#define MIB (1024 * KIB)
#define PAGE_BYTES (4 * KIB)

static inline __attribute__((always_inline)) void *touch(void *block, size_t size) {
        if (!block || block == MAP_FAILED)
                abort();
        for (size_t at = 0; at < size; at += PAGE_BYTES)
                ((volatile char *) block)[at] = 1;
        return block;
}

static void *map(size_t size) {
        return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void **sessions;

static __attribute__((noinline)) void remember_session(void) {
        void **session = touch(malloc(120 * KIB), 120 * KIB);
        *session = sessions;
        sessions = session;
}

static __attribute__((noinline)) void render_page(void) {
        munmap(touch(map(MIB), MIB), MIB);
}

static void *gulp(void *unused) {
        for (;;)
                touch(map(16 * MIB), 16 * MIB);
        return unused;
}

static void *gulp_after(void *main_thread) {
        pthread_join(*(pthread_t *) main_thread, NULL);
        return gulp(NULL);
}

int main(int argc, char **argv) {
        static pthread_t main_thread, other;
        const char *mode = argc > 1 ? argv[1] : "";

        for (; strcmp(mode, "leak") == 0; usleep(10000))
                remember_session();
        for (; strcmp(mode, "churn") == 0; usleep(20000))
                render_page();
        if (strcmp(mode, "thread") == 0) {
                main_thread = pthread_self();
                pthread_create(&other, NULL, gulp_after, &main_thread);
                pthread_exit(NULL);
        }
        if (argc != 3)
                return 2;

        if (strcmp(mode, "hold") == 0) {
                size_t size = strtoul(argv[2], NULL, 10) * MIB;
                touch(map(size), size);
                puts("holding");
                (void) fflush(stdout);
                while (getchar() != EOF)
                        continue;
        } else
                prctl(PR_SET_NAME, argv[2]);
        gulp(NULL);
}
