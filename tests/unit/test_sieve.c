#include "common/base/clock.h"
#include "daemon/records/sieve.h"
#include "tests/unit/unit.h"

#define SHELL 1
#define END_NS NS_PER_SEC

static void add(RecordQueue *batch, RecordKind kind, uint32_t pid, int64_t time_ns) {
        CapturedRecord *record = record_new(kind, 0);

        record->pid = record->tid = pid;
        record->time_ns = time_ns;
        assert_int_equal(record_queue_push(batch, record), 0);
}

static void add_fork(RecordQueue *batch, uint32_t parent_pid, uint32_t pid, int64_t time_ns) {
        add(batch, RECORD_FORK, pid, time_ns);
        batch->records.items[batch->records.count - 1]->fork.parent_pid = parent_pid;
}

/* Out of order, as from the rings of several CPUs. */
static void add_life(RecordQueue *batch, uint32_t parent_pid, uint32_t pid, int64_t end_ns) {
        add(batch, RECORD_EXIT, pid, end_ns);
        add(batch, RECORD_EXEC, pid, 200);
        add_fork(batch, parent_pid, pid, 100);
}

static size_t count_of(const RecordQueue *batch, uint32_t pid) {
        size_t count = 0;

        for (size_t i = batch->head; i < batch->records.count; i++)
                count += batch->records.items[i]->pid == pid;
        return count;
}

static void only_a_process_that_leaves_no_trace_is_dropped(void **state) {
        enum {
                BRIEF = 10,
                SAMPLED,
                PARENT,
                CHILD,
                JUST_ENDED,
                ALIVE,
                REUSED,
                OLD
        };
        _cleanup_(record_queue_deinit) RecordQueue batch = { 0 };

        add_life(&batch, SHELL, BRIEF, 300);
        add_life(&batch, SHELL, SAMPLED, 300);
        add(&batch, RECORD_SAMPLE, SAMPLED, 250);
        add_life(&batch, SHELL, PARENT, 300);
        add_fork(&batch, PARENT, CHILD, 250);
        add_life(&batch, SHELL, JUST_ENDED, END_NS - 1);
        add_fork(&batch, SHELL, ALIVE, 100);
        add(&batch, RECORD_EXIT, REUSED, 50);
        add_fork(&batch, SHELL, REUSED, 100);
        add(&batch, RECORD_EXIT, OLD, 50);

        assert_int_equal(sieve_drop_brief_processes(&batch, END_NS), 1);
        const size_t left[] = { [BRIEF] = 0,      [SAMPLED] = 4, [PARENT] = 3, [CHILD] = 1,
                                [JUST_ENDED] = 3, [ALIVE] = 1,   [REUSED] = 2, [OLD] = 1 };
        for (uint32_t pid = BRIEF; pid <= OLD; pid++)
                assert_int_equal(count_of(&batch, pid), left[pid]);
}

static void gap_costs_the_samples_of_processes_that_were_changing(void **state) {
        enum {
                CHANGING = 10,
                STEADY
        };
        _cleanup_(record_queue_deinit) RecordQueue batch = { 0 };
        Losses losses = { 0 };

        add(&batch, RECORD_MAPPING, CHANGING, 100);
        add(&batch, RECORD_SAMPLE, CHANGING, 200);
        add(&batch, RECORD_SAMPLE, STEADY, 200);
        sieve_drop_doubtful_samples(&(RecordSink){ .queue = &batch, .losses = &losses });

        assert_int_equal(count_of(&batch, CHANGING), 1);
        assert_int_equal(count_of(&batch, STEADY), 1);
        assert_int_equal(losses.by_reason[LOSS_RING_FULL].samples, 1);
}

int main(void) {
        const struct CMUnitTest tests[] = {
                cmocka_unit_test(only_a_process_that_leaves_no_trace_is_dropped),
                cmocka_unit_test(gap_costs_the_samples_of_processes_that_were_changing),
        };
        return cmocka_run_group_tests(tests, NULL, NULL);
}
