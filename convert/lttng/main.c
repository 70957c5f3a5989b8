/* nettraced-lttng: keeps the files that it is sent in a private folder, has a child read them, and removes
 * the folder however the child or the caller ends. */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/cursor.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/paths.h"
#include "convert/lttng/child.h"
#include "convert/lttng/damage.h"

#define EXIT_USAGE 2
#define INCOMING_NAME "incoming"

typedef struct Folder {
        char path[PATH_MAX];
        bool has_metadata[LTTNG_MAX_TRACES], has_stream[LTTNG_MAX_TRACES];
        TraceFile files[LTTNG_MAX_FILES];
        uint32_t file_count;
} Folder;

static void send_with_text(Buffer *out, size_t start, const char *text) {
        lttng_frame_add_text(out, text);
        lttng_frame_end(out, start);
        if (buffer_status(out) == 0)
                (void) write_all(LTTNG_SOCKET_FD, out->data, out->size);
}

static void report_failure(int code, const Error *error) {
        _cleanup_(buffer_deinit) Buffer out = { 0 };
        size_t start = lttng_frame_begin(&out, LTTNG_FAILED);

        buffer_append_u32(&out, (uint32_t) -code);
        send_with_text(&out, start, error_text(error, code));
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
        if (frame.failed || trace >= LTTNG_MAX_TRACES || folder->file_count == LTTNG_MAX_FILES)
                return -EPROTO;

        TraceFile file = { .trace = trace, .is_metadata = is_metadata };
        TracePath path = trace_file_path(&file, folder->file_count);
        folder->files[folder->file_count++] = file;
        (is_metadata ? folder->has_metadata : folder->has_stream)[trace] = true;

        int r = make_parent_folders(path.text);
        return r == 0 && rename(INCOMING_NAME, path.text) < 0 ? negative_errno() : r;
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

static void report_damage(const Folder *folder, const char *reason) {
        _cleanup_(buffer_deinit) Buffer out = { 0 };
        Damage damage = damage_find(folder->files, folder->file_count);
        size_t start = lttng_frame_begin(&out, LTTNG_DAMAGED);

        buffer_append_u32(&out, damage.file);
        buffer_append_u64(&out, damage.offset);
        send_with_text(&out, start, reason);
}

static int read_traces(const Folder *folder, Error *error) {
        uint32_t traces[LTTNG_MAX_TRACES];
        Reading reading = { .traces = traces };

        for (uint32_t trace = 0; trace < LTTNG_MAX_TRACES; trace++)
                if (folder->has_stream[trace] && folder->has_metadata[trace])
                        traces[reading.count++] = trace;
                else if (folder->has_stream[trace])
                        reading.traces_without_metadata++;

        int r = child_read(&reading, 0, error);
        if (r != -EBADMSG)
                return r;
        report_damage(folder, error->message);
        return 0;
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
                r = read_traces(&folder, error);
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
