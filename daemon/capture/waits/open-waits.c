#include "daemon/capture/waits/open-waits.h"

#include <bpf/bpf.h>

#include "bpf/waits.h"
#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "daemon/capture/waits/stack-reader.h"
#include "daemon/capture/waits/wait-records.h"

#define MAX_BATCH_THREADS 64
/* In one listing, which the event loop waits for. A process chooses what the walk of its frames costs. */
#define MAX_WALK_NS (500 * NS_PER_MS)

typedef struct Candidate {
        uint64_t task, since_ns;
        uint32_t tid;
        CapturedRecord *record; /* NULL if there was no memory for it */
} Candidate;

/* Threads of one process. Reading their stacks takes its lock on its mappings, so it is an errand. */
typedef struct StackReading {
        Errand errand;
        size_t room_bytes, stack_bytes, count;
        CapturedRecord *records[MAX_BATCH_THREADS];
        struct interpreter interpreter; /* or zeroed */
        int64_t walk_left_ns;
        StackReader reader;
        struct open_wait threads[];
} StackReading;

struct OpenWaits {
        Errands *errands;
        int iterator_fd, threads_fd, interpreters_fd;
        /* By wait_key(). A wait that ends during a listing is only in the one before. */
        IdMap written, written_before;
        ARRAY(Candidate) candidates;
        /* A thread takes about 3 KiB. Those beyond the limit keep their time and their kernel frames. */
        size_t stack_bytes, max_stack_bytes;
        int64_t walk_left_ns;
        RecordQueue records;
        Losses losses;
        struct open_wait batch[MAX_BATCH_THREADS];
        size_t batch_count;
};

int open_waits_new(int iterator_fd, int threads_fd, int interpreters_fd, size_t max_stack_bytes,
                   Errands *errands, OpenWaits **ret) {
        OpenWaits *waits = calloc(1, sizeof *waits);
        if (!waits)
                return -ENOMEM;

        waits->iterator_fd = iterator_fd;
        waits->threads_fd = threads_fd;
        waits->interpreters_fd = interpreters_fd;
        waits->max_stack_bytes = max_stack_bytes;
        waits->errands = errands;
        *ret = waits;
        return 0;
}

void open_waits_free(OpenWaits *waits) {
        if (!waits)
                return;
        id_map_deinit(&waits->written);
        id_map_deinit(&waits->written_before);
        record_queue_deinit(&waits->records);
        free(waits);
}

static uint64_t wait_key(uint32_t tid, uint64_t since_ns) {
        return since_ns * MAX_PID + tid;
}

int64_t open_waits_written_until(const OpenWaits *waits, uint32_t tid, uint64_t since_ns) {
        uint64_t key = wait_key(tid, since_ns);
        return (int64_t) (id_map_get_number(&waits->written, key)
                                  ?: id_map_get_number(&waits->written_before, key));
}

static CapturedSample kernel_side(const struct open_wait *wait) {
        return bpf_sample_decode(&wait->sample,
                                 sizeof wait->sample + wait->sample.kernel_frame_count * sizeof(uint64_t));
}

static void read_stacks(Errand *errand) {
        StackReading *reading = (StackReading *) errand;

        stack_reader_init(&reading->reader, &reading->interpreter, reading->walk_left_ns);
        for (size_t i = 0; i < reading->count && reading->stack_bytes < reading->room_bytes; i++) {
                const struct open_wait *wait = &reading->threads[i];
                CapturedSample sample = kernel_side(wait);
                reading->stack_bytes += stack_reader_read(&reading->reader, wait, &sample);
                reading->records[i] = wait_record_new(&wait->sample, sample);
        }
        stack_reader_deinit(&reading->reader);
}

static void discard_reading(Errand *errand) {
        StackReading *reading = (StackReading *) errand;

        FOREACH_ARRAY(record, reading->records, reading->count)
                record_free(*record);
        free(reading);
}

/* NULL if the stacks can't be had. */
static StackReading *read_batch_stacks(OpenWaits *waits) {
        size_t batch_bytes = waits->batch_count * sizeof *waits->batch;
        StackReading *reading =
                waits->stack_bytes < waits->max_stack_bytes ? malloc(sizeof *reading + batch_bytes) : NULL;
        if (!reading)
                return NULL;

        memset(reading, 0, offsetof(StackReading, reader));
        reading->errand = (Errand){ .run = read_stacks, .discard = discard_reading };
        reading->room_bytes = waits->max_stack_bytes - waits->stack_bytes;
        reading->walk_left_ns = waits->walk_left_ns;
        reading->count = waits->batch_count;
        (void) bpf_map_lookup_elem(waits->interpreters_fd, &waits->batch[0].sample.pid,
                                   &reading->interpreter);
        memcpy(reading->threads, waits->batch, batch_bytes);
        if (errands_run(waits->errands, OBSTACLE_THREAD, waits->batch[0].sample.pid, &reading->errand) < 0)
                return NULL;
        waits->stack_bytes += reading->stack_bytes;
        waits->walk_left_ns = reading->reader.walk_left_ns;
        return reading;
}

static int take_batch(OpenWaits *waits) {
        if (waits->batch_count == 0)
                return 0;
        if (ARRAY_RESERVE(&waits->candidates, waits->candidates.count + waits->batch_count) < 0)
                return -ENOMEM;

        StackReading *reading = read_batch_stacks(waits);
        for (size_t i = 0; i < waits->batch_count; i++) {
                const struct open_wait *wait = &waits->batch[i];
                CapturedRecord *record = reading ? TAKE_PTR(reading->records[i]) : NULL;
                waits->candidates.items[waits->candidates.count++] =
                        (Candidate){ .task = wait->task,
                                     .since_ns = wait->since_ns,
                                     .tid = wait->sample.tid,
                                     .record = record ?: wait_record_new(&wait->sample, kernel_side(wait)) };
        }
        free(reading);
        waits->batch_count = 0;
        return 0;
}

static int add_candidate(OpenWaits *waits, const struct open_wait *wait) {
        if ((waits->batch_count == MAX_BATCH_THREADS || waits->batch[0].sample.pid != wait->sample.pid) &&
            take_batch(waits) < 0)
                return -ENOMEM;

        waits->batch[waits->batch_count++] = *wait;
        return 0;
}

static int read_candidates(OpenWaits *waits) {
        _cleanup_close_ int fd = bpf_iter_create(waits->iterator_fd);
        if (fd < 0)
                return negative_errno();

        struct open_wait wait;
        for (size_t filled = 0;;) {
                /* EAGAIN only says that the kernel has passed a great many tasks with nothing to show. */
                ssize_t size = read(fd, (uint8_t *) &wait + filled, sizeof wait - filled);
                if (size < 0 && (errno == EAGAIN || errno == EINTR))
                        continue;
                if (size <= 0)
                        return size < 0 ? negative_errno() : take_batch(waits);

                filled = (filled + (size_t) size) % sizeof wait;
                if (filled == 0 && add_candidate(waits, &wait) < 0)
                        return -ENOMEM;
        }
}

/* A thread that is still in the same wait has not touched its stack. Any other has come through the ring. */
static void settle(OpenWaits *waits, Candidate *candidate, int64_t now_ns) {
        _cleanup_(record_freep) CapturedRecord *record = TAKE_PTR(candidate->record);
        struct thread_state thread;
        if (candidate->since_ns == 0 ||
            bpf_map_lookup_elem(waits->threads_fd, &candidate->task, &thread) < 0 ||
            thread.times.since_ns != candidate->since_ns)
                return;

        int64_t from_ns = MAX((int64_t) candidate->since_ns,
                              open_waits_written_until(waits, candidate->tid, candidate->since_ns));
        if (id_map_put_number(&waits->written, wait_key(candidate->tid, candidate->since_ns),
                              (uint64_t) now_ns) < 0) {
                waits->losses.by_reason[LOSS_NO_MEMORY].other_records++;
                return;
        }
        wait_record_push(TAKE_PTR(record),
                         wait_parts_between(from_ns, (int64_t) thread.times.woken_ns, now_ns),
                         &(RecordSink){ .queue = &waits->records, .losses = &waits->losses });
}

int open_waits_list(OpenWaits *waits) {
        waits->stack_bytes = waits->batch_count = 0;
        waits->walk_left_ns = MAX_WALK_NS;
        int r = read_candidates(waits);

        /* Only a whole listing shows which waits are over. */
        if (r >= 0) {
                id_map_deinit(&waits->written_before);
                waits->written_before = TAKE_STRUCT(waits->written);
        }
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        ARRAY_FOREACH(candidate, &waits->candidates)
                settle(waits, candidate, now_ns);
        ARRAY_DEINIT(&waits->candidates);

        CapturedRecord *mark = record_new(RECORD_WAITS_LISTED, 0);
        if (mark)
                mark->time_ns = now_ns - 1;
        return record_queue_push(&waits->records, mark) ?: r;
}

void open_waits_drain(OpenWaits *waits, const RecordSink *sink) {
        while (record_queue_peek(&waits->records, INT64_MAX))
                if (record_queue_push(sink->queue, record_queue_pop(&waits->records)) < 0)
                        waits->losses.by_reason[LOSS_NO_MEMORY].other_records++;
        losses_add(sink->losses, &waits->losses);
        waits->losses = (Losses){ 0 };
}
