#include "daemon/recorder/narrator.h"

#include <inttypes.h>

#include "common/base/hash.h"
#include "common/base/time-format.h"
#include "daemon/base/wall-clock.h"

/* Forgetting costs only lines that are repeated. */
#define MAX_TOLD_FILES 4096

void narrator_deinit(Narrator *narrator) {
        id_map_deinit(&narrator->told_files);
}

static void narrate_mapping(uint32_t pid, uint64_t start, uint64_t end, const char *path) {
        log_process(pid, "maps %" PRIx64 "-%" PRIx64 " %s", start, end, path);
}

static void narrate_snapshot(const CapturedRecord *record) {
        const ProcessFacts *facts = &record->snapshot.facts;

        if (facts->namespace_pid == 0)
                log_process(record->pid, "admitted, but it is gone or may not be read");
        else
                log_process(record->pid, "admitted as %s, in the cgroup %s", facts->name.text,
                            facts->cgroup ?: "(none)");
        ARRAY_FOREACH(mapping, &record->snapshot.address_space.mappings)
                narrate_mapping(record->pid, mapping->start, mapping->end, mapping->source->path);
}

void narrate_record(const CapturedRecord *record) {
        switch (record->kind) {
        case RECORD_SNAPSHOT:
                narrate_snapshot(record);
                break;
        case RECORD_MAPPING:
                narrate_mapping(record->pid, record->mapping.report.start, record->mapping.report.end,
                                record->mapping.source->path);
                break;
        case RECORD_FORK:
                if (record->pid != record->fork.parent_pid)
                        log_process(record->pid, "admitted as a fork of %u", record->fork.parent_pid);
                break;
        case RECORD_EXEC:
                log_process(record->pid, "executes %s", record->comm.text);
                break;
        case RECORD_EXIT:
                log_process(record->pid, "thread %u exits", record->tid);
                break;
        default:
                break;
        }
}

/* Files are shared and read once, so each process is told of its own when a stack first leads there. */
static void narrate_file(Narrator *narrator, const LiveProcess *process, const MappingSource *source) {
        const Binary *binary;
        (void) mapped_file_get_binary(source->file, &binary);

        const uint64_t parts[] = { process->pid, process->serial, (uintptr_t) source->file };
        uint64_t key = hash_bytes(parts, sizeof parts, 0), state = binary ? 2 : 1;
        if (id_map_get_number(&narrator->told_files, key) == state)
                return;
        if (narrator->told_files.count >= MAX_TOLD_FILES)
                id_map_clear(&narrator->told_files);
        (void) id_map_put_number(&narrator->told_files, key, state);

        if (binary)
                log_process(process->pid, "read %s: %zu symbols, %s unwind table", source->path,
                            binary->symbols.symbols.count,
                            binary->unwind || binary->precompiled.unwind ? "an" : "no");
        else
                log_process(process->pid, "did not read %s: %s", source->path,
                            mapped_file_advice(source->file) ?: "it is no binary");
}

static const char *describe_cut(TruncationCause cause) {
        static const char *const causes[TRUNCATION_CAUSE_COUNT] = {
                [TRUNCATED_NO_UNWIND_RULES] = "no unwind rules",
                [TRUNCATED_NO_FRAME_POINTER] = "no frame pointer",
                [TRUNCATED_TOO_DEEP] = "too deep",
                [TRUNCATED_STACK_NOT_COPIED] = "the stack was not copied",
                [TRUNCATED_FILE_NOT_READ] = "the file was not read",
                [TRUNCATED_CALLER_IN_DOUBT] = "a caller may be missing",
                [TRUNCATED_NO_INTERPRETER_FRAMES] = "its interpreter's frames are missing",
        };
        return causes[cause];
}

void narrate_sample(Narrator *narrator, const UnwoundSample *sample, bool was_hurried) {
        static const char *const subjects[] = { [SUBJECT_CPU] = "sample",
                                                [SUBJECT_WAIT] = "wait",
                                                [SUBJECT_EVENT] = "event",
                                                [SUBJECT_VALUE] = "value" };
        _cleanup_(buffer_deinit) Buffer outcome = { 0 };
        const CapturedStack *stack = sample->stack;
        const LiveMapping *outermost = NULL;
        size_t kernel_count = 0;
        uint64_t address = 0;

        FOREACH_ARRAY(frame, stack->frames, stack->count) {
                kernel_count += frame->kind == FRAME_KERNEL || frame->kind == FRAME_RUNNABLE;
                if (frame->kind != FRAME_NATIVE)
                        continue;
                address = frame->id;
                outermost = address_space_find(&sample->process->address_space, address);
                if (outermost && outermost->source->file)
                        narrate_file(narrator, sample->process, outermost->source);
        }

        buffer_append_text(&outcome, stack->whole ? "whole" : "cut");
        /* An address outside the code might be any word of the stack. */
        if (!stack->whole && outermost)
                buffer_printf(&outcome, " at %s+0x%" PRIx64, outermost->source->path,
                              address - outermost->start + outermost->file_offset);
        if (!stack->whole)
                buffer_printf(&outcome, ": %s", describe_cut(stack->cause));
        log_process(sample->process->pid, "%s of thread %u at %s: %zu kernel and %zu user frames, %s%s",
                    subjects[sample->subject->kind], sample->tid,
                    format_rfc3339(sample->time_ns + wall_clock_offset_ns()).text, kernel_count,
                    stack->count - kernel_count, buffer_text(&outcome) ?: "",
                    was_hurried ? "; it could not wait for a file or for names" : "");
}
