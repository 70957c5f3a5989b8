/* Allocates known numbers of bytes. It prints "ready", reads a command and a number of rounds, does that,
 * prints each function's name with the bytes that it has allocated and kept so far, and starts over.
 *
 *   leak     leak() keeps one block in each round, and churn() allocates and frees a hundred
 *   wrapped  the same, through one wrapper
 *   kinds    each way to allocate, to fail and to free
 *   release  frees what leak() has kept
 *   fork     a child frees what leak() has kept
 *   exec     runs itself anew */
#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

#define CHURNS_PER_LEAK 100
#define KIND_BYTES ((size_t) 100000)
#define MAX_FUNCTIONS 16
#define MAX_KEPT (1 << 20)
/* Keeps a call from being optimized away, or from being the caller's last. */
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

typedef struct Account {
        const char *function;
        uint64_t allocated, kept;
} Account;

static Account accounts[MAX_FUNCTIONS];
static void *leaked[MAX_KEPT];
static size_t leaked_count;
static volatile size_t too_much = SIZE_MAX / 2 + 2;
static void *volatile nothing;

static Account *account_of(const char *function) {
        Account *account = accounts;

        while (account->function && account->function != function)
                account++;
        account->function = function;
        return account;
}

static void note(const char *function, const void *block, size_t size, bool is_kept) {
        Account *account = account_of(function);

        USE(block);
        if (!block)
                abort();
        account->allocated += size;
        account->kept += is_kept ? size : 0;
}

/* From 16 to 2,063 bytes. */
static size_t next_size(void) {
        static uint64_t state = 1;

        state = state * UINT64_C(6364136223846793005) + 1;
        return 16 + (size_t) (state >> 53);
}

PROFILED static void *wrapper(size_t size) {
        void *block = malloc(size);

        USE(block);
        return block;
}

static const char leak_name[] = "leak";

PROFILED static void leak(bool is_wrapped) {
        size_t size = next_size();
        void *block = is_wrapped ? wrapper(size) : malloc(size);

        note(leak_name, block, size, true);
        leaked[leaked_count++ % MAX_KEPT] = block;
}

PROFILED static void churn(bool is_wrapped) {
        size_t size = next_size();
        void *block = is_wrapped ? wrapper(size) : malloc(size);

        note(__func__, block, size, false);
        free(block);
}

static void release(void) {
        while (leaked_count > 0)
                free(leaked[--leaked_count % MAX_KEPT]);
        account_of(leak_name)->kept = 0;
}

// NOLINTBEGIN(clang-analyzer-unix.Malloc, clang-analyzer-optin.portability.UnixAPI): it leaks on purpose.
PROFILED static void zeroed(void) {
        note(__func__, calloc(100, KIND_BYTES / 100), KIND_BYTES, true);
}

PROFILED static void aligned(void) {
        void *block = NULL;

        if (posix_memalign(&block, 64, KIND_BYTES) != 0 || posix_memalign(&block, 3, KIND_BYTES) != EINVAL)
                abort();
        note(__func__, block, KIND_BYTES, true);
        note(__func__, aligned_alloc(32, 2 * KIND_BYTES), 2 * KIND_BYTES, true);
}

/* With no block, realloc calls malloc. */
PROFILED static void *begun(void) {
        void *block = realloc(nothing, KIND_BYTES);

        note(__func__, block, KIND_BYTES, false);
        return block;
}

PROFILED static void grown(void) {
        note(__func__, reallocarray(begun(), 3, KIND_BYTES), 3 * KIND_BYTES, true);
}

PROFILED static void *not_grown(void) {
        void *block = malloc(KIND_BYTES);

        note(__func__, block, KIND_BYTES, true);
        return block;
}

/* The products overflow to 2. */
PROFILED static void failing(void) {
        void *volatile block = not_grown();

        if (malloc(too_much) || calloc(too_much, 2) || realloc(block, too_much) ||
            reallocarray(block, too_much, 2))
                abort();
}

PROFILED static void shrunk_to_nothing(void) {
        void *block = malloc(KIND_BYTES);

        note(__func__, block, KIND_BYTES, false);
        free(realloc(block, 0));
}

static void *free_it(void *block) {
        free(block);
        return NULL;
}

PROFILED static void handed_over(void) {
        void *block = malloc(KIND_BYTES);
        pthread_t thread;

        note(__func__, block, KIND_BYTES, false);
        if (pthread_create(&thread, NULL, free_it, block) != 0 || pthread_join(thread, NULL) != 0)
                abort();
}
// NOLINTEND(clang-analyzer-unix.Malloc, clang-analyzer-optin.portability.UnixAPI)

static void release_in_child(void) {
        pid_t child = fork();

        if (child == 0) {
                release();
                _exit(0);
        }
        if (child < 0 || waitpid(child, NULL, 0) != child)
                abort();
}

static void play_round(const char *command, char **arguments) {
        bool is_wrapped = strcmp(command, "wrapped") == 0;

        if (is_wrapped || strcmp(command, "leak") == 0) {
                leak(is_wrapped);
                for (int i = 0; i < CHURNS_PER_LEAK; i++)
                        churn(is_wrapped);
        } else if (strcmp(command, "kinds") == 0) {
                zeroed();
                aligned();
                grown();
                failing();
                shrunk_to_nothing();
                handed_over();
        } else if (strcmp(command, "release") == 0)
                release();
        else if (strcmp(command, "fork") == 0)
                release_in_child();
        else if (strcmp(command, "exec") != 0 || execv(arguments[0], arguments) < 0)
                abort();
}

int main(int count, char **arguments) {
        char line[64];

        while (puts("ready") != EOF && fflush(stdout) != EOF && fgets(line, sizeof line, stdin)) {
                char *rest = line;
                const char *command = strsep(&rest, " \n");

                for (unsigned long rounds = rest ? strtoul(rest, NULL, 10) : 0; rounds > 0; rounds--)
                        play_round(command, arguments);
                for (const Account *account = accounts; account->function; account++)
                        printf("%s %" PRIu64 " %" PRIu64 "\n", account->function, account->allocated,
                               account->kept);
        }
        return 0;
}
