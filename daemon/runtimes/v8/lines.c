/* Turns positions in scripts into lines. */
#include "daemon/runtimes/interpreters/late-descriptions.h"
#include "daemon/runtimes/v8/v8.h"

/* A longer script has no lines. The TypeScript compiler has 9 million characters. */
#define MAX_SCRIPT_LENGTH (32 * MIB)
/* Beyond this, a script's lines are left for later. Each read counts as at least a part. */
#define READ_BYTES_PER_SEC (16 * MIB)
/* Of the memory for names, for one process. */
#define LINES_SHARE 8

typedef struct Script {
        size_t count;
        uint32_t ends[];
} Script;

void v8_lines_deinit(V8Lines *lines, SourceHost *host) {
        ID_MAP_FOREACH(entry, &lines->scripts)
                free(entry->pointer);
        id_map_deinit(&lines->scripts);
        memory_budget_charge(host->options.budget, MEMORY_CODE_NAMES,
                             -(ssize_t) TAKE_GENERIC(lines->held_bytes, 0));
}

static void append_ends(Buffer *ends, Bytes text, size_t unit_bytes, size_t start) {
        for (const uint8_t *at = text.data, *end = at + text.size;
             at < end && (at = memchr(at, '\n', (size_t) (end - at))); at++) {
                size_t offset = (size_t) (at - text.data);
                if (unit_bytes == 1 || (offset % 2 == 0 && at + 1 < end && at[1] == 0))
                        buffer_append_u32(ends, (uint32_t) (start + offset / unit_bytes));
        }
}

/* Returns whether it could. */
static bool read_part(InterpretedProcess *process, struct interpreter_frame frame, size_t part,
                      Buffer *ends) {
        _cleanup_(buffer_deinit) Buffer answer = { 0 };
        RuntimeSource *source = &process->source;

        frame.flags &= V8_FRAME_IS_OPTIMIZED | V8_FRAME_IS_INLINED | UINT8_MAX << V8_FRAME_INDEX_SHIFT;
        frame.flags |= V8_FRAME_IS_SOURCE | (uint32_t) part << V8_FRAME_PART_SHIFT;
        late_descriptions_read(source->host->options.errands, &source->target, &process->entry, &frame, 1,
                               &answer);

        Cursor cursor = cursor_make(answer.data, answer.size, 0);
        cursor_copy(&cursor, &frame, sizeof frame);
        const Description description = description_read(&cursor);
        append_ends(ends, description.pieces[V8_PIECE_FILE],
                    description.numbers[V8_NUMBER_WIDE_PIECES] ? 2 : 1, part * V8_SOURCE_PART_LENGTH);
        return !cursor.failed && !ends->failed;
}

static bool may_read(V8Lines *lines, size_t bytes) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        if (now_ns - lines->since_ns >= NS_PER_SEC) {
                lines->since_ns = now_ns;
                lines->read_bytes = 0;
        }
        if (lines->read_bytes >= READ_BYTES_PER_SEC)
                return false;
        lines->read_bytes += MAX(bytes, (size_t) V8_SOURCE_PART_LENGTH);
        return true;
}

static size_t max_held_bytes(const SourceHost *host) {
        return memory_budget_limit(host->options.budget, MEMORY_CODE_NAMES) / LINES_SHARE;
}

static const Script *keep(V8Lines *lines, SourceHost *host, uint64_t key, const Buffer *ends) {
        size_t bytes = sizeof(Script) + ends->size + 2 * sizeof(IdMapEntry);

        if (lines->held_bytes + bytes > max_held_bytes(host))
                v8_lines_deinit(lines, host);

        _cleanup_free_ Script *script = malloc(sizeof *script + ends->size);
        if (!script || !memory_budget_take(host->options.budget, MEMORY_CODE_NAMES, bytes))
                return NULL;
        lines->held_bytes += bytes;
        script->count = ends->size / sizeof *script->ends;
        if (ends->size > 0)
                memcpy(script->ends, ends->data, ends->size);
        return id_map_put(&lines->scripts, key, script) < 0 ? NULL : TAKE_PTR(script);
}

/* The last line ends with the text. */
static const Script *read_script(V8Lines *lines, InterpretedProcess *process, struct interpreter_frame frame,
                                 const Description *description) {
        _cleanup_(buffer_deinit) Buffer ends = { 0 };
        uint64_t length = description->numbers[V8_NUMBER_SOURCE_LENGTH];

        frame.identity = description->numbers[V8_NUMBER_SCRIPT];
        if (frame.identity == 0 || length > MAX_SCRIPT_LENGTH || !interpreted_process_may_be_read(process) ||
            !may_read(lines, length) || target_refresh(&process->source.target) < 0)
                return NULL;
        for (size_t part = 0; part * V8_SOURCE_PART_LENGTH < length; part++) {
                if (!read_part(process, frame, part, &ends))
                        return NULL;
                if (ends.size > max_held_bytes(process->source.host)) /* it is not read again */
                        return keep(lines, process->source.host, frame.identity, &(Buffer){ 0 });
        }
        buffer_append_u32(&ends, (uint32_t) length);
        return ends.failed ? NULL : keep(lines, process->source.host, frame.identity, &ends);
}

uint32_t v8_lines_find(V8Lines *lines, InterpretedProcess *process, const struct interpreter_frame *frame,
                       const Description *description, int32_t position) {
        const Script *script = id_map_get(&lines->scripts, description->numbers[V8_NUMBER_SCRIPT])
                                       ?: read_script(lines, process, *frame, description);
        if (!script)
                return 0;

        uint64_t wanted = position >= 0 ? (uint64_t) position : description->numbers[V8_NUMBER_START];
        size_t low = 0;
        for (size_t high = script->count; low < high;) {
                size_t middle = (low + high) / 2;
                if (script->ends[middle] < wanted)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low < script->count ? (uint32_t) (description->numbers[V8_NUMBER_FIRST_LINE] + low + 1) : 0;
}
