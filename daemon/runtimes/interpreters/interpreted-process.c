#include "daemon/runtimes/interpreters/interpreted-process.h"

#include <assert.h>
#include <bpf/bpf.h>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "daemon/runtimes/interpreters/interpreter.h"
#include "daemon/runtimes/interpreters/late-descriptions.h"

/* One process's functions are aged at this part of the memory for names, so it holds at most two such. */
#define NAMES_SHARE 8
#define MAX_NAME_BYTES KIB
#define MAX_PATH_BYTES (4 * KIB)
/* Beyond this, frames have no lines. Real programs stay far below it. */
#define LINE_TABLE_BYTES_PER_SEC (64 * MIB)
#define ENTRY_RETRY_NS NS_PER_SEC

static_assert(INTERPRETER_MAX_STEPS <= MAX_SUPPLIED_DEPTH, "each frame has room");

typedef struct FrameList {
        struct interpreter_frame items[INTERPRETER_MAX_STEPS];
        size_t count;
} FrameList;

static const InterpreterFacts *facts_of(const InterpretedProcess *process) {
        return (const void *) process->source.facts.data;
}

static const Interpreter *interpreter_of(const InterpretedProcess *process) {
        return process->source.kind->interpreter;
}

static bool may_be_read(const InterpretedProcess *process) {
        const RuntimeSource *source = &process->source;
        return source->target.pid != 0 && !source->detached && !process->has_ended &&
               process->advice.size == 0;
}

/* With a new salt, so BPF describes each function anew. */
static void enter(InterpretedProcess *process, uint64_t flags) {
        SourceHost *host = process->source.host;
        uint32_t pid = process->source.target.pid;

        process->entered_ns = clock_now_ns(CLOCK_MONOTONIC);
        process->entry.salt = hash_u64((uint64_t) process->entered_ns, hash_seed() + pid);
        if (!may_be_read(process) || id_map_put(&host->registered, pid, process) < 0)
                return;

        bool is_full = bpf_map_update_elem(host->interpreters_fd, &pid, &process->entry, flags) < 0 &&
                       errno == E2BIG;
        process->source.supplier.advice =
                is_full ? "there are too many processes with an interpreter: raise MaxMemory" : NULL;
}

static void leave(InterpretedProcess *process) {
        SourceHost *host = process->source.host;
        uint32_t pid = process->source.target.pid;

        if (id_map_get(&host->registered, pid) == process) {
                id_map_remove(&host->registered, pid);
                (void) bpf_map_delete_elem(host->interpreters_fd, &pid);
        }
}

static const char *advise(InterpretedProcess *process) {
        const InterpreterFacts *facts = facts_of(process);
        const char *name = process->source.kind->name;
        Buffer *advice = &process->advice;

        buffer_clear(advice);
        if (facts->problem[0])
                buffer_printf(advice, "the frames of %s%s%.*s can't be read: %.*s", name,
                              facts->version[0] ? " " : "", (int) sizeof facts->version, facts->version,
                              (int) sizeof facts->problem, facts->problem);
        else if (process->source.host->interpreters_fd < 0)
                buffer_printf(advice, "the frames of %s are captured only by the BPF back end", name);
        else
                return NULL;
        return buffer_text(advice) ?: "";
}

/* BPF has given a forked child its parent's entry, unless that came too late. */
void interpreted_process_open(RuntimeSource *source, const Clue *clue) {
        InterpretedProcess *process = (InterpretedProcess *) source;
        const InterpretedProcess *parent = (const InterpretedProcess *) clue->parent;
        assert(source->facts.size == sizeof(InterpreterFacts));

        source->supplier.noted_register = (unsigned) facts_of(process)->noted_register;
        source->supplier.advice = advise(process);
        process->entry = (struct interpreter){
                .kind = interpreter_of(process)->kind,
                .registration = parent ? parent->entry.registration : ++source->host->last_registration,
                .bias = clue->bias,
                .layout = facts_of(process)->layout,
        };
        enter(process, parent ? BPF_NOEXIST : BPF_ANY);
}

void interpreted_process_detach(RuntimeSource *source) {
        leave((InterpretedProcess *) source);
}

void interpreted_process_deinit(RuntimeSource *source) {
        InterpretedProcess *process = (InterpretedProcess *) source;

        leave(process);
        function_table_deinit(&process->functions, source->host);
        buffer_deinit(&process->advice);
        buffer_deinit(&process->function);
        buffer_deinit(&process->file);
        buffer_deinit(&process->module);
}

/* BPF removes the entry itself, but it may have been written after that. */
void interpreted_process_observe(RuntimeSource *source, const CapturedRecord *record) {
        InterpretedProcess *process = (InterpretedProcess *) source;

        if (record->kind == RECORD_EXEC ||
            (record->kind == RECORD_FORK && record->fork.parent_pid != record->pid)) {
                process->has_ended = true;
                if (record->kind == RECORD_EXEC)
                        leave(process);
        }
}

bool interpreted_process_find_rule(RuntimeSource *source, const RuleQuery *query, FrameRule *ret) {
        const InterpretedProcess *process = (const InterpretedProcess *) source;
        const Interpreter *interpreter = interpreter_of(process);

        if (!interpreter->find_rule || !interpreter->find_rule(facts_of(process), query, ret))
                return false;
        if (ret->kind == RULE_MANAGED)
                ret->kind = RULE_STAND_IN;
        return true;
}

static size_t held_bytes(const InterpretedProcess *process) {
        return process->functions.newer_bytes + process->functions.older_bytes;
}

static void age(InterpretedProcess *process) {
        function_table_age(&process->functions, process->source.host);
        enter(process, BPF_EXIST);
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

typedef enum Learning {
        LEARN_NOTHING,
        LEARN_DESCRIBED,
        LEARN_ALL, /* one that comes with no description has none */
} Learning;

static void read_frames(InterpretedProcess *process, Cursor cursor, int64_t time_ns, Learning learning,
                        FrameList *frames) {
        for (frames->count = 0; cursor_remaining(&cursor) > 0 && frames->count < ELEMENTSOF(frames->items);) {
                struct interpreter_frame *frame = &frames->items[frames->count];
                cursor_copy(&cursor, frame, sizeof *frame);
                if (frame->flags & FRAME_IS_DESCRIBED) {
                        const Description description = description_read(&cursor);
                        if (learning != LEARN_NOTHING && !cursor.failed)
                                learn(process, frame, time_ns, &description);
                } else if (learning == LEARN_ALL)
                        learn(process, frame, time_ns, NULL);
                frames->count += !cursor.failed;
        }
}

static const InterpretedFunction *function_of(const InterpretedProcess *process,
                                              const struct interpreter_frame *frame, int64_t time_ns) {
        return function_table_get(&process->functions, frame->identity)
                       ?: function_table_get(&process->functions, passing_key_of(frame, time_ns));
}

static bool is_listed(const FrameList *frames, const struct interpreter_frame *frame) {
        FOREACH_ARRAY(each, frames->items, frames->count)
                if (each->code == frame->code && each->owner == frame->owner)
                        return true;
        return false;
}

static void learn_missing(InterpretedProcess *process, const FrameList *frames, int64_t time_ns) {
        _cleanup_(buffer_deinit) Buffer answer = { 0 };
        RuntimeSource *source = &process->source;
        FrameList missing;

        missing.count = 0;
        FOREACH_ARRAY(frame, frames->items, frames->count)
                if (!(frame->flags & FRAME_IS_HIDDEN) && !function_of(process, frame, time_ns) &&
                    !is_listed(&missing, frame))
                        missing.items[missing.count++] = *frame;
        if (missing.count == 0 || !may_be_read(process) || target_refresh(&source->target) < 0)
                return;

        /* With what BPF has learned. */
        struct interpreter entry;
        if (bpf_map_lookup_elem(source->host->interpreters_fd, &source->target.pid, &entry) < 0 ||
            entry.registration != process->entry.registration)
                return;
        late_descriptions_read(source->host->options.errands, &source->target, &entry, missing.items,
                               missing.count, &answer);
        read_frames(process, cursor_make(answer.data, answer.size, 0), time_ns, LEARN_ALL, &missing);
}

/* Gives WALK_NOT_TRIED for frames that were captured for another program with this pid. */
static struct interpreted read_head(const InterpretedProcess *process, const CapturedSample *sample,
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
        struct interpreted head = read_head(process, &sample->sample, &rest);
        FrameList frames;

        /* The map was full, or records were lost. */
        if (head.outcome == WALK_NOT_TRIED && record_is_tick(sample) &&
            sample->time_ns > process->entered_ns + ENTRY_RETRY_NS)
                enter(process, sample->sample.interpreted.size > 0 ? BPF_ANY : BPF_NOEXIST);
        if (head.news == 0)
                return;
        read_frames(process, rest, sample->time_ns, LEARN_DESCRIBED, &frames);
        if (head.news & NEWS_UNDESCRIBED && head.outcome != WALK_FAILED)
                learn_missing(process, &frames, sample->time_ns);
}

static void cut(FrameSupply *supply, TruncationCause cause) {
        supply->is_whole = false;
        supply->cause = cause;
        if (supply->count > 0)
                supply->native_count = MIN(supply->native_count, supply->places[supply->count - 1]);
}

/* The native frames that may be running interpreted code. */
static size_t count_runners(const InterpreterFacts *facts, const FrameSupply *supply) {
        size_t count = 0;

        FOREACH_ARRAY(native, supply->natives, supply->native_count)
                count += facts->loop[0].size > 0 ? is_in_loop(facts, native)
                                                 : native->link_address != 0 || native->is_generated;
        return count;
}

/* Generated code for which the interpreter has no rules is a perf map's trampolines, one for each frame. */
static bool has_trampolines(const InterpretedProcess *process, const FrameSupply *supply) {
        FOREACH_ARRAY(native, supply->natives, interpreter_of(process)->find_rule ? 0 : supply->native_count)
                if (native->is_generated)
                        return true;
        return false;
}

/* Returns how many frames it got through: it stops at the first that has no function. */
static size_t name_frames(const InterpretedProcess *process, const FrameList *frames, const uint16_t *places,
                          FrameSupply *supply) {
        supply->count = 0;
        for (size_t i = 0; i < frames->count; i++) {
                const struct interpreter_frame *frame = &frames->items[i];
                if (frame->flags & FRAME_IS_HIDDEN)
                        continue;

                const InterpretedFunction *function = function_of(process, frame, supply->time_ns);
                if (!function || function->id == 0)
                        return i;
                supply->frames[supply->count] =
                        (CapturedFrame){ .id = function->id, .offset = frame->offset };
                supply->places[supply->count++] = places[i];
        }
        return frames->count;
}

/* Returns false if the two stacks do not fit together. */
static bool weave_frames(InterpretedProcess *process, FrameList *frames, bool are_all, FrameSupply *supply) {
        uint16_t places[INTERPRETER_MAX_STEPS];
        Weave weave = { .facts = facts_of(process),
                        .context = &supply->sample->user,
                        .natives = supply->natives,
                        .native_count = supply->native_count,
                        .natives_are_whole = supply->is_whole && are_all,
                        .frames = frames->items,
                        .frame_count = frames->count,
                        .places = places };
        if (!interpreter_of(process)->weave(&weave))
                return false;

        supply->native_count = weave.native_count;
        supply->is_whole = weave.natives_are_whole;
        size_t named = name_frames(process, frames, places, supply);
        if (named < frames->count) {
                learn_missing(process, frames, supply->time_ns);
                named = name_frames(process, frames, places, supply);
        }
        if (named < frames->count || !are_all)
                cut(supply, named < frames->count ? TRUNCATED_NO_INTERPRETER_FRAMES : TRUNCATED_TOO_DEEP);
        return true;
}

void interpreted_process_supply_frames(RuntimeSource *source, FrameSupply *supply) {
        InterpretedProcess *process = (InterpretedProcess *) source;
        const InterpreterFacts *facts = facts_of(process);
        Cursor rest;
        struct interpreted head = read_head(process, supply->sample, &rest);
        FrameList frames;

        if (supply->native_count == 0) /* in an exec or an exit */
                return;
        if (head.outcome != WALK_ENDED && head.outcome != WALK_TOO_DEEP) {
                if (count_runners(facts, supply) > 0 && !has_trampolines(process, supply))
                        cut(supply, TRUNCATED_NO_INTERPRETER_FRAMES);
                return;
        }

        read_frames(process, rest, supply->time_ns, LEARN_NOTHING, &frames);
        if (frames.count > 0 ? !weave_frames(process, &frames, head.outcome == WALK_ENDED, supply)
                             : head.outcome == WALK_TOO_DEEP ||
                                       (facts->loop[0].size > 0 && count_runners(facts, supply) > 0))
                cut(supply, TRUNCATED_NO_INTERPRETER_FRAMES);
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
