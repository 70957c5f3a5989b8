/* The input is a CTF trace: its metadata, a NUL, and one stream. A child reads it, as in nettraced-lttng,
 * since babeltrace2 may die of damage. The child must not die while it turns an event into a frame, and the
 * converter must take the frames of a child that lived. */
#include <babeltrace2/babeltrace.h>
#include <fcntl.h>
#include <sanitizer/common_interface_defs.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "common/base/paths.h"
#include "convert/lttng/graph.h"
#include "convert/lttng/protocol.h"
#include "convert/lttng/records.h"
#include "convert/read/perf/lttng.h"
#include "tests/fuzz/fuzz-events.h"
#include "tests/fuzz/fuzz.h"

/* Damage can make babeltrace2 loop or allocate without end. */
#define MAX_CHILD_SECONDS 2

typedef struct Shared {
        bool in_our_code, sent_all;
        uint8_t coverage[]; /* the child's, which libFuzzer would not see */
} Shared;

/* The linker sets these. To declare the compiler's own names for them would turn coverage off. */
extern uint8_t coverage_start[], coverage_stop[];

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
int __real_records_add(Records *records, const bt_message *message, Error *error);
int __wrap_records_add(Records *records, const bt_message *message, Error *error);

static Shared *shared;
static char *folder;

int __wrap_records_add(Records *records, const bt_message *message, Error *error) {
        shared->in_our_code = true;
        int r = __real_records_add(records, message, error);
        shared->in_our_code = false;
        return r;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

static size_t coverage_bytes(void) {
        return (uintptr_t) coverage_stop - (uintptr_t) coverage_start;
}

static void remove_folder(void) {
        remove_folder_tree(folder);
}

static void set_up(void) {
        shared = mmap(NULL, sizeof *shared + coverage_bytes(), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        folder = path_join(temporary_folder(), "fuzz-lttng-XXXXXX");
        if (shared == MAP_FAILED || !folder || !mkdtemp(folder) || atexit(remove_folder) != 0)
                abort();
}

static bool save(const char *path, Bytes content) {
        _cleanup_close_ int fd = make_parent_folders(path) < 0
                                         ? -1
                                         : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        return fd >= 0 && write_all(fd, content.data, content.size) == 0;
}

static void be_child(Cursor input, int frames_fd) {
        static const int fatal[] = { SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV };
        Bytes metadata = bytes_of_text(cursor_string(&input));

        FOREACH_ARRAY(number, fatal, ELEMENTSOF(fatal))
                (void) signal(*number, SIG_DFL);
        __sanitizer_set_death_callback(NULL);

        shared->in_our_code = true;
        if (chdir(folder) < 0 || !save("0/metadata", metadata) ||
            !save("0/0", cursor_bytes(&input, cursor_remaining(&input))) ||
            dup2(frames_fd, LTTNG_SOCKET_FD) < 0)
                abort();
        shared->in_our_code = false;

        alarm(MAX_CHILD_SECONDS);
        shared->sent_all =
                graph_read(&(Reading){ .traces = &(uint32_t){ 0 }, .count = 1 }, &(Error){ 0 }) == 0;
        for (size_t i = 0; i < coverage_bytes(); i++)
                shared->coverage[i] = coverage_start[i];
        _exit(EXIT_SUCCESS);
}

static void take_frames(int fd) {
        _cleanup_(catalog_deinit) Catalog catalog = { 0 };
        ReadContext context = { .catalog = &catalog, .options = &(ReadOptions){ .records = true } };
        Error error = { 0 };
        Lttng *lttng;
        Event event;
        int r;

        if (catalog_init(&catalog) < 0 || lseek(fd, 0, SEEK_SET) < 0 ||
            lttng_new_on_socket(&context, fd, &lttng) < 0)
                abort();
        while ((r = lttng_next(lttng, &error, &event)) > 0)
                fuzz_check_event(&catalog, &event);
        if (r < 0)
                abort();
        lttng_free(lttng);
        warnings_deinit(&context.warnings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int frames_fd = fuzz_input_file(data, 0);
        int status = 0;

        if (!shared)
                set_up();
        memset(shared, 0, sizeof *shared + coverage_bytes());
        pid_t child = fork();
        if (child < 0)
                abort();
        if (child == 0)
                be_child(cursor_make(data, size, 0), frames_fd);
        while (waitpid(child, &status, 0) < 0 && errno == EINTR)
                continue;

        if (shared->in_our_code && !(WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM))
                abort();
        for (size_t i = 0; i < coverage_bytes(); i++)
                coverage_start[i] |= shared->coverage[i];
        if (shared->sent_all)
                take_frames(TAKE_FD(frames_fd));
        return 0;
}
