#include "convert/read/perf/lttng.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/id-map.h"
#include "common/base/programs.h"
#include "common/base/text.h"
#include "convert/lttng/protocol.h"

#define METADATA_NAME "metadata"
/* It all goes to a temporary folder. */
#define MAX_UNPACKED_GIB 16
/* Paths are kept only for messages. */
#define MAX_PATH_BYTES 512

struct Lttng {
        ReadContext *context;
        pid_t pid;
        int socket_fd; /* `replies` owns it */
        ByteStream *replies;
        Buffer frame;
        Interner folders;
        bool has_metadata[LTTNG_MAX_TRACES]; /* by folder */
        ARRAY(char *) paths;                 /* of the files that were whole */
        uint64_t unpacked_bytes;

        ARRAY(uint32_t) types; /* their ids in the catalog */
        IdMap processes;       /* by pid: the id in the catalog, plus 1 */
        Event first;
        bool holds_first;
};

bool lttng_writes(const char *path) {
        const char *name = path_basename(path);
        return (strstr(path, "ust/") || strstr(path, "kernel/")) &&
               (streq(name, METADATA_NAME) ||
                (fnmatch("*_*[0-9]", name, 0) == 0 && startswith(name, "chan")));
}

static int spawn(const char *path, int socket_fd, pid_t *ret_pid) {
        posix_spawn_file_actions_t actions;
        char name[] = LTTNG_PROGRAM;

        int r = posix_spawn_file_actions_init(&actions);
        if (r != 0)
                return -r;
        r = posix_spawn_file_actions_adddup2(&actions, socket_fd, LTTNG_SOCKET_FD);
        if (r == 0)
                r = posix_spawn(ret_pid, path, &actions, NULL, (char *[]){ name, NULL }, environ);
        (void) posix_spawn_file_actions_destroy(&actions);
        return -r;
}

DEFINE_CLEANUP(Lttng *, lttng_free)

int lttng_new_on_socket(ReadContext *context, int socket_fd, Lttng **ret) {
        _cleanup_(lttng_freep) Lttng *lttng = calloc(1, sizeof *lttng);
        if (!lttng) {
                closep(&socket_fd);
                return -ENOMEM;
        }

        lttng->context = context;
        lttng->socket_fd = socket_fd;
        int r = byte_stream_from_fd(socket_fd, UINT64_MAX, &lttng->replies);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(lttng);
        return 0;
}

int lttng_new(ReadContext *context, Error *error, Lttng **ret) {
        _cleanup_(lttng_freep) Lttng *lttng = NULL;
        _cleanup_free_ char *path = NULL;
        int fds[2];

        int r = find_program(LTTNG_PROGRAM, error, &path);
        if (r < 0)
                return error_set(error, r, "holds LTTng events, but %.*s", (int) strlen(error->message) - 1,
                                 error->message);
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0)
                return error_set(error, errno, "cannot be read: %m");

        _cleanup_close_ int their_fd = fds[1];
        r = lttng_new_on_socket(context, fds[0], &lttng);
        if (r < 0)
                return r;
        r = spawn(path, their_fd, &lttng->pid);
        if (r < 0)
                return error_set(error, r, "holds LTTng events, but %s cannot be started: %m", path);
        *ret = TAKE_PTR(lttng);
        return 0;
}

void lttng_free(Lttng *lttng) {
        if (!lttng)
                return;

        /* When the socket closes, the program removes its folder and ends. */
        byte_stream_free(lttng->replies);
        while (lttng->pid > 0 && waitpid(lttng->pid, NULL, 0) < 0 && errno == EINTR)
                continue;
        buffer_deinit(&lttng->frame);
        interner_deinit(&lttng->folders);
        ARRAY_FOREACH(path, &lttng->paths)
                free(*path);
        ARRAY_DEINIT(&lttng->paths);
        ARRAY_DEINIT(&lttng->types);
        id_map_deinit(&lttng->processes);
        free(lttng);
}

static int broke_off(Error *error) {
        return error_set(error, -EPROTO,
                         "holds LTTng events, but " LTTNG_PROGRAM " broke off. Check that it and "
                         "libbabeltrace2 are installed");
}

/* The frame is valid until the next one. A failure that it tells of is returned. */
static int receive(Lttng *lttng, Error *error, uint32_t *ret_kind, Cursor *ret_frame) {
        Bytes bytes;
        if (byte_stream_peek(lttng->replies, LTTNG_FRAME_HEADER_BYTES, error, &bytes) < 0)
                return broke_off(error);

        Cursor cursor = cursor_make(bytes.data, bytes.size, 0);
        uint32_t kind = cursor_u32(&cursor), size = cursor_u32(&cursor);
        size_t whole_bytes = LTTNG_FRAME_HEADER_BYTES + (size_t) size;
        if (cursor.failed || size > LTTNG_MAX_FRAME_BYTES ||
            byte_stream_peek(lttng->replies, whole_bytes, error, &bytes) < 0 || bytes.size < whole_bytes)
                return broke_off(error);

        byte_stream_skip(lttng->replies, whole_bytes);
        cursor = cursor_make(bytes.data, whole_bytes, 0);
        cursor_skip(&cursor, LTTNG_FRAME_HEADER_BYTES);
        if (kind == LTTNG_FAILED) {
                uint32_t code = cursor_u32(&cursor);
                return error_set(error, (int) MIN(code, EHWPOISON), "%s", cursor_string(&cursor));
        }
        *ret_kind = kind;
        *ret_frame = cursor;
        return 0;
}

static int send_frame(Lttng *lttng, LttngFrameKind kind, Bytes content, Error *error) {
        Buffer *frame = &lttng->frame;

        buffer_clear(frame);
        size_t start = lttng_frame_begin(frame, kind);
        buffer_append(frame, content.data, content.size);
        lttng_frame_end(frame, start);
        if (buffer_status(frame) < 0)
                return -ENOMEM;

        for (size_t done = 0; done < frame->size;) {
                ssize_t sent = send(lttng->socket_fd, frame->data + done, frame->size - done, MSG_NOSIGNAL);
                if (sent >= 0)
                        done += (size_t) sent;
                else if (errno != EINTR) {
                        /* It may have said why before it left. */
                        uint32_t reply_kind;
                        Cursor reply;
                        (void) shutdown(lttng->socket_fd, SHUT_WR);
                        int r = receive(lttng, error, &reply_kind, &reply);
                        return r < 0 ? r : broke_off(error);
                }
        }
        return 0;
}

int lttng_add_file(Lttng *lttng, const char *path, ByteStream *content, Error *error) {
        const char *name = path_basename(path);
        struct __attribute__((packed)) {
                uint32_t trace;
                bool is_metadata;
        } whole = { .is_metadata = streq(name, METADATA_NAME) };
        uint32_t trace;

        if (interner_put(&lttng->folders, path, (size_t) (name - path), &trace) < 0)
                return -ENOMEM;
        if (trace >= LTTNG_MAX_TRACES || lttng->paths.count == LTTNG_MAX_FILES)
                return error_set(error, -EFBIG,
                                 "holds more than %d LTTng traces or %d of their files. Zip fewer of them",
                                 LTTNG_MAX_TRACES, LTTNG_MAX_FILES);
        whole.trace = trace;

        for (;;) {
                Bytes bytes;
                int r = byte_stream_peek(content, 1, error, &bytes);
                if (r < 0)
                        return r;
                if (bytes.size == 0)
                        break;

                lttng->unpacked_bytes += bytes.size;
                if (lttng->unpacked_bytes > MAX_UNPACKED_GIB * GIB)
                        return error_set(error, -EFBIG,
                                         "holds more than %d GiB of LTTng events. Record a shorter time",
                                         MAX_UNPACKED_GIB);
                r = send_frame(lttng, LTTNG_FILE_DATA, bytes, error);
                if (r < 0)
                        return r;
                byte_stream_skip(content, bytes.size);
        }
        if (content->cut_short)
                return 0;

        char *kept = strndup(path, MAX_PATH_BYTES);
        if (!kept || ARRAY_APPEND(&lttng->paths, kept) < 0) {
                free(kept);
                return -ENOMEM;
        }
        lttng->has_metadata[trace] |= whole.is_metadata;
        return send_frame(lttng, LTTNG_FILE_WHOLE, (Bytes){ (const uint8_t *) &whole, sizeof whole }, error);
}

const char *lttng_folder_without_metadata(const Lttng *lttng) {
        for (uint32_t trace = 0; trace < MIN(interner_count(&lttng->folders), LTTNG_MAX_TRACES); trace++)
                if (!lttng->has_metadata[trace])
                        return interner_get_text(&lttng->folders, trace);
        return NULL;
}

static int take_damage(const Lttng *lttng, Cursor *frame, Error *error) {
        uint32_t file = cursor_u32(frame);
        uint64_t offset = cursor_u64(frame);
        const char *reason = cursor_string(frame);

        if (file >= lttng->paths.count)
                return error_set(error, -EBADMSG, "is damaged in its LTTng folder: %s", reason);
        const char *path = lttng->paths.items[file];
        if (streq(path_basename(path), METADATA_NAME))
                return error_set(error, -EBADMSG, "is damaged in its LTTng folder, in %s: %s", path, reason);
        return error_set(error, -EBADMSG,
                         "is damaged in its LTTng folder, at or after byte %" PRIu64 " of %s: %s", offset,
                         path, reason);
}

static int take_type(Lttng *lttng, Cursor *frame, Error *error) {
        Catalog *catalog = lttng->context->catalog;
        RecordType type = { 0 };
        uint32_t id;

        type.id = cursor_u32(frame);
        type.version = cursor_u16(frame);
        type.pointer_bytes = cursor_u8(frame);
        if (type.pointer_bytes != 4 && type.pointer_bytes != 8)
                return broke_off(error);
        if (catalog_put_text(catalog, bytes_of_text(cursor_string(frame)), &type.provider) < 0 ||
            catalog_put_text(catalog, bytes_of_text(cursor_string(frame)), &type.name) < 0 ||
            catalog_put_text(catalog, cursor_bytes(frame, cursor_remaining(frame)), &type.fields) < 0 ||
            catalog_put_record_type(catalog, &type, &id) < 0)
                return -ENOMEM;
        return ARRAY_APPEND(&lttng->types, id);
}

/* Events tell only their thread's name. A process goes by the first one until its main thread is seen. */
static int find_thread(Lttng *lttng, uint32_t pid, uint32_t tid, const char *name, uint32_t *ret_thread) {
        Catalog *catalog = lttng->context->catalog;
        Thread thread = { .tid = tid != 0 ? tid : pid };
        if (catalog_put_text(catalog, bytes_of_text(name), &thread.name) < 0)
                return -ENOMEM;

        uint64_t known = id_map_get_number(&lttng->processes, pid);
        if (known != 0)
                thread.process = (uint32_t) (known - 1);
        else {
                Process process = { .pid = pid,
                                    .namespace_pid = pid,
                                    .name = thread.name,
                                    .scope = catalog_new_scope(catalog) };
                if (catalog_put_process(catalog, &process, &thread.process) < 0 ||
                    id_map_put_number(&lttng->processes, pid, (uint64_t) thread.process + 1) < 0)
                        return -ENOMEM;
                catalog_process(catalog, thread.process)->scope = 0;
        }
        if (tid == pid)
                catalog_process(catalog, thread.process)->name = thread.name;
        return catalog_put_thread(catalog, &thread, ret_thread);
}

static int take_event(Lttng *lttng, Cursor *frame, Error *error, Event *ret) {
        uint64_t time_ns = cursor_u64(frame);
        uint32_t type = cursor_u32(frame), pid = cursor_u32(frame), tid = cursor_u32(frame), thread;
        const char *name = cursor_string(frame);

        if (frame->failed || type >= lttng->types.count || time_ns >= INT64_MAX)
                return broke_off(error);
        if (find_thread(lttng, pid, tid, name, &thread) < 0)
                return -ENOMEM;
        *ret = (Event){
                .kind = EVENT_RECORD,
                .time_ns = (int64_t) time_ns,
                .record = { thread, lttng->types.items[type], cursor_bytes(frame, cursor_remaining(frame)) },
        };
        return 1;
}

static void take_end(Lttng *lttng, Cursor *frame) {
        Warnings *warnings = &lttng->context->warnings;
        uint64_t events = cursor_u64(frame), packets = cursor_u64(frame);
        uint32_t traces = cursor_u32(frame);

        if (events > 0 || packets > 0)
                warnings_add(warnings,
                             "lacks %" PRIu64 " events and %" PRIu64
                             " packets of events, which LTTng discarded "
                             "when its buffers were full",
                             events, packets);
        if (traces > 0)
                warnings_add(warnings,
                             "lacks the metadata of %" PRIu32 " of its LTTng traces, which are left out",
                             traces);
}

int lttng_next(Lttng *lttng, Error *error, Event *ret) {
        if (TAKE_GENERIC(lttng->holds_first, false)) {
                *ret = lttng->first;
                return 1;
        }
        for (;;) {
                uint32_t kind;
                Cursor frame;
                int r = receive(lttng, error, &kind, &frame);
                if (r < 0)
                        return r;
                if (kind == LTTNG_EVENT)
                        return take_event(lttng, &frame, error, ret);
                if (kind == LTTNG_DAMAGED)
                        return take_damage(lttng, &frame, error);
                if (kind == LTTNG_END) {
                        take_end(lttng, &frame);
                        return 0;
                }
                r = kind == LTTNG_TYPE ? take_type(lttng, &frame, error) : broke_off(error);
                if (r < 0)
                        return r;
        }
}

int lttng_start(Lttng *lttng, Error *error, int64_t *ret_start_ns) {
        int r = send_frame(lttng, LTTNG_READ, bytes_of_text(""), error);
        if (r < 0)
                return r;
        r = lttng_next(lttng, error, &lttng->first);
        if (r <= 0)
                return r;
        lttng->holds_first = true;
        *ret_start_ns = lttng->first.time_ns;
        return 1;
}
