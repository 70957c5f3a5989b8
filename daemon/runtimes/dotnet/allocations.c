/* Records the allocations of the .NET runtimes in the scope of --allocations, as samples in bytes under a
 * leaf that names the type. They always come on a stream: a tracepoint would copy each one's stack. */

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
#define MAX_ANCESTORS 1024
#define SCOPE_CHECK_NS NS_PER_SEC

typedef struct Allocations {
        EventSessions all;
        Scope scope; /* the whole host stands for all that is recorded */
        Buffer type_name;
} Allocations;

typedef struct Session {
        EventSession base;
        Thinning thinning;
        bool is_held_by_cgroup;
        int64_t checked_ns;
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

static void make_request(EventSession *session, Buffer *request) {
        const DotnetProviders providers = { .items = { choose_event(session) }, .count = 1 };

        ((Session *) session)->thinning.seed =
                hash_u64((uint64_t) clock_now_ns(CLOCK_MONOTONIC), hash_seed());
        dotnet_request_events(request, &providers, session->start_version, true);
}

static double kept_per_sec(const EventSessions *all) {
        double share = MIN(SAMPLES_PER_SEC, ALL_SAMPLES_PER_SEC / (double) all->by_pid.count);
        return all->base.sink.gate->is_shut ? MIN(share, SPARING_SAMPLES_PER_SEC) : share;
}

static void take(EventSession *session, const NettraceV4Event *event, const CapturedRecord *header) {
        EventSessions *all = session->all;
        uint32_t id = event->metadata->id;
        DotnetAllocation allocation;

        if (!dotnet_is_allocation(event->metadata->provider, id) || id != choose_event(session).only_id)
                return;
        if (!dotnet_read_allocation(id, event->payload, dotnet_channel_pointer_bytes(session->channel),
                                    &allocation)) {
                event_sessions_lose(all, LOSS_RUNTIME_DROPPED, 1);
                return;
        }

        uint64_t weight_bytes = thinning_weigh(&((Session *) session)->thinning, allocation.size_bytes,
                                               header->time_ns, kept_per_sec(all));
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
                                               .user = event_session_stack(event) });
}

static bool descends_from(uint32_t pid, const PidList *roots) {
        ProcessStatus status;

        for (int i = 0; i < MAX_ANCESTORS && roots->count > 0 && procfs_read_status(pid, &status) >= 0; i++) {
                if (pid_list_contains(roots, pid))
                        return true;
                pid = status.parent_pid;
        }
        return false;
}

static bool is_in_cgroups(const Target *target, const Scope *scope) {
        _cleanup_free_ char *cgroup = NULL;

        return scope_has_cgroups(scope) &&
               procfs_read_cgroup(procfs_living_thread(target->pid, target->tid), &cgroup) >= 0 &&
               scope_takes_cgroup(scope, cgroup);
}

static bool wants(EventSession *session, const EventSessions *all) {
        const Scope *scope = &((const Allocations *) all)->scope;
        const Target *target = &session->source.target;

        if (scope_is_whole_host(scope) || descends_from(target->pid, &scope->pids))
                return true;
        ((Session *) session)->is_held_by_cgroup = true;
        return is_in_cgroups(target, scope);
}

/* A process may leave the boost's cgroups, and stay in the recording's. */
static bool tend(EventSession *base, int64_t now_ns) {
        Session *session = (Session *) base;

        if (session->is_held_by_cgroup && now_ns - session->checked_ns >= SCOPE_CHECK_NS) {
                session->checked_ns = now_ns;
                base->over =
                        target_has_left_cgroups(&base->source.target, &((Allocations *) base->all)->scope);
        }
        return base->over;
}

static void deinit(EventSessions *all) {
        scope_deinit(&((Allocations *) all)->scope);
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
        if (!options->allocation_scope)
                return 0;

        _cleanup_free_ Allocations *allocations =
                (Allocations *) event_sessions_new(&topic, sizeof *allocations);
        if (!allocations || scope_copy(options->allocation_scope, &allocations->scope) < 0)
                return -ENOMEM;
        *ret = &TAKE_PTR(allocations)->all.base;
        return 0;
}

const Runtime dotnet_allocations_runtime = {
        EVENT_SESSION_ROW,
        .size_bytes = sizeof(Session),
        .deinit = event_session_deinit,
        .open_events = open_allocations,
};
