/* Records the allocations of the .NET runtimes in the scope of --allocations, as samples in bytes under a
 * leaf that names the type. They always come on a stream: a tracepoint would copy each one's stack. */

#include "daemon/capture/allocations/allocations.h"
#include "common/base/hash.h"
#include "common/nettrace/dotnet-allocations.h"
#include "common/nettrace/dotnet-ids.h"
#include "daemon/runtimes/dotnet/ipc.h"
#include "daemon/runtimes/dotnet/sessions.h"
#include "daemon/runtimes/dotnet/thinning.h"
#include "daemon/runtimes/table.h"

#define KEYWORD_ALLOCATION_SAMPLING UINT64_C(0x80000000000)
/* What is kept of one process and of all, and of one while MaxCPU is short. */
#define SAMPLES_PER_SEC 1000.0
#define ALL_SAMPLES_PER_SEC 2000.0
#define SPARING_SAMPLES_PER_SEC 50.0
/* What an event costs the app, as measured; the runtime does not tell. */
#define EVENT_COST_NS 2000
#define FRAME_COST_NS 170
#define SCOPE_CHECK_NS (250 * NS_PER_MS)

typedef struct Allocations {
        EventSessions all;
        Buffer type_name;
} Allocations;

typedef struct Session {
        EventSession base;
        Thinning thinning;
        double kept_per_sec;
        int64_t checked_ns, uncharged_ns;
} Session;

/* Ticks come at a fixed stride, so a loop can hide a type from them for good. */
static DotnetProvider choose_event(const EventSession *session) {
        if (session->start_version >= DOTNET_10_START_VERSION)
                return (DotnetProvider){ .name = DOTNET_PROVIDER,
                                         .keywords = KEYWORD_ALLOCATION_SAMPLING,
                                         .level = DOTNET_LEVEL_INFORMATIONAL,
                                         .only_id = DOTNET_ALLOCATION_SAMPLED };
        return (DotnetProvider){ .name = DOTNET_PROVIDER,
                                 .keywords = DOTNET_KEYWORD_GC,
                                 .level = DOTNET_LEVEL_VERBOSE,
                                 .only_id = DOTNET_ALLOCATION_TICK };
}

static double find_rate(const EventSessions *all) {
        size_t count = 0;

        ID_MAP_FOREACH(entry, &all->by_pid)
                count += ((const EventSession *) entry->pointer)->channel != NULL;
        return MIN(all->base.sink.gate->is_shut ? SPARING_SAMPLES_PER_SEC : SAMPLES_PER_SEC,
                   ALL_SAMPLES_PER_SEC / (double) MAX(count, (size_t) 1));
}

static void make_request(EventSession *base, Buffer *request) {
        Session *session = (Session *) base;
        const DotnetProviders providers = { .items = { choose_event(base) }, .count = 1 };

        session->thinning.seed = hash_u64((uint64_t) clock_now_ns(CLOCK_MONOTONIC), hash_seed());
        dotnet_request_events(request, &providers, base->start_version, true);
}

static void take(EventSession *base, const NettraceV4Event *event, const CapturedRecord *header) {
        Session *session = (Session *) base;
        EventSessions *all = base->all;
        uint32_t id = event->metadata->id;
        DotnetAllocation allocation;

        if (!dotnet_is_allocation(event->metadata->provider, id) || id != choose_event(base).only_id)
                return;

        const UserContext stack = event_session_stack(event);
        session->uncharged_ns += EVENT_COST_NS + FRAME_COST_NS * (int64_t) stack.chain_count;
        if (!dotnet_read_allocation(id, event->payload, dotnet_channel_pointer_bytes(base->channel),
                                    &allocation)) {
                event_sessions_lose(all, LOSS_RUNTIME_DROPPED, 1);
                return;
        }

        uint64_t weight_bytes = thinning_weigh(&session->thinning, allocation.size_bytes, header->time_ns,
                                               session->kept_per_sec);
        if (weight_bytes == 0)
                return;

        Buffer *name = &((Allocations *) all)->type_name;
        buffer_clear(name);
        dotnet_append_allocated_type(name, &allocation);
        if (name->failed) {
                event_sessions_lose(all, LOSS_NO_MEMORY, 1);
                return;
        }
        event_sessions_push(all, &all->streamed, header,
                            &(CapturedSample){ .subject = { .kind = SUBJECT_VALUE,
                                                            .value_type = &memory_types[MEMORY_ALLOCATED],
                                                            .value = weight_bytes,
                                                            .payload = { name->data, name->size } },
                                               .user = stack });
}

static bool wants(const EventSession *session) {
        AllocationBoost *boost = session->source.host->options.allocations;
        return boost && allocation_boost_takes(boost, session->source.target.pid);
}

static bool tend(EventSession *base, int64_t now_ns) {
        Session *session = (Session *) base;

        if (session->uncharged_ns > 0)
                allocation_boost_charge(base->source.host->options.allocations, base->source.target.pid,
                                        TAKE_GENERIC(session->uncharged_ns, 0));
        if (now_ns - session->checked_ns < SCOPE_CHECK_NS)
                return false;
        session->checked_ns = now_ns;
        session->kept_per_sec = find_rate(base->all);

        /* One that has ended may have a stream that is still to be read. */
        ProcessStatus status;
        return !wants(base) && procfs_read_status(base->source.target.pid, &status) >= 0 &&
               !status.has_exited;
}

static void deinit(EventSessions *all) {
        buffer_deinit(&((Allocations *) all)->type_name);
}

static const EventTopic topic = {
        .row = &dotnet_allocations_runtime,
        .noun = "allocations",
        .remedy = "",
        .counts_gaps = true,
        .request = make_request,
        .take = take,
        .wants = wants,
        .tend = tend,
        .deinit = deinit,
};

static int open_allocations(const RuntimesOptions *options, Error *error, RuntimeEvents **ret) {
        if (!options->samples_allocations)
                return 0;

        EventSessions *all = event_sessions_new(&topic, sizeof(Allocations));
        if (!all)
                return -ENOMEM;
        *ret = &all->base;
        return 0;
}

const Runtime dotnet_allocations_runtime = {
        EVENT_SESSION_ROW,
        .size_bytes = sizeof(Session),
        .deinit = event_session_deinit,
        .open_events = open_allocations,
};
