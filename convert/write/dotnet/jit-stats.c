/* The methods that the .NET runtime compiled, and their totals, as members of the job's result. */
#include "convert/write/dotnet/jit-history.h"

#define NONE_FOUND                                                                                          \
        "found no methods that .NET compiled. Widen the selection, if there is one; or record later ones "  \
        "with "                                                                                             \
        "`sudo tracectl start --dotnet jit`, or from "                                                      \
        "the program's start with `dotnet-trace collect --clrevents jit+loader --clreventlevel verbose -- " \
        "PROGRAM`."

typedef struct JitTotals {
        const char *name;
        int64_t count, duration_ns, il_bytes, native_bytes;
} JitTotals;

typedef struct Groups {
        Interner names;
        ARRAY(JitTotals) totals; /* by name, until they are sorted */
} Groups;

typedef struct JitStatsWriter {
        Writer writer;
        JitHistory history;
        Groups modules, tiers;
} JitStatsWriter;

static const char *const tier_names[DOTNET_TIER_COUNT] = {
        "Unknown",
        "MinOptJitted",
        "Optimized",
        "QuickJitted",
        "OptimizedTier1",
        "OptimizedTier1OSR",
        "QuickJittedInstrumented",
        "OptimizedTier1Instrumented",
};

static int add(Writer *writer, const Event *event, Error *error) {
        JitStatsWriter *stats = (JitStatsWriter *) writer;
        return event->kind == EVENT_RECORD ? jit_history_add(&stats->history, writer->catalog, event, error)
                                           : 0;
}

/* Modules are named when they load, or in the rundown, and neither need be in the selection. */
static int note(Writer *writer, const Event *event) {
        return jit_history_note_module(&((JitStatsWriter *) writer)->history, writer->catalog, event);
}

static void count_compilation(JitTotals *totals, const Compilation *compilation) {
        totals->count++;
        stats_add(&totals->duration_ns, (uint64_t) compilation->duration_ns);
        stats_add(&totals->il_bytes, compilation->il_bytes);
        stats_add(&totals->native_bytes, compilation->native_bytes);
}

static int count_in_group(Groups *groups, const char *name, const Compilation *compilation) {
        uint32_t id;
        int r = interner_put(&groups->names, name, strlen(name), &id);
        if (r < 0 || (r > 0 && ARRAY_APPEND(&groups->totals, (JitTotals){ .name = name }) < 0))
                return -ENOMEM;
        count_compilation(&groups->totals.items[id], compilation);
        return 0;
}

static int compare_totals(const void *a, const void *b) {
        const JitTotals *x = a, *y = b;
        return CMP(y->duration_ns, x->duration_ns) ?: CMP(y->count, x->count) ?: strcmp(x->name, y->name);
}

static int compare_starts(const void *a, const void *b) {
        const Compilation *x = a, *y = b;
        return CMP(x->start_ns, y->start_ns) ?: CMP(x->name, y->name);
}

static int compare_longest(const void *a, const void *b) {
        const Compilation *x = a, *y = b;
        return CMP(y->duration_ns, x->duration_ns) ?: compare_starts(a, b);
}

static bool add_totals(cJSON *object, const JitTotals *totals) {
        return json_add_integer(object, "count", totals->count) &&
               json_add_integer(object, "durationNs", totals->duration_ns) &&
               json_add_integer(object, "ilBytes", totals->il_bytes) &&
               json_add_integer(object, "nativeBytes", totals->native_bytes);
}

static bool add_groups(cJSON *result, const char *key, Groups *groups) {
        cJSON *array = cJSON_AddArrayToObject(result, key);

        ARRAY_SORT(&groups->totals, compare_totals);
        FOREACH_ARRAY(totals, groups->totals.items, MIN(groups->totals.count, (size_t) STATS_MAX_LISTED)) {
                cJSON *object = cJSON_CreateObject();
                if (!json_add(array, NULL, object) || !json_add_text(object, "name", totals->name) ||
                    !add_totals(object, totals))
                        return false;
        }
        return true;
}

static bool add_method(cJSON *array, const JitStatsWriter *stats, const Compilation *compilation) {
        const JitHistory *history = &stats->history;
        cJSON *object = cJSON_CreateObject();

        return json_add(array, NULL, object) &&
               json_add_text(object, "name", interner_get_text(&history->names, compilation->name)) &&
               json_add_text(object, "module", jit_history_module_name(history, compilation->module)) &&
               json_add_text(object, "tier", tier_names[compilation->tier]) &&
               json_add_time(object, "time", compilation->start_ns) &&
               stats_add_process(object, stats->writer.catalog, compilation->process) &&
               json_add_integer(object, "durationNs", compilation->duration_ns) &&
               json_add_integer(object, "ilBytes", compilation->il_bytes) &&
               json_add_integer(object, "nativeBytes", compilation->native_bytes);
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        JitStatsWriter *stats = (JitStatsWriter *) writer;
        JitHistory *history = &stats->history;
        JitTotals all = { 0 };
        int64_t untimed = 0;
        size_t listed;

        if (history->compilations.count == 0)
                return error_set(error, -ENOMSG, NONE_FOUND);
        int r = stats_count_listed(writer, history->compilations.count, "compiled methods", error, &listed);
        if (r < 0)
                return r;

        ARRAY_FOREACH(compilation, &history->compilations) {
                const char *module = jit_history_module_name(history, compilation->module);
                count_compilation(&all, compilation);
                untimed += !compilation->timed;
                if (count_in_group(&stats->modules, module, compilation) < 0 ||
                    count_in_group(&stats->tiers, tier_names[compilation->tier], compilation) < 0)
                        return -ENOMEM;
        }
        if (!add_totals(result, &all) || !json_add_integer(result, "untimed", untimed) ||
            !json_add_integer(result, "unreadableEvents", history->unreadable_events) ||
            !add_groups(result, "modules", &stats->modules) || !add_groups(result, "tiers", &stats->tiers))
                return -ENOMEM;

        ARRAY_SORT(&history->compilations,
                   listed < history->compilations.count ? compare_longest : compare_starts);
        cJSON *array = cJSON_AddArrayToObject(result, "methods");
        FOREACH_ARRAY(compilation, history->compilations.items, listed)
                if (!add_method(array, stats, compilation))
                        return -ENOMEM;
        return 0;
}

static void groups_deinit(Groups *groups) {
        interner_deinit(&groups->names);
        ARRAY_DEINIT(&groups->totals);
}

static void deinit(Writer *writer) {
        JitStatsWriter *stats = (JitStatsWriter *) writer;
        jit_history_deinit(&stats->history);
        groups_deinit(&stats->modules);
        groups_deinit(&stats->tiers);
}

const WriterType jit_stats_writer = {
        .size_bytes = sizeof(JitStatsWriter),
        .add = add,
        .finish = finish,
        .deinit = deinit,
        .takes_records = true,
        .note = note,
        .none_found = NONE_FOUND,
};
