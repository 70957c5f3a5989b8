/* Follows /tmp/perf-PID.map. Later lines win. */
#include "common/elf/perf-map.h"

#include "daemon/runtimes/followed-file.h"
#include "daemon/runtimes/function-name.h"
#include "daemon/runtimes/python-trampolines.h"

/* The rest of a longer line is passed over. */
#define MAX_LINE_BYTES (32 * KIB)

static void parse_line(Bytes line, FilePiece *piece) {
        PerfMapEntry entry;
        if (!perf_map_parse_line(line, &entry))
                return;

        Code code = {
                .start = entry.start, .size = entry.size_bytes, .since_ns = piece->since_ns, .undated = true
        };
        code_pack(piece->batch, &code, function_name(entry.name));
}

static int64_t parse(FilePiece *piece) {
        Cursor *rest = &piece->content;
        bool inside_line = piece->after_gap || *piece->memo;

        for (;;) {
                const uint8_t *start = rest->data + rest->position,
                              *end = memchr(start, '\n', cursor_remaining(rest));
                if (!end && !inside_line && cursor_remaining(rest) < MAX_LINE_BYTES)
                        break; /* it is still being written */

                Bytes line = cursor_bytes(rest, end ? (size_t) (end - start) : cursor_remaining(rest));
                if (!inside_line)
                        parse_line(line, piece);
                inside_line = !end;
                if (!end)
                        break;
                cursor_skip(rest, 1);
        }
        *piece->memo = inside_line;
        return (int64_t) rest->position;
}

const FileFormat perf_map_format = { .parse = parse, .can_start_anywhere = true };

static bool recognizes(const Clue *clue) {
        return is_generated_code(clue->mapping_path);
}

static void open_map(RuntimeSource *source, const Clue *clue) {
        const char *name = source->target.name.text;
        char path[32];

        source->keeps_frame_pointers = startswith(name, "node") || streq(name, "MainThread");
        (void) snprintf(path, sizeof path, "/tmp/perf-%u.map", source->target.namespace_pid);
        followed_file_open(source, &perf_map_format, path,
                           "have the runtime write a perf map (/tmp/perf-PID.map) or a jitdump");
}

const Runtime perf_map_runtime = {
        .name = "perf map",
        .size_bytes = sizeof(FollowedFile),
        .is_inherited = true,
        .recognizes = recognizes,
        .open = open_map,
        .deinit = followed_file_deinit,
        .sampled = followed_file_sampled,
        .prepare = followed_file_prepare,
        .find_rule = python_trampoline_find_rule,
        .dispatch = followed_file_dispatch,
        .refresh = followed_file_prepare,
};
