/* Learns a process's functions from its samples, and names their frames. */

#include <assert.h>
#include <bpf/bpf.h>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "daemon/runtimes/interpreters/interpreted-private.h"
#include "daemon/runtimes/interpreters/late-descriptions.h"

/* One process's functions are aged at this part of the memory for names, so it holds at most two such. */
#define NAMES_SHARE 8
#define MAX_NAME_BYTES KIB
#define MAX_PATH_BYTES (4 * KIB)
/* Beyond this, frames have no lines. Real programs stay far below it. */
#define LINE_TABLE_BYTES_PER_SEC (64 * MIB)
#define ENTRY_RETRY_NS NS_PER_SEC

static size_t held_bytes(const InterpretedProcess *process) {
        return process->functions.newer_bytes + process->functions.older_bytes;
}

static void age(InterpretedProcess *process) {
        function_table_age(&process->functions, process->source.host);
        interpreted_process_enter(process, BPF_EXIST);
}

static void age_largest(InterpretedProcess *process) {
        ID_MAP_FOREACH(entry, &process->source.host->registered)
                if (held_bytes(entry->pointer) > held_bytes(process))
                        process = entry->pointer;
        memory_budget_report_shortage(process->source.host->options.budget, MEMORY_CODE_NAMES);
        age(process);
}

/* For what holds only for a moment: that code with no identity is at an address, or that a function can't be
 * described. */
static uint64_t passing_key_of(const struct interpreter_frame *frame, int64_t time_ns) {
        return hash_u64(frame->code,
                        hash_u64(frame->owner ^ frame->identity, (uint64_t) (time_ns / NS_PER_SEC)));
}

static bool read_names(InterpretedProcess *process, const Description *description) {
        buffer_clear(&process->function);
        buffer_clear(&process->file);
        return interpreter_of(process)->name(description, &process->function, &process->file) &&
               process->function.size > 0;
}

/* `description` is NULL if there is none to be had. */
static void learn(InterpretedProcess *process, const struct interpreter_frame *frame, int64_t time_ns,
                  const Description *description) {
        SourceHost *host = process->source.host;

        if (description && !read_names(process, description))
                description = NULL;
        if (process->functions.newer_bytes >
            memory_budget_limit(host->options.budget, MEMORY_CODE_NAMES) / NAMES_SHARE)
                age(process);

        uint64_t key = description && frame->identity != 0 ? frame->identity : passing_key_of(frame, time_ns);
        /* Only the second ageing frees what was newer. */
        for (int tries = 2; function_table_put(&process->functions, host, key, interpreter_of(process)->kind,
                                               description) < 0 &&
                            tries > 0;
             tries--)
                age_largest(process);
}

void interpreted_frames_read(InterpretedProcess *process, Cursor cursor, int64_t time_ns, bool are_final,
                             FrameList *frames) {
        for (frames->count = 0; cursor_remaining(&cursor) > 0 && frames->count < ELEMENTSOF(frames->items);) {
                struct interpreter_frame *frame = &frames->items[frames->count];
                cursor_copy(&cursor, frame, sizeof *frame);
                if (frame->flags & FRAME_IS_DESCRIBED) {
                        _cleanup_(buffer_deinit) Buffer room = { 0 };
                        Description description = description_read(&cursor);
                        if (!cursor.failed && interpreter_of(process)->condense)
                                interpreter_of(process)->condense(facts_of(process), frame, &description,
                                                                  &room);
                        if (!cursor.failed)
                                learn(process, frame, time_ns, &description);
                } else if (are_final)
                        learn(process, frame, time_ns, NULL);
                frames->count += !cursor.failed;
        }
}

const InterpretedFunction *interpreted_function_of(const InterpretedProcess *process,
                                                   const struct interpreter_frame *frame, int64_t time_ns) {
        return function_table_get(&process->functions, frame->identity)
                       ?: function_table_get(&process->functions, passing_key_of(frame, time_ns));
}

static bool is_listed(const FrameList *frames, const struct interpreter_frame *frame) {
        FOREACH_ARRAY(each, frames->items, frames->count)
                if (each->code == frame->code && each->owner == frame->owner &&
                    each->identity == frame->identity)
                        return true;
        return false;
}

void interpreted_frames_learn_missing(InterpretedProcess *process, const FrameList *frames, int64_t time_ns) {
        _cleanup_(buffer_deinit) Buffer answer = { 0 };
        RuntimeSource *source = &process->source;
        FrameList missing;

        missing.count = 0;
        FOREACH_ARRAY(frame, frames->items, frames->count)
                if (!(frame->flags & FRAME_IS_HIDDEN) && !interpreted_function_of(process, frame, time_ns) &&
                    !is_listed(&missing, frame))
                        missing.items[missing.count++] = *frame;
        if (missing.count == 0 || !interpreted_process_may_be_read(process) ||
            target_refresh(&source->target) < 0)
                return;

        /* With what BPF has learned. */
        struct interpreter entry;
        if (bpf_map_lookup_elem(source->host->interpreters_fd, &source->target.pid, &entry) < 0 ||
            entry.registration != process->entry.registration)
                return;
        late_descriptions_read(source->host->options.errands, &source->target, &entry, missing.items,
                               missing.count, &answer);
        interpreted_frames_read(process, cursor_make(answer.data, answer.size, 0), time_ns, true, &missing);
}

struct interpreted interpreted_head_read(const InterpretedProcess *process, const CapturedSample *sample,
                                         Cursor *ret_rest) {
        struct interpreted head;

        *ret_rest = cursor_make(sample->interpreted.data, sample->interpreted.size, 0);
        cursor_copy(ret_rest, &head, sizeof head);
        return head.registration == process->entry.registration
                       ? head
                       : (struct interpreted){ .outcome = WALK_NOT_TRIED };
}

/* The sample may have to wait, and by then the process may be gone. */
void interpreted_process_sampled(RuntimeSource *source, const CapturedRecord *sample) {
        InterpretedProcess *process = (InterpretedProcess *) source;
        Cursor rest;
        struct interpreted head = interpreted_head_read(process, &sample->sample, &rest);
        FrameList frames;

        /* The map was full, or records were lost. */
        if (head.outcome == WALK_NOT_TRIED && record_is_tick(sample) &&
            sample->time_ns > process->entered_ns + ENTRY_RETRY_NS)
                interpreted_process_enter(process,
                                          sample->sample.interpreted.size > 0 ? BPF_ANY : BPF_NOEXIST);
        if (head.news == 0)
                return;
        interpreted_frames_read(process, rest, sample->time_ns, false, &frames);
        if (head.news & NEWS_UNDESCRIBED && head.outcome != WALK_FAILED)
                interpreted_frames_learn_missing(process, &frames, sample->time_ns);
}

static Bytes make_valid(Buffer *text, size_t max_bytes, Buffer *scratch) {
        buffer_clear(scratch);
        text_append_utf8(scratch, (Bytes){ text->data, MIN(text->size, max_bytes) });
        SWAP(*text, *scratch);
        return (Bytes){ text->data, text->size };
}

static uint32_t find_line(InterpretedProcess *process, const Description *description, uint32_t offset) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        if (now_ns - process->lines_since_ns >= NS_PER_SEC) {
                process->lines_since_ns = now_ns;
                process->line_table_bytes = 0;
        }
        process->line_table_bytes += description_bytes(description);
        return process->line_table_bytes <= LINE_TABLE_BYTES_PER_SEC
                       ? interpreter_of(process)->line(description, offset)
                       : 0;
}

SourceLocation interpreted_process_locate(RuntimeSource *source, const CapturedFrame *frame) {
        InterpretedProcess *process = (InterpretedProcess *) source;
        const InterpretedFunction *function = id_map_get(&source->host->functions, frame->id);
        SourceLine *line = &process->line;
        assert(function);

        (void) read_names(process, &function->description);
        line->function = make_valid(&process->function, MAX_NAME_BYTES, &process->module);
        line->file = make_valid(&process->file, MAX_PATH_BYTES, &process->module);
        buffer_clear(&process->module);
        if (line->file.size > 0)
                source_module(source, line->file, &process->module);
        else
                buffer_append_text(&process->module, source->kind->appearance->command.program);
        line->module = (Bytes){ process->module.data, process->module.size };
        line->line = find_line(process, &function->description, frame->offset);
        return (SourceLocation){ .lines = line, .line_count = 1 };
}
