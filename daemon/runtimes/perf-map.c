/* /tmp/perf-PID.map: a line `START SIZE NAME` for each piece of code, in hex. Later lines win. */
#include "daemon/runtimes/followed-file.h"
#include "daemon/runtimes/function-name.h"
#include "daemon/runtimes/jvm-flags.h"
#include "daemon/runtimes/python-trampolines.h"

/* The rest of a longer line is passed over. */
#define MAX_LINE_BYTES (32 * KIB)
#define MAX_HEX_DIGITS 16

static int peek(const Cursor *line) {
        Cursor ahead = *line;
        return cursor_u8(&ahead);
}

static int hex_digit(int character) {
        int lower = character | ('a' - 'A');
        return character >= '0' && character <= '9' ? character - '0'
               : lower >= 'a' && lower <= 'f'       ? lower - 'a' + 10
                                                    : -1;
}

/* With the blanks after it. */
static uint64_t read_hex(Cursor *line) {
        Cursor ahead = *line;
        if (bytes_equal_text(cursor_bytes(&ahead, 2), "0x"))
                *line = ahead;

        uint64_t value = 0;
        unsigned count = 0;
        for (; hex_digit(peek(line)) >= 0; count++)
                value = value << 4 | (unsigned) hex_digit(cursor_u8(line));
        if (count == 0 || count > MAX_HEX_DIGITS || (peek(line) != ' ' && peek(line) != '\t'))
                cursor_fail(line);
        while (peek(line) == ' ' || peek(line) == '\t')
                cursor_skip(line, 1);
        return value;
}

static void parse_line(Cursor *line, FilePiece *piece) {
        Code code = { .since_ns = piece->since_ns, .undated = true };
        code.start = read_hex(line);
        code.size = read_hex(line);

        Bytes name = cursor_bytes(line, cursor_remaining(line));
        name.size -= name.size > 0 && name.data[name.size - 1] == '\r';
        if (!line->failed && name.size > 0 && name.data[0] != 0)
                code_pack(piece->batch, &code, function_name(name));
}

static int64_t parse(FilePiece *piece) {
        Cursor *rest = &piece->content;
        bool inside_line = piece->after_gap || *piece->memo;

        for (;;) {
                const uint8_t *start = rest->data + rest->position,
                              *end = memchr(start, '\n', cursor_remaining(rest));
                if (!end && !inside_line && cursor_remaining(rest) < MAX_LINE_BYTES)
                        break; /* it is still being written */

                Cursor line = cursor_split(rest, end ? (size_t) (end - start) : cursor_remaining(rest));
                if (!inside_line)
                        parse_line(&line, piece);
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

static void open_map(Source *source, const Clue *clue) {
        const char *name = source->target.name.text,
                   *advice = "have the runtime write a perf map (/tmp/perf-PID.map) or a jitdump";
        char path[32];

        if (startswith(name, "node") || streq(name, "MainThread")) {
                advice = "start node with --perf-basic-prof --interpreted-frames-native-stack";
                source->keeps_frame_pointers = true;
        } else if (startswith(name, "java")) {
                advice = "run `jcmd PID Compiler.perfmap` before an export";
                jvm_flags_read(source);
        }
        (void) snprintf(path, sizeof path, "/tmp/perf-%u.map", source->target.namespace_pid);
        followed_file_open(source, &perf_map_format, path, advice);
}

const SourceKind perf_map_source = {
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
