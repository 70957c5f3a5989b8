#include "daemon/records/sieve.h"

#include "common/base/clock.h"
#include "daemon/base/debug-log.h"
#include "daemon/records/oom-kill.h"

/* The kernel goes on working for a process after it has reported the exit. */
#define EXIT_GRACE_NS NS_PER_MS

/* In a map by pid, in place of the time of its fork. */
#define FATE_ENDED UINT64_MAX

/* `lost` is NULL if they are no loss. An OOM kill always stays. */
static void drop_if(RecordQueue *batch, bool (*is_dropped)(const CapturedRecord *record, const IdMap *pids),
                    const IdMap *pids, LossCount *lost) {
        CapturedRecord **records = batch->records.items;
        size_t first_kept = batch->records.count;

        for (size_t i = first_kept; i-- > batch->head;)
                if (record_is_oom_kill(records[i]) || !is_dropped(records[i], pids)) {
                        first_kept--;
                        SWAP(records[i], records[first_kept]);
                }
        while (batch->head < first_kept) {
                _cleanup_(record_freep) CapturedRecord *record = record_queue_pop(batch);
                if (record->kind == RECORD_SAMPLE)
                        log_process(record->pid, "a sample is lost to a full ring or to MaxCPU");
                else if (!lost && record->kind == RECORD_EXIT)
                        log_process(record->pid, "not admitted, as it came and went with no sample");
                if (lost)
                        (*(record_is_tick(record) ? &lost->samples : &lost->other_records))++;
        }
}

#define FOREACH_RECORD(record, batch)                                          \
        for (CapturedRecord **record = (batch)->records.items + (batch)->head; \
             record < (batch)->records.items + (batch)->records.count; record++)

static bool is_birth(const CapturedRecord *record) {
        return record->kind == RECORD_FORK && record->pid != record->fork.parent_pid;
}

static bool has_ended(const CapturedRecord *record, const IdMap *births) {
        return id_map_get_number(births, record->pid) == FATE_ENDED;
}

size_t sieve_drop_brief_processes(RecordQueue *batch, int64_t until_ns) {
        _cleanup_(id_map_deinit) IdMap births = { 0 };
        size_t count = 0;

        if (batch->head == batch->records.count)
                return 0;
        FOREACH_RECORD(each, batch)
        if (is_birth(*each))
                (void) id_map_put_number(&births, (*each)->pid, (uint64_t) (*each)->time_ns);

        FOREACH_RECORD(each, batch) {
                const CapturedRecord *record = *each;
                uint64_t born_ns = id_map_get_number(&births, record->pid);
                bool is_of_another_life = is_birth(record) ? (uint64_t) record->time_ns != born_ns
                                                           : (uint64_t) record->time_ns < born_ns;

                if (record->kind == RECORD_SAMPLE || is_of_another_life)
                        id_map_remove(&births, record->pid);
                if (record->kind == RECORD_FORK)
                        id_map_remove(&births, record->fork.parent_pid);
        }

        FOREACH_RECORD(each, batch)
        if ((*each)->kind == RECORD_EXIT && (*each)->time_ns < until_ns - EXIT_GRACE_NS &&
            id_map_get_number(&births, (*each)->pid) != 0)
                count += id_map_put_number(&births, (*each)->pid, FATE_ENDED) >= 0;
        if (count > 0)
                drop_if(batch, has_ended, &births, NULL);
        return count;
}

static bool is_sample_of(const CapturedRecord *record, const IdMap *pids) {
        return record->kind == RECORD_SAMPLE && (!pids || id_map_get_number(pids, record->pid) != 0);
}

void sieve_drop_doubtful_samples(const RecordSink *sink) {
        _cleanup_(id_map_deinit) IdMap changing = { 0 };
        bool has_all = true;

        if (sink->queue->head == sink->queue->records.count)
                return;
        FOREACH_RECORD(each, sink->queue)
        if (is_birth(*each) || (*each)->kind == RECORD_EXEC || (*each)->kind == RECORD_MAPPING)
                has_all &= id_map_put_number(&changing, (*each)->pid, true) >= 0;
        drop_if(sink->queue, is_sample_of, has_all ? &changing : NULL,
                &sink->losses->by_reason[LOSS_RING_FULL]);
}

static bool is_of_a_process(const CapturedRecord *record, const IdMap *unused) {
        return record->kind != RECORD_WAITS_LISTED;
}

void sieve_drop_all(const RecordSink *sink) {
        LossCount *lost = &sink->losses->by_reason[LOSS_CPU_LIMIT];
        const LossCount overflow = TAKE_STRUCT(sink->losses->by_reason[LOSS_RING_FULL]);

        lost->samples += overflow.samples;
        lost->other_records += overflow.other_records;
        drop_if(sink->queue, is_of_a_process, NULL, lost);
}
