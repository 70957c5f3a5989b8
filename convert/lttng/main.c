/* nettraced-lttng: keeps the files that it is sent in a private folder, has a child read them, and removes
 * the folder however the child or the caller ends. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/base/cursor.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/paths.h"
#include "convert/lttng/graph.h"
#include "convert/lttng/protocol.h"

#define EXIT_USAGE 2
#define INCOMING_NAME "incoming"
/* Damage can make babeltrace2 allocate an array of any length. */
#define MAX_DATA_BYTES GIB

typedef struct Folder {
        char path[PATH_MAX];
        bool has_metadata[LTTNG_MAX_TRACES], has_stream[LTTNG_MAX_TRACES];
        uint32_t file_count;
} Folder;

static void report_failure(int code, const Error *error) {
        _cleanup_(buffer_deinit) Buffer out = { 0 };
        size_t start = lttng_frame_begin(&out, LTTNG_FAILED);

        buffer_append_u32(&out, (uint32_t) -code);
        lttng_frame_add_text(&out, error_text(error, code));
        lttng_frame_end(&out, start);
        if (buffer_status(&out) == 0)
                (void) write_all(LTTNG_SOCKET_FD, out.data, out.size);
}

static int cannot_unpack(int code, Error *error) {
        return error_set(error, code, "holds LTTng events, which cannot be unpacked in %s: %m. Set TMPDIR",
                         temporary_folder());
}

static int receive_frame(Buffer *content, uint32_t *ret_kind) {
        uint32_t header[2];

        buffer_clear(content);
        if (fread(header, sizeof header, 1, stdin) != 1 || header[1] > LTTNG_MAX_FRAME_BYTES)
                return -EPIPE;
        if (!buffer_reserve(content, header[1]))
                return -ENOMEM;
        content->size = fread(content->data, 1, header[1], stdin);
        *ret_kind = header[0];
        return content->size == header[1] ? 0 : -EPIPE;
}

static int keep_incoming(Folder *folder, Cursor frame) {
        uint32_t trace = cursor_u32(&frame);
        bool is_metadata = cursor_u8(&frame);
        char path[32];
        if (frame.failed || trace >= LTTNG_MAX_TRACES)
                return -EPROTO;

        if (is_metadata)
                (void) snprintf(path, sizeof path, "%u/metadata", trace);
        else
                (void) snprintf(path, sizeof path, "%u/%u", trace, folder->file_count++);
        (is_metadata ? folder->has_metadata : folder->has_stream)[trace] = true;

        int r = make_parent_folders(path);
        return r == 0 && rename(INCOMING_NAME, path) < 0 ? negative_errno() : r;
}

static int receive_files(Folder *folder, Error *error) {
        _cleanup_(buffer_deinit) Buffer content = { 0 };
        _cleanup_close_ int fd = -1;

        for (;;) {
                uint32_t kind;
                int r = receive_frame(&content, &kind);
                if (r < 0 || kind == LTTNG_READ)
                        return r;

                if (fd < 0 && (fd = open(INCOMING_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
                        r = negative_errno();
                else if (kind == LTTNG_FILE_DATA)
                        r = write_all(fd, content.data, content.size);
                else {
                        closep(&fd);
                        r = keep_incoming(folder, cursor_make(content.data, content.size, 0));
                }
                if (r < 0)
                        return cannot_unpack(r, error);
        }
}

static void limit_child(void) {
        struct rlimit files;

        (void) prctl(PR_SET_PDEATHSIG, SIGKILL);
        (void) prctl(PR_SET_DUMPABLE, 0);
#ifndef __SANITIZE_ADDRESS__
        (void) setrlimit(RLIMIT_DATA, &(struct rlimit){ MAX_DATA_BYTES, MAX_DATA_BYTES });
#endif
        /* All streams are open at once. */
        if (getrlimit(RLIMIT_NOFILE, &files) == 0)
                (void) setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

        /* What babeltrace2 prints as it aborts is of no use to the user. */
        _cleanup_close_ int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
        (void) dup2(null_fd, STDOUT_FILENO);
        (void) dup2(null_fd, STDERR_FILENO);
}

static int read_traces(const Folder *folder, Error *error) {
        uint32_t traces[LTTNG_MAX_TRACES], count = 0, without_metadata = 0;

        for (uint32_t trace = 0; trace < LTTNG_MAX_TRACES; trace++)
                if (folder->has_stream[trace] && folder->has_metadata[trace])
                        traces[count++] = trace;
                else if (folder->has_stream[trace])
                        without_metadata++;
        return graph_send_events(traces, count, without_metadata, error);
}

static int read_in_child(const Folder *folder, Error *error) {
        int status;
        (void) signal(SIGCHLD, SIG_DFL);
        pid_t child = fork();

        if (child == 0) {
                limit_child();
                int r = read_traces(folder, error);
                if (r < 0)
                        report_failure(r, error);
                _exit(EXIT_SUCCESS);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0)
                return error_set(error, errno, "holds LTTng events, but their reader cannot be started: %m");
        if (status == 0)
                return 0;
        return error_set(error, -EBADMSG, "is damaged in its LTTng folder: babeltrace2 %s",
                         WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF ? "makes no progress on it"
                                                                            : "crashes on it");
}

static int run(Error *error) {
        Folder folder = { 0 };
        _cleanup_free_ char *parent = realpath(temporary_folder(), NULL);
        if (!parent)
                return cannot_unpack(errno, error);

        (void) snprintf(folder.path, sizeof folder.path, "%s/" LTTNG_PROGRAM "-XXXXXX", parent);
        if (!mkdtemp(folder.path))
                return cannot_unpack(errno, error);

        int r = chdir(folder.path) < 0 ? cannot_unpack(errno, error) : receive_files(&folder, error);
        if (r == 0)
                r = read_in_child(&folder, error);
        remove_folder_tree(folder.path);
        return r;
}

int main(int argc, char **argv) {
        static const int ignored[] = { SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGXFSZ };
        struct stat status;
        Error error = { 0 };

        if (argc > 1 || fstat(LTTNG_SOCKET_FD, &status) < 0 || !S_ISSOCK(status.st_mode)) {
                log_error("tracectl starts this program to read the LTTng events of a perfcollect archive.\n"
                          "It is not run by hand. Run: tracectl events FILE");
                return EXIT_USAGE;
        }

        /* What ends the caller closes the socket, and that ends this program, after it has cleaned up. */
        (void) setsid();
        FOREACH_ARRAY(number, ignored, ELEMENTSOF(ignored))
                (void) signal(*number, SIG_IGN);

        int r = run(&error);
        if (r < 0)
                report_failure(r, &error);
        return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
