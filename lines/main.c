/* nettraced-lines: reads one file's DWARF or Go table for the daemon, with no privileges and only
 * descriptors. */
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "build-config.h"
#include "common/base/array.h"
#include "common/base/cursor.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/programs.h"
#include "common/lines/source-lines.h"
#include "lines/protocol.h"
#include "lines/sandbox.h"
#include "opener/datagram.h"

#define EXIT_USAGE 2
#define PURPOSE "This program finds source lines and inlined functions for nettraced.\nIt is not run by hand."

static int receive(void *data, size_t size, DatagramFds *fds) {
        if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = HELPER_SOCKET_FD, .events = POLLIN }, 1, -1)) < 0)
                return negative_errno();
        return datagram_receive(HELPER_SOCKET_FD, data, size, fds);
}

static void begin_reply(Buffer *reply, LinesReply kind) {
        buffer_clear(reply);
        buffer_append_u8(reply, (uint8_t) kind);
}

static void append_string(Buffer *reply, const char *text) {
        buffer_append(reply, text, strlen(text) + 1);
}

static int send_reply(const Buffer *reply) {
        return buffer_status(reply) ?: write_all(HELPER_SOCKET_FD, reply->data, reply->size);
}

static int send_chain(void *reply, size_t index, const SourceFrame *frames, size_t count) {
        begin_reply(reply, LINES_CHAIN);
        buffer_append_u32(reply, (uint32_t) index);
        FOREACH_ARRAY(frame, frames, count) {
                buffer_append_u32(reply, frame->line);
                append_string(reply, frame->function ?: "");
                append_string(reply, frame->file);
        }
        return ((const Buffer *) reply)->size > LINES_MAX_REPLY_BYTES ? 0 : send_reply(reply);
}

static int ask_for_file(void *reply, const char *path, const char *build_id) {
        DatagramFds fds = NO_DATAGRAM_FDS;

        begin_reply(reply, LINES_OPEN);
        append_string(reply, path);
        return send_reply(reply) ?: receive(&(char){ 0 }, 1, &fds) ?: fds.first;
}

static int look_up(Cursor request, SourceFiles *files) {
        ARRAY(SourceQuery) queries = { 0 };
        int r = 0;

        files->path = cursor_string(&request);
        files->debug_path = cursor_string(&request);
        if (files->debug_fd < 0)
                files->debug_path = NULL;
        while (r >= 0 && cursor_remaining(&request) > 0) {
                uint64_t address = cursor_u64(&request);
                r = ARRAY_APPEND(&queries,
                                 (SourceQuery){ .address = address, .symbol = cursor_string(&request) });
        }
        if (r >= 0)
                r = source_lines_find(files, queries.items, queries.count, send_chain, files->userdata);
        ARRAY_DEINIT(&queries);
        return r;
}

static int serve(Buffer *reply) {
        _cleanup_(datagram_fds_close) DatagramFds first = NO_DATAGRAM_FDS, fds = NO_DATAGRAM_FDS;
        _cleanup_(buffer_deinit) Buffer request = { 0 };
        uint64_t max_bytes = 0;

        int r = receive(&max_bytes, sizeof max_bytes, &first)
                        ?: sandbox_enter(max_bytes)
                        ?: receive(&(char){ 0 }, 1, &first)
                        ?: receive(&(char){ 0 }, 1, &fds)
                        ?: read_all(first.first, max_bytes, &request);
        if (r < 0)
                return r;
        return look_up(cursor_make(request.data, request.size, 0),
                       &(SourceFiles){ .fd = fds.first,
                                       .debug_fd = fds.second,
                                       .open = ask_for_file,
                                       .userdata = reply,
                                       .max_unpacked_bytes = max_bytes });
}

int main(int argc, char **argv) {
        _cleanup_(buffer_deinit) Buffer reply = { 0 };
        struct stat status;

        if (argc == 2 && (streq(argv[1], "--help") || streq(argv[1], "--version")))
                return puts(streq(argv[1], "--help") ? PURPOSE : LINES_PROGRAM_NAME " " PROJECT_VERSION) < 0;
        if (argc > 1 || fstat(HELPER_SOCKET_FD, &status) < 0 || !S_ISSOCK(status.st_mode)) {
                log_error(PURPOSE);
                return EXIT_USAGE;
        }

        /* systemd sends it to the daemon too, which then still has a chunk to close. */
        (void) signal(SIGTERM, SIG_IGN);
        int r = serve(&reply);
        begin_reply(&reply, LINES_END);
        buffer_append_u32(&reply, r < 0 ? (uint32_t) -r : 0);
        return send_reply(&reply) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
