#include "daemon/recorder/plan.h"

#include "common/base/clock.h"

void plan_deinit(Plan *plan) {
        settings_deinit(&plan->settings);
        pid_list_deinit(&plan->roots);
        scope_deinit(&plan->fast_scope);
}

static size_t count_parts(const Scope *scope) {
        size_t count = scope->pids.count;
        FOREACH_ARRAY(list, scope->cgroups, CGROUP_PATTERN_KIND_COUNT)
                count += list->count;
        return count;
}

int plan_keep_recording(Plan *plan, const Settings *base, const PidList *base_roots) {
        Settings *settings = &plan->settings;

        if (scope_copy(&settings->scope, &plan->fast_scope) < 0 ||
            scope_widen(&settings->scope, &base->scope) < 0 || pid_list_extend(&plan->roots, base_roots) < 0)
                return -ENOMEM;
        if (count_parts(&settings->scope) == count_parts(&plan->fast_scope)) /* the boost is for all of it */
                return 0;

        plan->fast_frequency = settings->frequency > base->frequency ? settings->frequency : 0;
        settings->frequency = base->frequency;
        return 0;
}

const Scope *plan_allocation_scope(const Plan *plan) {
        if (!plan->settings.extras.allocations)
                return NULL;
        return scope_is_whole_host(&plan->fast_scope) ? &plan->settings.scope : &plan->fast_scope;
}

static int64_t period_of(unsigned frequency) {
        return (NS_PER_SEC + frequency / 2) / frequency;
}

RecordingOptions plan_options(const Plan *plan, bool extras_may_fail) {
        const Settings *settings = &plan->settings;
        RecordingOptions options = {
                .capture = { .backend = settings->backend,
                             .period_ns = period_of(settings->frequency),
                             .scope = &settings->scope,
                             .roots = &plan->roots,
                             .extras = &settings->extras,
                             .extras_may_fail = extras_may_fail,
                             .max_memory_bytes = memory_max_bytes(settings->max_memory_bytes) },
                .runtimes = { .attach_dotnet = settings->attach_dotnet,
                              .dotnet_events = &settings->extras.dotnet,
                              .samples_allocations = settings->extras.allocations },
                .chunk_ns = settings->chunk_ns,
                .max_delay_ns = settings->max_delay_ns,
        };

        if (plan->fast_frequency > 0)
                options.capture.boost = (BoostOptions){ .scope = &plan->fast_scope,
                                                        .period_ns = period_of(plan->fast_frequency) };
        return options;
}
