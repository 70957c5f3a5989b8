#include "daemon/capture/growth.h"

#include <bpf/bpf.h>

#include "bpf/growth.h"
#include "bpf/growth.skel.h"
#include "daemon/capture/sampler/bpf-ring.h"
#include "daemon/capture/sampler/bpf-sampler.h"

#define MIN_RING_BYTES (512 * KIB)
/* The first samples of a burst come a few in a millisecond. */
#define USUAL_RING_BYTES (2 * MIB)
#define RING_BYTES_PER_CPU (128 * KIB)
/* The ring takes this much less of MaxMemory than the sampler's may. */
#define RING_MODESTY 8

/* Of the processes that grow. Each CPU keeps up to 128 entries for itself. */
#define MIN_TOTALS 2048U
#define TOTALS_PER_CPU 256U
#define TOTAL_BYTES 80

/* In a steady state, about 30 a second, or 4 on each CPU. */
#define MIN_FREE_SAMPLES 1024U
#define FREE_SAMPLES_PER_CPU 128U

/* The kernel's percpu_counter_batch. */
#define MIN_FOLD_PAGES 32U
#define FOLD_PAGES_PER_CPU 2U

#define MAX_THINNING 32U

typedef struct GrowthFeed {
        Feed base;
        struct growth_bpf *program;
        BpfRing ring;
        __u64 ring_full_reported;
} GrowthFeed;

static void growth_feed_free(Feed *base) {
        GrowthFeed *feed = (GrowthFeed *) base;

        bpf_ring_close(&feed->ring);
        growth_bpf__destroy(feed->program);
        free(feed);
}
DEFINE_CLEANUP(Feed *, growth_feed_free)

static CapturedRecord *decode(Bytes bytes) {
        const struct growth *growth = (const void *) bytes.data;
        const struct sample *raw = (const void *) (growth + 1);
        CapturedSample sample = bpf_sample_decode(raw, bytes.size - sizeof *growth);

        sample.subject = (SampleSubject){ .kind = SUBJECT_VALUE,
                                          .value_type = &memory_types[MEMORY_GROWTH],
                                          .value = growth->bytes };
        return bpf_sample_record(raw, &sample);
}

static void drain(Feed *base, const RecordSink *sink) {
        GrowthFeed *feed = (GrowthFeed *) base;

        for (Bytes bytes; bpf_ring_next(&feed->ring, &bytes);)
                if (record_queue_push(sink->queue, decode(bytes)) < 0)
                        sink->losses->by_reason[LOSS_NO_MEMORY].other_records++;
        bpf_ring_release(&feed->ring);

        sink->losses->by_reason[LOSS_RING_FULL].other_records +=
                bpf_take_count(&feed->program->bss->counters.ring_full, &feed->ring_full_reported);
}

/* It gives way faster than the clock does. The samples that are left weigh more, so nothing is lost. */
static void slow_down(Feed *base, unsigned slowdown) {
        ((GrowthFeed *) base)->program->data->thinning = MIN(slowdown * slowdown, MAX_THINNING);
}

/* Counting a fault takes less than reading the clock would, and is the faulting process's own time. */
static int64_t kernel_time_ns(const Feed *base) {
        const GrowthFeed *feed = (const GrowthFeed *) base;
        return (int64_t) __atomic_load_n(&feed->program->bss->counters.sampling_ns, __ATOMIC_RELAXED);
}

static int configure(GrowthFeed *feed, const FeedOptions *options) {
        struct growth_bpf *program = feed->program;
        const BpfScope *scope = options->sampler->bpf_scope;
        unsigned online = (unsigned) options->sampling->cpus->count, possible;
        int r = cpus_count_possible(&possible);
        if (r < 0)
                return r;

        size_t ring = memory_ring_bytes(options->sampling->max_memory_bytes / RING_MODESTY, 1, MIN_RING_BYTES,
                                        MAX(online * RING_BYTES_PER_CPU, USUAL_RING_BYTES));
        uint32_t total_count = MAX(possible * TOTALS_PER_CPU, MIN_TOTALS);

        program->rodata->settings = scope->settings;
        program->rodata->settings.wake_bytes = ring / 8;
        program->rodata->growth_settings = (struct growth_settings){
                .ring_bytes = ring,
                .page_bytes = (uint32_t) getpagesize(),
                .fold_pages = MAX(online * FOLD_PAGES_PER_CPU, MIN_FOLD_PAGES),
                .free_samples = MAX(online * FREE_SAMPLES_PER_CPU, MIN_FREE_SAMPLES),
        };
        feed->base.buffer_bytes = ring + (size_t) total_count * TOTAL_BYTES + INTERPRETER_CAPTURE_BYTES +
                                  (size_t) bpf_map__max_entries(program->maps.paces) *
                                          bpf_map__value_size(program->maps.paces) +
                                  (size_t) possible * (bpf_map__value_size(program->maps.scratches) +
                                                       bpf_map__value_size(program->maps.watches));
        return bpf_map__set_max_entries(program->maps.samples, (uint32_t) ring)
                       ?: bpf_map__set_max_entries(program->maps.totals, total_count)
                       ?: bpf_map__set_max_entries(program->maps.scratches, possible)
                       ?: bpf_map__reuse_fd(program->maps.scope_pids, scope->pids_fd)
                       ?: bpf_map__reuse_fd(program->maps.scope_cgroups, scope->cgroups_fd)
                       ?: bpf_map__reuse_fd(program->maps.interpreters, scope->interpreters_fd);
}

static int attach(struct growth_bpf *program) {
        struct bpf_test_run_opts run = { .sz = sizeof run };
        int r = bpf_prog_test_run_opts(bpf_program__fd(program->progs.needs_allocations), &run);
        if (r < 0)
                return r;

        program->links.on_change = bpf_program__attach_raw_tracepoint(
                program->progs.on_change, run.retval ? "mm_page_alloc" : "rss_stat");
        return program->links.on_change ? 0 : negative_errno();
}

static int load(GrowthFeed *feed, const FeedOptions *options, Error *error) {
        feed->program = growth_bpf__open();
        int r = feed->program ? configure(feed, options) : negative_errno();
        if (r < 0)
                return r;
        if (feed->base.buffer_bytes > memory_source_bytes(options->sampling->max_memory_bytes))
                return error_set(error, -ENOBUFS,
                                 "its buffers for so many CPUs would take over an eighth of MaxMemory. Raise "
                                 "that, or set RecordMemory=no.");

        r = growth_bpf__load(feed->program);
        if (r >= 0) {
                feed->base.fd = bpf_map__fd(feed->program->maps.samples);
                r = bpf_ring_open(&feed->ring, feed->base.fd,
                                  bpf_map__max_entries(feed->program->maps.samples))
                            ?: attach(feed->program);
        }
        return r < 0 ? error_set(error, r,
                                 "the kernel refused the BPF program: %m. NETTRACED_DEBUG_BPF=1 in the "
                                 "daemon's environment shows the details.")
                     : 0;
}

int growth_feed_new(const FeedOptions *options, Error *error, Feed **ret) {
        if (!options->extras->memory || !options->sampler->bpf_scope)
                return 0;

        GrowthFeed *feed = malloc(sizeof *feed);
        if (!feed)
                return -ENOMEM;
        *feed = (GrowthFeed){ .base = { .recorded = RECORDED_GROWTH,
                                        .free = growth_feed_free,
                                        .drain = drain,
                                        .slow_down = slow_down,
                                        .kernel_time_ns = kernel_time_ns } };
        _cleanup_(growth_feed_freep) Feed *base = &feed->base;

        /* It is on without being asked for, so it must not stand in the way of the rest. */
        Error why = { 0 };
        int r = load(feed, options, &why);
        if (r < 0)
                buffer_printf(options->lacking, "the growth of memory is not recorded: %s ",
                              error_text(&why, r));
        else
                *ret = TAKE_PTR(base);
        return 0;
}
