/* Calls each function of its allocator a known number of times. It reads a Command from each line, and says
 * "ready" at its start and after each. As C++ it also uses new and delete. */

#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <linux/filter.h>
#include <linux/seccomp.h>
#endif

#ifdef __cplusplus
#include <new>
#define FUNCTION extern "C" __attribute__((noinline))
#else
#define FUNCTION static __attribute__((noinline))
#endif

enum Command {
        ALLOCATE = 1,
        HAMMER, /* until the next line comes */
        FORK,   /* the child takes over */
        EXEC,
        FAIL,
        CONFINE,
        EXEC_IN_THREAD,
};

/* Each function takes this many blocks, and never touches them. Only `keep` and `new_and_keep` keep theirs.
 */
#define BLOCKS 4
#define BLOCK_BYTES ((size_t) 8 << 20)
#define SYSCALL_URETPROBE 335

static void *volatile block;
static volatile size_t no_bytes;
static char **arguments;

#define REPEAT(name, statements)                     \
        FUNCTION void name(void) {                   \
                for (int i = 0; i < BLOCKS; i++) {   \
                        statements;                  \
                }                                    \
                __asm__ volatile("" : : : "memory"); \
        }

REPEAT(keep, block = malloc(BLOCK_BYTES))
REPEAT(by_malloc, block = malloc(BLOCK_BYTES); free(block))
REPEAT(by_calloc, block = calloc(BLOCK_BYTES / 16, 16); free(block))
REPEAT(by_realloc, block = NULL; block = realloc(block, BLOCK_BYTES); free(block))
REPEAT(by_reallocarray, block = NULL; block = reallocarray(block, BLOCK_BYTES / 16, 16); free(block))
REPEAT(by_aligned_alloc, block = aligned_alloc(256, BLOCK_BYTES); free(block))
REPEAT(by_memalign, block = memalign(256, BLOCK_BYTES); free(block))
REPEAT(by_posix_memalign, if (posix_memalign((void **) &block, 256, BLOCK_BYTES) == 0) free(block))
REPEAT(in_thread, block = malloc(BLOCK_BYTES); free(block))

#ifdef __cplusplus
REPEAT(new_and_keep, block = operator new(BLOCK_BYTES))
REPEAT(by_new, block = operator new(BLOCK_BYTES); operator delete(block, BLOCK_BYTES))
REPEAT(by_new_array, block = operator new[](BLOCK_BYTES, std::nothrow); operator delete[](block))
REPEAT(by_aligned_new, block = operator new(BLOCK_BYTES, std::align_val_t(256));
       operator delete(block, std::align_val_t(256)))

/* The exception passes through the allocator's own operator new. */
static void fail(void) {
        std::set_new_handler([] { throw std::bad_alloc(); });
        try {
                block = operator new(no_bytes + ((size_t) 1 << 60));
        } catch (const std::bad_alloc &) {
                return;
        }
        abort();
}
#else
static void fail(void) {
        block = malloc(no_bytes + ((size_t) 1 << 60));
}
#endif

static void *allocate_in_thread(void *unused) {
        in_thread();
        return unused;
}

static void *execute(void *unused) {
        execv(arguments[0], arguments);
        abort();
        return unused;
}

static void run_thread(void *(*run)(void *) ) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run, NULL) != 0 || pthread_join(thread, NULL) != 0)
                abort();
}

static void allocate(void) {
        keep();
        by_malloc();
        by_calloc();
        by_realloc();
        by_reallocarray();
        by_aligned_alloc();
        by_memalign();
        by_posix_memalign();
        run_thread(allocate_in_thread);
#ifdef __cplusplus
        new_and_keep();
        by_new();
        by_new_array();
        by_aligned_new();
#endif
}

FUNCTION void hammer(void) {
        struct pollfd input = { STDIN_FILENO, POLLIN, 0 };

        while (poll(&input, 1, 0) == 0)
                for (int i = 0; i < 1000; i++) {
                        block = malloc(64);
                        free(block);
                }
}

/* As a container's filter treats a system call that it has not heard of. */
static void confine(void) {
#ifdef __GLIBC__
        struct sock_filter code[] = {
                BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, SYSCALL_URETPROBE, 0, 2),
                BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, SYSCALL_URETPROBE + 1, 1, 0),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        struct sock_fprog filter = { sizeof code / sizeof *code, code };

        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
                abort();
#endif
}

int main(int argc, char **argv) {
        char line[2];
        int status;

        arguments = argv;
        while (write(STDOUT_FILENO, "ready\n", 6) == 6 &&
               read(STDIN_FILENO, line, sizeof line) == sizeof line)
                switch (line[0] - '0') {
                case ALLOCATE:
                        allocate();
                        break;
                case HAMMER:
                        hammer();
                        break;
                case FORK:
                        if (fork() != 0)
                                return wait(&status) < 0 || status != 0;
                        break;
                case EXEC:
                        execute(NULL);
                        break;
                case FAIL:
                        fail();
                        break;
                case CONFINE:
                        confine();
                        break;
                case EXEC_IN_THREAD:
                        run_thread(execute);
                        break;
                default:
                        break;
                }
        return 0;
}
