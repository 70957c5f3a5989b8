/* jit-PID.dump: binary records with times. The process maps the file executable, to show where it is. */
#include "common/base/text.h"
#include "daemon/runtimes/followed-file.h"
#include "daemon/runtimes/function-name.h"
#include "daemon/runtimes/python-trampolines.h"

#define MAGIC 0x4a695444
#define HEADER_BYTES 40
#define HEADER_FLAGS_OFFSET 32
#define FLAG_CYCLE_COUNTER 1
#define RECORD_HEADER_BYTES 16
#define CODE_LOAD 0
/* Enough of a record for its fields and name. The machine code after them is not read. */
#define MAX_LOAD_BYTES (2 * MAX_CODE_NAME_BYTES)

/* The memo. */
enum {
        BEFORE_HEADER,
        MONOTONIC_TIMES,
        OTHER_TIMES,
};

static void parse_load(Cursor *record, uint64_t time, FilePiece *piece) {
        Code code = { .since_ns = (int64_t) time };
        if (*piece->memo == OTHER_TIMES || time > (uint64_t) piece->now_ns)
                code = (Code){ .since_ns = piece->since_ns, .undated = true };

        cursor_skip(record, 2 * sizeof(uint32_t) + sizeof(uint64_t)); /* pid, tid, the address again */
        code.start = cursor_u64(record);
        code.size = cursor_u64(record);
        (void) cursor_u64(record); /* its number */

        Bytes name = cursor_bytes(record, cursor_remaining(record));
        name.size = strnlen((const char *) name.data, name.size);
        if (name.size > 0)
                code_pack(piece->batch, &code, function_name(name));
}

static int64_t parse_header(FilePiece *piece) {
        Cursor header = cursor_split(&piece->content, HEADER_BYTES);
        if (header.failed)
                return 0;

        uint32_t magic = cursor_u32(&header);
        (void) cursor_u32(&header); /* the version */
        uint32_t size = cursor_u32(&header);
        if (magic != MAGIC || size < HEADER_BYTES)
                return -EBADMSG;
        cursor_seek(&header, HEADER_FLAGS_OFFSET);
        *piece->memo = cursor_u64(&header) & FLAG_CYCLE_COUNTER ? OTHER_TIMES : MONOTONIC_TIMES;
        return size;
}

static int64_t parse(FilePiece *piece) {
        Cursor *rest = &piece->content;
        int64_t used = *piece->memo == BEFORE_HEADER ? parse_header(piece) : 0;

        while (*piece->memo != BEFORE_HEADER) {
                cursor_seek(rest, (uint64_t) used);
                uint32_t kind = cursor_u32(rest), size = cursor_u32(rest);
                uint64_t time = cursor_u64(rest);
                if (rest->failed)
                        break;
                if (size < RECORD_HEADER_BYTES)
                        return -EBADMSG;

                if (kind == CODE_LOAD) {
                        Cursor record = cursor_split(
                                rest, MIN(size - RECORD_HEADER_BYTES, (uint32_t) MAX_LOAD_BYTES));
                        if (record.failed)
                                break;
                        parse_load(&record, time - (uint64_t) piece->clock_offset_ns, piece);
                }
                used += size;
        }
        return used;
}

const FileFormat jitdump_format = { .parse = parse, .has_times = true };

static bool recognizes(const Clue *clue) {
        return startswith(path_basename(clue->mapping_path), "jit-") && endswith(clue->mapping_path, ".dump");
}

static void open_dump(RuntimeSource *source, const Clue *clue) {
        followed_file_open(source, &jitdump_format, clue->mapping_path, "its jitdump could not be found");
}

const Runtime jitdump_runtime = {
        .name = "jitdump",
        .size_bytes = sizeof(FollowedFile),
        .is_inherited = true,
        .recognizes = recognizes,
        .open = open_dump,
        .deinit = followed_file_deinit,
        .sampled = followed_file_sampled,
        .prepare = followed_file_prepare,
        .find_rule = python_trampoline_find_rule,
        .dispatch = followed_file_dispatch,
        .refresh = followed_file_prepare,
};
