#include "daemon/symbols/line-lookup.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/paths.h"
#include "common/base/programs.h"
#include "common/elf/debug-file.h"
#include "daemon/symbols/file-loader.h"
#include "lines/protocol.h"
#include "opener/datagram.h"

#define LOOK_INTERVAL_MS 50
/* Time to read some gigabytes from a slow disk. */
#define DEADLINE_SEC 30
#define SHORT_OF_MEMORY "that does not fit MaxMemory"

typedef struct Child {
        LineLookup *lookup;
        pid_t pid;
        int fd;
        int64_t cpu_ns; /* these two are counted in the limits */
        size_t resident_bytes;
} Child;

int line_batch_add(LineBatch *batch, uint64_t address, const char *symbol) {
        buffer_append_u64(&batch->queries, address);
        buffer_append(&batch->queries, symbol, strlen(symbol) + 1);
        return buffer_status(&batch->queries) ?: ARRAY_APPEND(&batch->addresses, address);
}

void line_batch_deinit(LineBatch *batch) {
        ARRAY_DEINIT(&batch->addresses);
        buffer_deinit(&batch->queries);
}

static void count_use(Child *child, int64_t cpu_ns, size_t resident_bytes) {
        LineLimits *limits = child->lookup->limits;

        limits->cpu_ns += cpu_ns - TAKE_GENERIC(child->cpu_ns, cpu_ns);
        limits->resident_bytes += resident_bytes - TAKE_GENERIC(child->resident_bytes, resident_bytes);
}

static int check_limits(Child *child, Error *error) {
        LineLimits *limits = child->lookup->limits;
        struct timespec used;
        clockid_t clock;

        if (clock_getcpuclockid(child->pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
                count_use(child, used.tv_sec * NS_PER_SEC + used.tv_nsec, memory_resident_bytes(child->pid));
        if (limits->cpu_ns > limits->max_cpu_ns)
                return error_set(error, -ETIME, "that takes more time than MaxCPU leaves");
        if (limits->resident_bytes > memory_budget_spare(limits->budget))
                return error_set(error, -ENOMEM, SHORT_OF_MEMORY);
        return limits->is_stopping ? -ECANCELED : 0;
}

static void end_child(Child *child) {
        struct rusage use = { 0 };

        closep(&child->fd);
        if (child->pid <= 0)
                return;
        (void) kill(child->pid, SIGKILL);
        (void) TEMP_FAILURE_RETRY(wait4(child->pid, NULL, 0, &use));

        int64_t cpu_ns = (use.ru_utime.tv_sec + use.ru_stime.tv_sec) * NS_PER_SEC +
                         (use.ru_utime.tv_usec + use.ru_stime.tv_usec) * NS_PER_US;
        count_use(child, MAX(cpu_ns, child->cpu_ns), 0);
        child->lookup->cpu_ns += child->cpu_ns;
}

static int send_byte(const Child *child, int first_fd, int second_fd) {
        return datagram_send(child->fd, NULL, "", 1, (DatagramFds){ .first = first_fd, .second = second_fd });
}

static int write_request(const LineLookup *lookup, const DebugFile *debug, int fd) {
        const char *path = lookup->file.path;
        char debug_path[PATH_MAX] = "", link[32];

        (void) snprintf(link, sizeof link, "/proc/self/fd/%d", debug->file ? debug->file->fd : -1);
        if (readlink(link, debug_path, sizeof debug_path - 1) < 0)
                debug_path[0] = 0;

        int r = write_all(fd, path, strlen(path) + 1)
                        ?: write_all(fd, debug_path, strlen(debug_path) + 1)
                        ?: write_all(fd, lookup->batch.queries.data, lookup->batch.queries.size);
        return r < 0 ? r : lseek(fd, 0, SEEK_SET) < 0 ? negative_errno() : 0;
}

static int start_child(Child *child, Error *error) {
        const LineLookup *lookup = child->lookup;
        _cleanup_(elf_file_freep) ElfFile *file = NULL;
        _cleanup_(debug_file_deinit) DebugFile debug = { 0 };

        _cleanup_close_ int fd = reopen_regular_file(lookup->file.path_fd);
        _cleanup_close_ int request_fd = memfd_create("lines", MFD_CLOEXEC);
        if (fd < 0 || request_fd < 0)
                return fd < 0 ? fd : negative_errno();

        int r = elf_file_open(fd, &file);
        if (r >= 0)
                r = debug_file_find(file, lookup->file.root_fd, lookup->file.path, &debug);
        if (r >= 0)
                r = write_request(lookup, &debug, request_fd);
        if (r < 0)
                return r;

        child->fd = start_helper(LINES_PROGRAM_NAME, error, &child->pid);
        if (child->fd < 0)
                return child->fd;

        const uint64_t max_bytes = memory_budget_spare(lookup->limits->budget);
        return datagram_send(child->fd, NULL, &max_bytes, sizeof max_bytes, NO_DATAGRAM_FDS)
                       ?: send_byte(child, request_fd, -1)
                       ?: send_byte(child, fd, debug.file ? debug.file->fd : -1);
}

static int take_chain(LineLookup *lookup, Cursor *reply, Error *error) {
        uint32_t index = cursor_u32(reply);
        LineChain chain;

        if (index >= lookup->batch.addresses.count || !line_chain_read(reply, &chain))
                return -EPROTO;
        if (known_lines_memory_bytes(&lookup->found) > lookup->max_found_bytes)
                return error_set(error, -ENOMEM, SHORT_OF_MEMORY);
        return known_lines_put(&lookup->found, lookup->batch.addresses.items[index], &chain);
}

/* The untrusted file has chosen the path, so the child gets nothing but an ELF file. */
static int open_elf_file(int root_fd, const char *path) {
        _cleanup_close_ int path_fd =
                root_fd >= 0 ? open_in_root(root_fd, path, O_PATH) : open(path, O_PATH | O_CLOEXEC);
        _cleanup_close_ int fd = path_fd < 0 ? -1 : reopen_plain_file(path_fd);
        char magic[SELFMAG];

        return fd >= 0 && pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0
                       ? TAKE_FD(fd)
                       : -ENOENT;
}

/* Of the host's files, a container's binary gets only debug files. */
static int give_file(const Child *child, const char *path) {
        int root_fd = child->lookup->file.root_fd;
        _cleanup_close_ int fd = open_elf_file(root_fd, path);

        if (fd < 0 && root_fd >= 0 && startswith(path, DEBUG_FOLDER "/")) {
                _cleanup_close_ int folder_fd = open(DEBUG_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);
                if (folder_fd >= 0)
                        fd = open_elf_file(folder_fd, path + strlen(DEBUG_FOLDER));
        }
        return send_byte(child, fd, -1);
}

/* Returns 1 after the last. */
static int take_reply(Child *child, Cursor reply, Error *error) {
        switch (cursor_u8(&reply)) {
        case LINES_CHAIN:
                return take_chain(child->lookup, &reply, error);
        case LINES_OPEN:
                return give_file(child, cursor_string(&reply));
        case LINES_END: {
                int code = (uint8_t) cursor_u32(&reply);
                if (code == ENOMEM || code == EFBIG)
                        return error_set(error, -ENOMEM, SHORT_OF_MEMORY);
                return code != 0 ? -code : 1;
        }
        default:
                return -EPROTO;
        }
}

static int take_replies(Child *child, Error *error) {
        _cleanup_free_ uint8_t *room = malloc(LINES_MAX_REPLY_BYTES);
        int64_t began_ns = clock_now_ns(CLOCK_MONOTONIC), looked_ns = began_ns;
        int r = room ? 0 : -ENOMEM;

        while (r == 0) {
                ssize_t size = recv(child->fd, room, LINES_MAX_REPLY_BYTES, MSG_DONTWAIT);
                if (size > 0)
                        r = take_reply(child, cursor_make(room, (size_t) size, 0), error);
                else if (size < 0 && errno == EAGAIN)
                        (void) poll(&(struct pollfd){ .fd = child->fd, .events = POLLIN }, 1,
                                    LOOK_INTERVAL_MS);
                else
                        r = error_set(error, -ECHILD,
                                      "its debug information is damaged, or too large for MaxMemory");

                int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
                if (r != 0 || now_ns - looked_ns < LOOK_INTERVAL_MS * NS_PER_MS)
                        continue;
                looked_ns = now_ns;
                r = now_ns - began_ns > DEADLINE_SEC * NS_PER_SEC
                            ? error_set(error, -ETIME, "that takes over %d seconds", DEADLINE_SEC)
                            : check_limits(child, error);
        }
        return MIN(r, 0);
}

int line_lookup_run(LineLookup *lookup, Error *error) {
        Child child = { .lookup = lookup, .fd = -1 };
        int64_t own_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);

        int r = start_child(&child, error) ?: take_replies(&child, error);
        end_child(&child);
        lookup->cpu_ns += clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - own_ns;
        if (!file_was_rewritten(lookup->file.path_fd, &lookup->file.status))
                return r;
        known_lines_deinit(&lookup->found);
        return error_set(error, -ESTALE, "the file was overwritten");
}
