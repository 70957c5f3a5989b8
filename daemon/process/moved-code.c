#include "daemon/process/moved-code.h"

#include "common/base/clock.h"
#include "daemon/process/code-copies.h"

/* A program maps first and copies then. So a mapping is looked at again, after ever longer pauses. */
#define FIRST_PAUSE_NS NS_PER_MS
#define MAX_LOOKS 14
#define MAX_QUESTIONS 8
/* The event loop waits for each look. So one process gets a hundredth of the time, and may save up some. */
#define TIME_PER_LOOKING_TIME 100
#define MAX_SAVED_NS (5 * NS_PER_SEC)
/* Past this many new libraries, the list is made afresh. */
#define MAX_ADDED_RANGES 1024

/* A mapping that may be a copy. */
typedef struct Question {
        AddressRange range;
        int64_t time_ns;
} Question;

typedef struct Mover {
        AddressRanges file_code; /* only a mapping over these can be a copy */
        size_t added_count;
        Question questions[MAX_QUESTIONS];
        size_t question_count;
        unsigned look_count;
        int64_t next_look_ns, paid_until_ns;
} Mover;

static void mover_free(Mover *mover) {
        if (mover)
                ARRAY_DEINIT(&mover->file_code);
        free(mover);
}

void moved_code_deinit(MovedCode *moved) {
        ID_MAP_FOREACH(entry, &moved->by_pid)
                mover_free(entry->pointer);
        id_map_deinit(&moved->by_pid);
}

void moved_code_forget(MovedCode *moved, uint32_t pid) {
        mover_free(id_map_remove(&moved->by_pid, pid));
}

static int answer(MovedCode *moved, uint32_t pid, uint32_t tid, const Question *question,
                  const CodeCopy *copy, RecordQueue *out) {
        AddressRange range = address_range_common(question->range, copy->range);
        if (range.start >= range.end)
                return 0;

        _cleanup_(record_freep) CapturedRecord *record = record_new(RECORD_MAPPING, 0);
        if (!record || !(record->mapping.source = mapping_source_open(moved->files, tid, &copy->origin)))
                return -ENOMEM;

        record->pid = pid;
        record->tid = tid;
        record->time_ns = question->time_ns;
        record->mapping.report =
                (MappingReport){ .start = range.start,
                                 .end = range.end,
                                 .file_offset = copy->file_offset + range.start - copy->range.start,
                                 .path = record->mapping.source->path };
        int r = record_queue_push(out, TAKE_PTR(record));
        if (r >= 0)
                record_queue_sort_last(out, 1);
        return r;
}

static int look(MovedCode *moved, Mover *mover, const CapturedRecord *cause, RecordQueue *out) {
        int64_t began_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (began_ns < MAX(mover->next_look_ns, mover->paid_until_ns))
                return 0;

        _cleanup_(code_survey_deinit) CodeSurvey survey = { 0 };
        uint32_t tid = procfs_living_thread(cause->pid, cause->tid);
        int surveyed = code_survey_take(moved->errands, tid, &survey), r = 0;
        size_t kept = 0;

        FOREACH_ARRAY(question, mover->questions, mover->question_count) {
                ARRAY_FOREACH(copy, &survey.copies)
                        r = r < 0 ? r : answer(moved, cause->pid, tid, question, copy, out);
                if (surveyed == -EWOULDBLOCK || address_ranges_meet(&survey.unproven, question->range))
                        mover->questions[kept++] = *question;
        }
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        mover->paid_until_ns = MAX(mover->paid_until_ns, now_ns - MAX_SAVED_NS) +
                               TIME_PER_LOOKING_TIME * (now_ns - began_ns);
        mover->next_look_ns = now_ns + (FIRST_PAUSE_NS << mover->look_count);
        mover->question_count = ++mover->look_count < MAX_LOOKS ? kept : 0;
        if (surveyed >= 0) {
                SWAP(mover->file_code, survey.file_code);
                mover->added_count = 0;
        }
        return surveyed == -ENOMEM ? surveyed : r;
}

static int ask(MovedCode *moved, const CapturedRecord *cause, AddressRange range, RecordQueue *out) {
        Mover *mover = id_map_get(&moved->by_pid, cause->pid) ?: calloc(1, sizeof *mover);
        if (!mover || id_map_put(&moved->by_pid, cause->pid, mover) < 0) {
                free(mover);
                return -ENOMEM;
        }

        mover->question_count = MIN(mover->question_count, (size_t) MAX_QUESTIONS - 1);
        mover->questions[mover->question_count++] = (Question){ .range = range, .time_ns = cause->time_ns };
        mover->look_count = 0;
        mover->next_look_ns = 0;
        return look(moved, mover, cause, out);
}

int moved_code_meet(MovedCode *moved, const CapturedRecord *snapshot, RecordQueue *out) {
        return ask(moved, snapshot, (AddressRange){ .start = 0, .end = UINT64_MAX }, out);
}

static int observe_mapping(MovedCode *moved, Mover *mover, const CapturedRecord *record, RecordQueue *out) {
        const MappingReport *report = &record->mapping.report;
        const AddressRange range = { .start = report->start, .end = report->end };

        if (mapping_may_hold_copy(report) && (!mover || address_ranges_meet(&mover->file_code, range)))
                return ask(moved, record, range, out);
        if (!mover || !record->mapping.source->file)
                return 0;
        if (++mover->added_count <= MAX_ADDED_RANGES)
                return ARRAY_APPEND(&mover->file_code, range);
        moved_code_forget(moved, record->pid);
        return 0;
}

int moved_code_observe(MovedCode *moved, const CapturedRecord *record, RecordQueue *out) {
        if (record->kind == RECORD_EXEC ||
            (record->kind == RECORD_FORK && record->pid != record->fork.parent_pid))
                moved_code_forget(moved, record->pid);

        Mover *mover = id_map_get(&moved->by_pid, record->pid);
        if (record->kind == RECORD_MAPPING)
                return observe_mapping(moved, mover, record, out);
        if (mover && mover->question_count > 0)
                return look(moved, mover, record, out);
        return 0;
}
