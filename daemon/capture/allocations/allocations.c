#include "daemon/capture/allocations/allocations.h"

#include "common/base/log.h"
#include "daemon/capture/allocations/heap-programs.h"
#include "daemon/capture/allocations/probe-notes.h"

struct AllocationBoost {
        Feed base;
        Members *members;
        ProbeGuard *guard;
        HeapPrograms *programs; /* these two are NULL if nothing can be probed */
        Prober *prober;
        double max_percent;
        bool has_news; /* for the prober */
        ProberStatus told;
        Error failure, end;
        Buffer note;
};

static void allocations_feed_free(Feed *base) {
        AllocationBoost *boost = (AllocationBoost *) base;

        if (boost->guard)
                probe_guard_stop(boost->guard);
        prober_free(boost->prober);
        probe_guard_unref(boost->guard);
        heap_programs_free(boost->programs);
        members_free(boost->members);
        buffer_deinit(&boost->note);
        free(boost);
}
DEFINE_CLEANUP(Feed *, allocations_feed_free)

static void observe(Feed *base, const CapturedRecord *record) {
        members_observe(((AllocationBoost *) base)->members, record);
}

/* The journal gets the first process of each kind, the store a count of those with no probes. */
static void tell_of_shortfalls(AllocationBoost *boost, const RecordSink *sink) {
        const ProberStatus before = TAKE_GENERIC(boost->told, prober_status(boost->prober));

        if (boost->told.costs.plain_ns != before.costs.plain_ns)
                log_message(LOG_DEBUG,
                            "a hit of a probe costs %" PRId64 " ns, or %" PRId64 " with a single step",
                            boost->told.costs.plain_ns, boost->told.costs.stepped_ns);
        buffer_clear(&boost->note);
        for (Shortfall kind = SHORTFALL_NONE + 1; kind < SHORTFALL_COUNT; kind++) {
                const ShortfallCount *now = &boost->told.shortfalls[kind];
                if (now->count == 0)
                        continue;

                if (boost->note.size > 0)
                        buffer_append_text(&boost->note, " Also, ");
                size_t start = boost->note.size;
                probe_note_shortfall(kind, now, &boost->note);
                if (buffer_text(&boost->note) && before.shortfalls[kind].count == 0)
                        log_with_fields(LOG_WARNING, LOG_EVENT("probes-lacking"), "%s",
                                        (const char *) boost->note.data + start);
                if (kind <= SHORTFALL_OTHER_MALLOC)
                        sink->losses->by_reason[LOSS_UNPROBED].other_records +=
                                now->count - before.shortfalls[kind].count;
        }
}

static void tell_of_guard(AllocationBoost *boost, const RecordSink *sink) {
        GuardFinding finding;

        if (boost->end.message[0] || !probe_guard_has_acted(boost->guard, &finding))
                return;
        probe_note_finding(&finding, boost->max_percent, &boost->end);
        log_with_fields(LOG_WARNING, LOG_EVENT("probe-guard"), "%s", boost->end.message);
        sink->losses->by_reason[LOSS_PROBE_GUARD].other_records++;
}

static void drain(Feed *base, const RecordSink *sink) {
        AllocationBoost *boost = (AllocationBoost *) base;
        MemberList members;

        boost->has_news |= members_update(boost->members);
        tell_of_guard(boost, sink);
        if (!boost->prober)
                return;

        if (boost->has_news && members_list(boost->members, &members) >= 0) {
                prober_set_members(boost->prober, members);
                boost->has_news = false;
        }
        heap_programs_drain(boost->programs, sink);
        tell_of_shortfalls(boost, sink);
}

static int64_t kernel_time_ns(const Feed *base) {
        return heap_programs_kernel_time_ns(((const AllocationBoost *) base)->programs);
}

static void slow_down(Feed *base, unsigned slowdown) {
        heap_programs_slow_down(((AllocationBoost *) base)->programs, slowdown);
}

static void load_programs(AllocationBoost *boost, const FeedOptions *options, int attach_type) {
        Error error = { 0 };
        int r = options->sampler->bpf_scope
                        ? heap_programs_new(options, attach_type, &error, &boost->programs)
                        : error_set(&error, -EOPNOTSUPP,
                                    "that takes BPF. Set Backend=bpf, which also tells why if BPF can't be "
                                    "used.");
        if (r >= 0)
                return;
        error_format(&boost->failure, "native programs' allocations are not sampled: %s",
                     error_text(&error, r));
        log_with_fields(LOG_WARNING, LOG_EVENT("probes-lacking"), "%s", boost->failure.message);
}

static int start_probing(AllocationBoost *boost, int attach_type) {
        boost->base.fd = heap_programs_fd(boost->programs);
        boost->base.buffer_bytes = heap_programs_buffer_bytes(boost->programs);
        boost->base.kernel_time_ns = kernel_time_ns;
        boost->base.slow_down = slow_down;
        return prober_new(&(ProbeKit){ .attach_type = attach_type,
                                       .entry_fd = heap_programs_entry_fd(boost->programs),
                                       .return_fd = heap_programs_return_fd(boost->programs),
                                       .processes_fd = heap_programs_processes_fd(boost->programs),
                                       .guard = boost->guard },
                          &boost->prober);
}

int allocations_feed_new(const FeedOptions *options, Error *error, Feed **ret) {
        if (!options->extras->allocation_scope)
                return 0;

        AllocationBoost *boost = malloc(sizeof *boost);
        if (!boost)
                return -ENOMEM;
        *boost = (AllocationBoost){ .base = { .fd = -1,
                                              .recorded = RECORDED_ALLOCATIONS,
                                              .allocations = boost,
                                              .free = allocations_feed_free,
                                              .observe = observe,
                                              .drain = drain },
                                    .max_percent = options->extras->max_probe_percent,
                                    .has_news = true };
        _cleanup_(allocations_feed_freep) Feed *base = &boost->base;
        int attach_type = options->sampler->bpf_scope ? probe_attach_type() : 0;

        int r = members_new(options->extras->allocation_scope, error, &boost->members);
        if (r < 0)
                return r;
        load_programs(boost, options, attach_type);
        r = probe_guard_new(boost->programs ? heap_programs_processes_fd(boost->programs) : -1,
                            boost->max_percent, &boost->guard);
        if (r >= 0 && boost->programs)
                r = start_probing(boost, attach_type);
        if (r < 0)
                return error_set(error, r, "cannot start the threads for --allocations: %m.");
        *ret = TAKE_PTR(base);
        return 0;
}

bool allocation_boost_takes(AllocationBoost *boost, uint32_t pid) {
        return !probe_guard_has_stopped(boost->guard) && members_have(boost->members, pid);
}

void allocation_boost_charge(AllocationBoost *boost, uint32_t pid, int64_t cost_ns) {
        probe_guard_charge(boost->guard, pid, cost_ns);
}

bool allocation_boost_is_starting(const AllocationBoost *boost) {
        return boost && boost->prober && !prober_status(boost->prober).has_started &&
               !probe_guard_has_stopped(boost->guard);
}

const char *allocation_boost_end_note(const AllocationBoost *boost) {
        return boost && boost->end.message[0] ? boost->end.message : NULL;
}

const char *allocation_boost_note(const AllocationBoost *boost) {
        if (!boost || boost->end.message[0])
                return allocation_boost_end_note(boost);
        if (boost->failure.message[0])
                return boost->failure.message;
        /* Until a drain has seen them set, the note below lacks the processes that got none. */
        if (!boost->told.has_started)
                return "the probes for allocations are not all set yet. If that lasts, look for a stopped "
                       "FUSE server or a lost network mount.";
        return boost->note.size > 0 && !boost->note.failed ? (const char *) boost->note.data : NULL;
}
