#include "convert/select/selection.h"

#include <fnmatch.h>

#include "common/base/clock.h"

/* What a flight recorder is asked for most: the moments just gone. */
#define DEFAULT_LAST_NS (60 * NS_PER_SEC)

void selection_deinit(Selection *selection) {
        ARRAY_DEINIT(&selection->pids);
        ARRAY_DEINIT(&selection->tids);
        ARRAY_DEINIT(&selection->comms);
        ARRAY_DEINIT(&selection->hosts);
        ARRAY_DEINIT(&selection->focus);
        ARRAY_DEINIT(&selection->ignore);
        FOREACH_ARRAY(patterns, selection->cgroups, CGROUP_PATTERN_KIND_COUNT)
                ARRAY_DEINIT(patterns);
        FOREACH_ARRAY(names, selection->only, GROUPING_COUNT)
                ARRAY_DEINIT(names);
}

static int64_t resolve_bound(Bound bound, const Sources *sources, int64_t open_ns) {
        if (bound.kind != BOUND_FROM_START)
                return bound.kind == BOUND_WALL ? bound.ns : open_ns;

        int64_t start_ns = span_is_none(sources->held) ? sources->now_ns : sources->held.start_ns, time_ns;
        return __builtin_add_overflow(start_ns, bound.ns, &time_ns) ? INT64_MAX - 1 : time_ns;
}

Window selection_window(const Selection *selection, const Sources *sources) {
        bool has_end = selection->until.kind != BOUND_NONE || sources->live;
        int64_t last_ns = selection->last_ns;
        if (sources->live && last_ns == 0 && selection->since.kind == BOUND_NONE &&
            selection->until.kind == BOUND_NONE)
                last_ns = selection->default_last_ns ?: DEFAULT_LAST_NS;

        Window window = { .last_ns = has_end ? 0 : last_ns };
        window.span.start_ns = resolve_bound(selection->since, sources, INT64_MIN);
        window.span.end_ns =
                resolve_bound(selection->until, sources, sources->live ? sources->now_ns : INT64_MAX);
        /* An input ends no earlier than it is known to, which spares reading most of a store. */
        if (last_ns > 0)
                window.span.start_ns =
                        MAX((has_end ? window.span.end_ns : sources->held.end_ns) - last_ns, 0);
        return window;
}

static bool list_takes(const IdList *list, uint32_t id) {
        ARRAY_FOREACH(item, list)
                if (*item == id)
                        return true;
        return list->count == 0;
}

static bool takes_process(const Selection *selection, const Catalog *catalog, const Process *process) {
        bool names_cgroups = false;

        for (CgroupPatternKind kind = 0; kind < CGROUP_PATTERN_KIND_COUNT; kind++)
                ARRAY_FOREACH(pattern, &selection->cgroups[kind]) {
                        if (cgroup_path_matches(catalog_text(catalog, process->cgroup), kind, *pattern))
                                return true;
                        names_cgroups = true;
                }
        return selection->pids.count > 0 ? list_takes(&selection->pids, process->pid) : !names_cgroups;
}

static bool name_matches(const char *glob, const Catalog *catalog, uint32_t name) {
        return name != CATALOG_NONE && fnmatch(glob, catalog_text(catalog, name), 0) == 0;
}

static bool takes_group(const Selection *selection, const Catalog *catalog, const Process *process,
                        Grouping by) {
        ARRAY_FOREACH(name, &selection->only[by])
                if (group_has_name(catalog, process, by, *name))
                        return true;
        return selection->only[by].count == 0;
}

static bool takes_thread_of(const Selection *selection, const Catalog *catalog, const Process *process,
                            const Thread *thread) {
        if (!selection_takes_host(selection, catalog, process->host) ||
            !takes_process(selection, catalog, process) || !list_takes(&selection->tids, thread->tid))
                return false;
        for (Grouping by = 0; by < GROUPING_COUNT; by++)
                if (!takes_group(selection, catalog, process, by))
                        return false;

        ARRAY_FOREACH(glob, &selection->comms)
                if (fnmatch(*glob, catalog_process_name(catalog, process), 0) == 0 ||
                    name_matches(*glob, catalog, process->program) ||
                    name_matches(*glob, catalog, thread->name))
                        return true;
        return selection->comms.count == 0;
}

bool selection_takes_thread(const Selection *selection, const Catalog *catalog, const Thread *thread) {
        return takes_thread_of(selection, catalog, catalog_process(catalog, thread->process), thread);
}

bool selection_takes_process(const Selection *selection, const Catalog *catalog, const Process *process) {
        return takes_thread_of(selection, catalog, process, &(Thread){ .tid = process->pid });
}

bool selection_takes_host(const Selection *selection, const Catalog *catalog, uint32_t host) {
        if (!takes_group(selection, catalog, &(Process){ .host = host }, BY_HOST))
                return false;
        ARRAY_FOREACH(glob, &selection->hosts)
                if (fnmatch(*glob, catalog_text(catalog, host), 0) == 0)
                        return true;
        return selection->hosts.count == 0;
}

bool selection_asks_of_names(const Selection *selection) {
        FOREACH_ARRAY(names, selection->only, GROUPING_COUNT)
                if (names->count > 0)
                        return true;
        return selection->comms.count > 0;
}

bool selection_suits_summaries(const Selection *selection) {
        return selection->pids.count == 0 && selection->tids.count == 0 && selection->time == TIME_CPU &&
               !selection->event_name && !selection_asks_of_frames(selection);
}
