#include "daemon/capture/waits/waits.h"
#include "daemon/capture/sampler/bpf-ring.h"

#include <bpf/bpf.h>
#include <sys/sysinfo.h>

#include "bpf/waits.h"
#include "bpf/waits.skel.h"
#include "common/base/clock.h"
#include "daemon/capture/waits/open-waits.h"
#include "daemon/capture/waits/wait-records.h"

/* A thousand threads that wake at once fit the smallest ring. */
#define MIN_RING_BYTES (4 * MIB)
#define MAX_RING_BYTES (64 * MIB)
#define RING_BYTES_PER_CPU (512 * KIB)
/* The table of threads has room for this many more than twice those that the host has at the start. */
#define SPARE_THREADS 16384
#define THREAD_ENTRY_BYTES (sizeof(struct thread_state) + 72)
/* However long a chunk is, this bounds what a crash loses of an open wait, and an event's weight. */
#define MAX_LISTING_INTERVAL_NS (600 * NS_PER_SEC)

#ifdef __aarch64__
#define DOORBELL_TRACEPOINT "ipi_entry"
#else
#define DOORBELL_TRACEPOINT "irq_work_entry"
#endif

typedef struct WaitsFeed {
        Feed base;
        struct waits_bpf *program;
        struct ring_buffer *ring, *doorbells;
        OpenWaits *open;
        bool has_adopted;
        int64_t listed_ns, listing_due_ns;
        struct wait_counters reported;
        Error failure; /* of the last listing */
        size_t drain_budget_bytes;
        const RecordSink *sink; /* during a drain */
} WaitsFeed;

static void waits_feed_free(Feed *base) {
        WaitsFeed *feed = (WaitsFeed *) base;

        open_waits_free(feed->open);
        ring_buffer__free(feed->ring);
        ring_buffer__free(feed->doorbells);
        waits_bpf__destroy(feed->program);
        free(feed);
}
DEFINE_CLEANUP(Feed *, waits_feed_free)

static void list_open_waits(Feed *base) {
        WaitsFeed *feed = (WaitsFeed *) base;
        int r = open_waits_list(feed->open);

        feed->listed_ns = clock_now_ns(CLOCK_MONOTONIC);
        feed->listing_due_ns = INT64_MAX; /* until the next drain tells */
        feed->failure.message[0] = 0;
        if (r < 0)
                error_format(&feed->failure,
                             "waits that have not ended could not be listed: %s. They show once they end.",
                             strerror(-r));
}

static void adopt_sleepers(Feed *base) {
        WaitsFeed *feed = (WaitsFeed *) base;

        feed->program->bss->adopt_only = true;
        list_open_waits(base);
        feed->program->bss->adopt_only = false;
}

static void prepare_flush(Feed *base, bool for_reader) {
        const WaitsFeed *feed = (const WaitsFeed *) base;

        if (clock_now_ns(CLOCK_MONOTONIC) >=
            MIN(feed->listing_due_ns, feed->listed_ns + MAX_LISTING_INTERVAL_NS))
                list_open_waits(base);
}

static int take_wait(void *userdata, void *data, size_t size) {
        WaitsFeed *feed = userdata;
        const struct ended_wait *wait = data;
        const struct sample *raw = (const void *) (wait + 1);
        WaitParts parts = { .woken_ns = (int64_t) wait->times.woken_ns,
                            .end_ns = (int64_t) raw->time_ns,
                            .blocked_ns = wait->blocked_ns,
                            .runnable_ns = wait->runnable_ns };

        int64_t written_ns = open_waits_written_until(feed->open, raw->tid, wait->times.since_ns);
        if (written_ns != 0)
                parts = wait_parts_between(written_ns, parts.woken_ns, parts.end_ns);
        wait_record_push(wait_record_new(raw, bpf_sample_decode(raw, size - sizeof *wait)), parts,
                         feed->sink);

        /* libbpf reads on for as long as waits come, which could be for ever. */
        feed->drain_budget_bytes -= MIN(size, feed->drain_budget_bytes);
        return feed->drain_budget_bytes > 0 ? 0 : -EAGAIN;
}

static int ignore_ringing(void *userdata, void *data, size_t size) {
        return 0;
}

static void drain(Feed *base, const RecordSink *sink) {
        WaitsFeed *feed = (WaitsFeed *) base;
        const struct wait_counters *counters = &feed->program->bss->counters;

        /* The scope is whole by the first drain, which comes before the recording begins. */
        if (!TAKE_GENERIC(feed->has_adopted, true))
                adopt_sleepers(base);

        feed->sink = sink;
        feed->drain_budget_bytes = bpf_map__max_entries(feed->program->maps.waits);
        (void) ring_buffer__consume(feed->ring);
        if (feed->doorbells)
                (void) ring_buffer__consume(feed->doorbells);
        feed->sink = NULL;

        open_waits_drain(feed->open, sink);
        feed->listing_due_ns = sink->chunk_due_ns;
        sink->losses->by_reason[LOSS_RING_FULL].other_records +=
                bpf_take_count(&counters->ring_full, &feed->reported.ring_full);
        sink->losses->by_reason[LOSS_NO_MEMORY].other_records +=
                bpf_take_count(&counters->threads_full, &feed->reported.threads_full);
}

static int64_t kernel_time_ns(const Feed *base) {
        const WaitsFeed *feed = (const WaitsFeed *) base;
        return (int64_t) __atomic_load_n(&feed->program->bss->counters.spent_ns, __ATOMIC_RELAXED);
}

static const char *note(const Feed *base) {
        const WaitsFeed *feed = (const WaitsFeed *) base;

        if (feed->reported.threads_full > 0)
                return "waits were lost, as there are far more threads than when recording began. Run "
                       "`tracectl stop` and `tracectl start` to make room for them.";
        return feed->failure.message[0] ? feed->failure.message : NULL;
}

static int configure(WaitsFeed *feed, const BpfScope *scope, unsigned cpu_count, size_t max_memory_bytes) {
        struct waits_bpf *program = feed->program;
        struct sysinfo host = { 0 };
        size_t ring = memory_ring_bytes(max_memory_bytes, 1, MIN_RING_BYTES,
                                        MIN(cpu_count * RING_BYTES_PER_CPU, MAX_RING_BYTES));

        (void) sysinfo(&host);
        uint32_t thread_count = 2U * host.procs + SPARE_THREADS;

        program->rodata->settings = scope->settings;
        program->rodata->settings.wake_bytes = ring / 4;
        feed->base.buffer_bytes = ring + thread_count * THREAD_ENTRY_BYTES + INTERPRETER_CAPTURE_BYTES +
                                  (size_t) cpu_count * bpf_map__value_size(program->maps.scratches);
        return bpf_map__set_max_entries(program->maps.waits, (uint32_t) ring)
                       ?: bpf_map__set_max_entries(program->maps.threads, thread_count)
                       ?: bpf_map__set_max_entries(program->maps.scratches, cpu_count)
                       ?: bpf_map__reuse_fd(program->maps.scope_pids, scope->pids_fd)
 ?: bpf_map__reuse_fd(program->maps.interpreters, scope->interpreters_fd)
                       ?: bpf_map__reuse_fd(program->maps.scope_cgroups, scope->cgroups_fd);
}

/* The table and the mapping keep it alive. */
static int add_doorbell(WaitsFeed *feed, uint32_t index) {
        _cleanup_close_ int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "doorbell", 0, 0, DOORBELL_BYTES, NULL);
        if (fd < 0 ||
            bpf_map_update_elem(bpf_map__fd(feed->program->maps.doorbells), &index, &fd, BPF_ANY) < 0)
                return negative_errno();
        feed->base.buffer_bytes += DOORBELL_BYTES;
        if (feed->doorbells)
                return ring_buffer__add(feed->doorbells, fd, ignore_ringing, NULL);

        feed->doorbells = ring_buffer__new(fd, ignore_ringing, NULL, NULL);
        return feed->doorbells ? 0 : negative_errno();
}

static int follow_returns(WaitsFeed *feed, unsigned cpu_count) {
        struct waits_bpf *program = feed->program;

        program->links.on_return =
                bpf_program__attach_raw_tracepoint(program->progs.on_return, "sched_exit_tp");
        if (program->links.on_return || errno != ENOENT)
                return program->links.on_return ? 0 : negative_errno();

        program->bss->uses_doorbells = true;
        for (uint32_t index = 0; index < MIN(cpu_count, MAX_DOORBELLS); index++) {
                int r = add_doorbell(feed, index);
                if (r < 0)
                        return r;
        }
        program->links.on_return =
                bpf_program__attach_raw_tracepoint(program->progs.on_return, DOORBELL_TRACEPOINT);
        return program->links.on_return ? 0 : negative_errno();
}

static int load(WaitsFeed *feed, const FeedOptions *options) {
        const BpfScope *scope = options->sampler->bpf_scope;
        size_t max_memory_bytes = options->sampling->max_memory_bytes;
        unsigned cpu_count;
        int r = cpus_count_possible(&cpu_count);
        if (r < 0)
                return r;

        feed->program = waits_bpf__open();
        if (!feed->program)
                return negative_errno();
        r = configure(feed, scope, cpu_count, max_memory_bytes);
        if (r < 0)
                return r;
        r = waits_bpf__load(feed->program);
        if (r < 0)
                return r;
        r = follow_returns(feed, cpu_count);
        if (r < 0)
                return r;

        feed->base.fd = bpf_map__fd(feed->program->maps.waits);
        feed->ring = ring_buffer__new(feed->base.fd, take_wait, feed, NULL);
        if (!feed->ring)
                return negative_errno();
        r = waits_bpf__attach(feed->program);
        if (r < 0)
                return r;
        return open_waits_new(bpf_link__fd(feed->program->links.list_open_waits),
                              bpf_map__fd(feed->program->maps.threads), scope->interpreters_fd,
                              memory_source_bytes(max_memory_bytes), options->errands, &feed->open);
}

int waits_feed_new(const FeedOptions *options, Error *error, Feed **ret) {
        if (!options->extras->off_cpu)
                return 0;
        if (!options->sampler->bpf_scope)
                return error_set(
                        error, -EOPNOTSUPP,
                        "blocked time is not recorded without BPF, as perf events would copy a stack at "
                        "every switch. Set Backend=bpf, which also tells why if BPF can't be used, or "
                        "do without --off-cpu (OffCpu=no).");

        WaitsFeed *feed = malloc(sizeof *feed);
        if (!feed)
                return -ENOMEM;
        *feed = (WaitsFeed){
                .base = { .free = waits_feed_free,
                          .recorded = RECORDED_WAITS,
                          .expect_arrivals = adopt_sleepers,
                          .drain = drain,
                          .prepare_flush = prepare_flush,
                          .list_open_waits = list_open_waits,
                          .kernel_time_ns = kernel_time_ns,
                          .note = note },
        };
        _cleanup_(waits_feed_freep) Feed *base = &feed->base;

        int r = load(feed, options);
        if (r < 0)
                return error_set(
                        error, r,
                        "the kernel refused the BPF programs for blocked time: %m. Do without --off-cpu "
                        "(OffCpu=no); NETTRACED_DEBUG_BPF=1 in the daemon's environment shows the "
                        "details.");
        *ret = TAKE_PTR(base);
        return 0;
}
