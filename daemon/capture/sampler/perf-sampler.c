/* The fall-back: plain perf_event samples, with registers and a stack of fixed size. A pid scope is sampled
 * through a gate on each CPU's clock; where that can't be had, by clocks on its threads. */

#include "common/base/clock.h"
#include "common/base/id-map.h"
#include "daemon/capture/sampler/family-gate.h"
#include "daemon/capture/sampler/perf-sample.h"
#include "daemon/capture/sampler/sampler.h"
#include "daemon/capture/sampler/sideband.h"
#include "daemon/capture/sampler/unsampled-time.h"
#include "daemon/perf/perf-error.h"

/* The most that a record can hold. It takes this much of the ring, however little of the stack is live. */
#define RECORD_BYTES 65528
/* The kernel cuts the stack down to fit what comes before it in the record, but not what comes after. */
#define STACK_BYTES (60 * KIB)
#define RING_HOLDS_NS (250 * NS_PER_MS)
#define MIN_RING_BYTES (512 * KIB)
#define MAX_RING_BYTES (8 * MIB)

/* Each thread that is attached to has a higher tag than all before it. */
#define CGROUP_TAG 1
#define GATE_TAG 2
/* In a boost's tags, and in its cgroups' ids, so that those can be detached apart. */
#define BOOSTED (UINT64_C(1) << 63)

typedef struct PerfSampler {
        Sampler base;
        PerfStream *samples, *sideband;
        struct perf_event_attr attributes;
        PerfSampleLayout layout;
        uint64_t boost_period_ns; /* or 0 */
        unsigned slowdown, passed_over;
        IdMap attached_threads; /* by tid, and by that with BOOSTED */
        IdMap tag_by_thread;    /* the highest that its samples have had */
        FamilyGate *gate;       /* or NULL */
        bool whole_host;
        UnsampledTime unsampled;
        const RecordSink *sink; /* during a drain */
} PerfSampler;

static void perf_sampler_free(Sampler *base) {
        PerfSampler *sampler = (PerfSampler *) base;

        perf_stream_free(sampler->samples);
        family_gate_free(sampler->gate);
        unsampled_time_deinit(&sampler->unsampled);
        id_map_deinit(&sampler->attached_threads);
        id_map_deinit(&sampler->tag_by_thread);
        free(sampler);
}

static int attach_clock(PerfSampler *sampler, const PerfTarget *target) {
        struct perf_event_attr attributes = sampler->attributes;

        if (target->tag & BOOSTED)
                attributes.sample_period = sampler->boost_period_ns;
        return perf_sample_attach(&sampler->layout, sampler->samples, &attributes, target);
}

/* What is boosted is in scope too, and has its side-band event from that. A thread needs only one clock. */
static int attach(PerfSampler *sampler, const PerfTarget *target) {
        int r = target->tag & BOOSTED ? 0 : sideband_attach(sampler->sideband, target);
        if (r < 0 || id_map_get_number(&sampler->attached_threads, target->tid | BOOSTED))
                return r;

        r = attach_clock(sampler, target);
        if (r != -EACCES || sampler->attributes.exclude_kernel)
                return r;

        sampler->attributes.exclude_kernel = sampler->attributes.exclude_callchain_kernel = true;
        sampler->base.note = "time in the kernel is left out, as sampling it needs root or CAP_PERFMON";
        return attach_clock(sampler, target);
}

static int take_process(Sampler *base, uint32_t pid, uint64_t boosted, Error *error) {
        PerfSampler *sampler = (PerfSampler *) base;
        _cleanup_(pid_list_deinit) PidList tids = { 0 };
        int added = 0;

        if (sampler->gate)
                return family_gate_mark(sampler->gate, pid, boosted ? GATE_BOOSTED : GATE_MEMBER);

        int r = procfs_list_threads(pid, &tids);
        if (r < 0)
                return r == -ESRCH ? 0 : r;

        ARRAY_FOREACH(tid, &tids) {
                if (id_map_get_number(&sampler->attached_threads, *tid | boosted))
                        continue;

                r = attach(sampler, &(PerfTarget){ .tid = *tid,
                                                   .tag = (GATE_TAG + 1 + sampler->attached_threads.count) |
                                                          boosted });
                if (r >= 0 && !boosted)
                        r = perf_stream_set_apart_from_children(sampler->samples, *tid);
                if (r < 0 && r != -ESRCH)
                        return perf_error(error, r);
                if (id_map_put_number(&sampler->attached_threads, *tid | boosted, true) < 0)
                        return -ENOMEM;
                added++;
        }
        return added;
}

static int add_process(Sampler *base, uint32_t pid, Error *error) {
        return take_process(base, pid, 0, error);
}

static int boost_process(Sampler *base, uint32_t pid, Error *error) {
        return take_process(base, pid, BOOSTED, error);
}

static int boost_cgroup(Sampler *base, uint64_t id, int dir_fd) {
        return attach(
                (PerfSampler *) base,
                &(PerfTarget){ .cgroup_id = id | BOOSTED, .cgroup_fd = dir_fd, .tag = CGROUP_TAG | BOOSTED });
}

static void unboost_cgroup(Sampler *base, uint64_t id) {
        perf_stream_detach_cgroup(((PerfSampler *) base)->samples, id | BOOSTED);
}

static void slow_down(Sampler *base, unsigned slowdown) {
        PerfSampler *sampler = (PerfSampler *) base;

        sampler->slowdown = slowdown;
        perf_stream_slow_down(sampler->samples, slowdown);
}

static int add_cgroup(Sampler *base, uint64_t id, int dir_fd) {
        return attach((PerfSampler *) base,
                      &(PerfTarget){ .cgroup_id = id, .cgroup_fd = dir_fd, .tag = CGROUP_TAG });
}

static void remove_cgroup(Sampler *base, uint64_t id) {
        PerfSampler *sampler = (PerfSampler *) base;

        perf_stream_detach_cgroup(sampler->samples, id);
        perf_stream_detach_cgroup(sampler->sideband, id);
}

static void prepare_drain(Sampler *base, bool lost_sideband) {
        PerfSampler *sampler = (PerfSampler *) base;

        if (sampler->gate)
                family_gate_follow(sampler->gate, sampler->sideband, lost_sideband);
}

static void prepare_flush(Sampler *base, bool for_reader) {
        PerfSampler *sampler = (PerfSampler *) base;

        if (sampler->attached_threads.count > 0)
                unsampled_time_measure(&sampler->unsampled, sampler->samples, for_reader);
}

static bool is_on_thread(uint64_t tag) {
        return (tag & ~BOOSTED) > GATE_TAG;
}

static bool admits(Sampler *base, const CapturedRecord *record, uint64_t tag) {
        PerfSampler *sampler = (PerfSampler *) base;

        if (record->kind == RECORD_FORK || record->kind == RECORD_EXIT)
                id_map_remove(&sampler->tag_by_thread, record->tid);
        if (is_on_thread(tag))
                unsampled_time_observe(&sampler->unsampled, record);
        if (!sampler->gate || sampler->whole_host)
                return true; /* the events see nothing else */

        /* The gate's event sees every process, so a member that is also in one of the cgroups comes twice. */
        uint32_t pid = record->kind == RECORD_FORK ? record->fork.parent_pid : record->pid;
        return (family_gate_marks(sampler->gate, pid) != 0) == (tag == GATE_TAG);
}

/* Whether another clock's sample is of a process that the gate passes, at that rate or a higher one. */
static bool is_left_to_gate(PerfSampler *sampler, const PerfSample *sample, uint64_t tag) {
        if ((tag & ~BOOSTED) != GATE_TAG)
                return family_gate_marks(sampler->gate, sample->pid) &
                       (tag & BOOSTED ? GATE_BOOSTED : GATE_MARKS);

        family_gate_note_sample(sampler->gate, sample->pid, sample->time_ns,
                                tag & BOOSTED ? GATE_BOOSTED : GATE_MEMBER);
        return false;
}

/* A thread can have several events: its cgroup's, inherited ones, and its own if it started while we were
 * attaching. Only those with the highest tag count. */
static bool is_duplicate(PerfSampler *sampler, uint32_t tid, uint64_t tag) {
        if (sampler->attached_threads.count == 0 && sampler->boost_period_ns == 0)
                return false;

        uint64_t highest = id_map_get_number(&sampler->tag_by_thread, tid);
        if (tag > highest)
                (void) id_map_put_number(&sampler->tag_by_thread, tid, tag);
        return tag < highest;
}

/* The clocks on threads cannot slow down, so one of their samples stands for those that are passed over. */
static bool is_passed_over(PerfSampler *sampler, uint64_t tag) {
        return is_on_thread(tag) && ++sampler->passed_over % sampler->slowdown != 0;
}

static void take_sample(PerfRecord *perf, void *userdata) {
        PerfSampler *sampler = userdata;
        PerfSample sample;
        if (!perf_sample_read(&sampler->layout, perf, &sample))
                return;

        uint64_t tag = perf_stream_tag_of(sampler->samples, sample.event_id);
        uint64_t period_ns = tag & BOOSTED ? sampler->boost_period_ns : sampler->attributes.sample_period;
        if (is_on_thread(tag))
                sampler->unsampled.explained_ns += (int64_t) period_ns;
        if ((sampler->gate && is_left_to_gate(sampler, &sample, tag)) ||
            is_duplicate(sampler, sample.tid, tag) || is_passed_over(sampler, tag))
                return;
        sample.sample.subject.period_ns = period_ns * sampler->slowdown;
        if (record_queue_push(sampler->sink->queue, perf_sample_to_record(&sample)) < 0)
                sampler->sink->losses->by_reason[LOSS_NO_MEMORY].samples++;
}

static void drain(Sampler *base, const RecordSink *sink) {
        PerfSampler *sampler = (PerfSampler *) base;

        sampler->sink = sink;
        PerfLosses lost = perf_stream_drain(sampler->samples, take_sample, sampler);
        sampler->sink = NULL;
        sink->losses->by_reason[LOSS_RING_FULL].samples += lost.records;
        sink->losses->by_reason[LOSS_THROTTLED].samples +=
                (uint64_t) lost.throttled_ns / sampler->attributes.sample_period;

        sampler->unsampled.explained_ns +=
                (int64_t) (lost.records * (sampler->boost_period_ns ?: sampler->attributes.sample_period)) +
                lost.throttled_ns;
        LossCount unsampled = unsampled_time_take(
                &sampler->unsampled, (int64_t) (sampler->attributes.sample_period * sampler->slowdown));
        losses_add(sink->losses, &(Losses){ .by_reason[LOSS_UNSAMPLED] = unsampled });
}

/* Leaves the sampler without a gate if this host or user can't have one. */
static int open_gate(PerfSampler *sampler, const SamplerOptions *options) {
        bool boosts_pids = options->boost.scope && options->boost.scope->pids.count > 0;
        if (!(options->has_pids || boosts_pids) || family_gate_new(&sampler->gate) < 0)
                return 0;

        int r = options->whole_host ? 0
                                    : sideband_attach(sampler->sideband, &(PerfTarget){ .tag = GATE_TAG });
        if (r >= 0 && options->has_pids)
                r = attach_clock(sampler, &(PerfTarget){ .tag = GATE_TAG,
                                                         .bpf_program_fd = family_gate_program_fd(
                                                                 sampler->gate, false) });
        if (r >= 0 && boosts_pids)
                r = attach_clock(sampler, &(PerfTarget){ .tag = GATE_TAG | BOOSTED,
                                                         .bpf_program_fd = family_gate_program_fd(
                                                                 sampler->gate, true) });
        return r;
}

static size_t ring_bytes(const SamplerOptions *options) {
        size_t wanted = (size_t) (RING_HOLDS_NS / sampler_shortest_period_ns(options)) * RECORD_BYTES;
        return memory_ring_bytes(options->max_memory_bytes, options->cpus->count, MIN_RING_BYTES,
                                 MIN(wanted, MAX_RING_BYTES));
}

int perf_sampler_new(const SamplerOptions *options, Error *error, Sampler **ret) {
        PerfSampler *sampler = malloc(sizeof *sampler);
        if (!sampler)
                return -ENOMEM;

        *sampler = (PerfSampler){
                .base = { .name = "perf",
                          .free = perf_sampler_free,
                          .add_process = add_process,
                          .add_cgroup = add_cgroup,
                          .remove_cgroup = remove_cgroup,
                          .boost_process = boost_process,
                          .boost_cgroup = boost_cgroup,
                          .unboost_cgroup = unboost_cgroup,
                          .slow_down = slow_down,
                          .prepare_drain = prepare_drain,
                          .prepare_flush = prepare_flush,
                          .admits = admits,
                          .drain = drain },
                .sideband = options->sideband,
                .boost_period_ns = (uint64_t) options->boost.period_ns,
                .whole_host = options->whole_host,
                .slowdown = 1,
                .attributes = cpu_clock_attributes(options->period_ns),
                .layout = perf_sample_layout(STACK_BYTES, false),
        };
        _cleanup_(sampler_freep) Sampler *base = &sampler->base;

        int r = perf_stream_new(
                options->cpus,
                &(PerfStreamOptions){ .ring_bytes = ring_bytes(options), .max_record_bytes = RECORD_BYTES },
                &sampler->samples);
        if (r >= 0 && options->whole_host)
                r = attach(sampler, &(PerfTarget){ 0 });
        if (r >= 0)
                r = open_gate(sampler, options);
        if (r < 0)
                return perf_error(error, r);

        base->fd = perf_stream_fd(sampler->samples);
        base->buffer_bytes =
                perf_stream_buffer_bytes(sampler->samples) + (sampler->gate ? sizeof(struct gate) : 0);
        *ret = TAKE_PTR(base);
        return 0;
}
