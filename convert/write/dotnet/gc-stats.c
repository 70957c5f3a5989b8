/* The .NET runtime's collections and their totals, as members of the job's result. */
#include <inttypes.h>
#include <stdio.h>

#include "common/nettrace/format.h"
#include "convert/write/dotnet/gc-history.h"
#include "convert/write/dotnet/lifetimes.h"

#define GENERATION_COUNT 3
/* One burst of collections in an idle process tells nothing of how long it lived. */
#define MIN_SEEN_NS NS_PER_SEC

#define NONE_FOUND                                                                                       \
        "found no .NET garbage collections. Widen the selection, if there is one; or record later ones " \
        "with "                                                                                          \
        "`sudo tracectl start --dotnet gc` or "                                                          \
        "`dotnet-trace collect -p PID --clrevents gc --clreventlevel verbose`, while the program allocates."

typedef struct GcStatsWriter {
        Writer writer;
        GcHistory history;
        bool may_lack_ticks;
        Lifetimes lifetimes;
} GcStatsWriter;

/* Of one process, or of all. */
typedef struct GcTotals {
        int64_t count, by_generation[GENERATION_COUNT];
        int64_t pause_ns, allocated_bytes;
        const Pause *pauses; /* shortest first */
        size_t pause_count;
        size_t share_count; /* of the processes whose share of time paused is known */
        double share_sum;
} GcTotals;

static const char *const reason_names[] = {
        "AllocSmall",        "Induced",
        "LowMemory",         "Empty",
        "AllocLarge",        "OutOfSpaceSOH",
        "OutOfSpaceLOH",     "InducedNotForced",
        "Internal",          "InducedLowMemory",
        "InducedCompacting", "LowMemoryHost",
        "PMFullGC",          "LowMemoryHostBlocking",
};
static const char *const type_names[] = { "NonConcurrentGC", "BackgroundGC", "ForegroundGC" };

static int add(Writer *writer, const Event *event, Error *error) {
        GcStatsWriter *stats = (GcStatsWriter *) writer;

        stats->may_lack_ticks |= (writer->catalog->recording.recorded & RECORDED_ALLOCATIONS) != 0;
        return event->kind == EVENT_RECORD ? gc_history_add(&stats->history, writer->catalog, event, error)
                                           : 0;
}

static int note(Writer *writer, const Event *event) {
        return lifetimes_note(&((GcStatsWriter *) writer)->lifetimes, writer, event,
                              gc_history_takes(writer->catalog, event));
}

static int compare_starts(const void *a, const void *b) {
        const Collection *x = a, *y = b;
        return CMP(x->start_ns, y->start_ns) ?: CMP(x->process, y->process) ?: CMP(x->number, y->number);
}

static int compare_longest(const void *a, const void *b) {
        const Collection *x = a, *y = b;
        return CMP(y->pause_ns, x->pause_ns) ?: compare_starts(a, b);
}

static int compare_processes(const void *a, const void *b) {
        const Collection *x = a, *y = b;
        return CMP(x->process, y->process) ?: compare_starts(a, b);
}

static int compare_pauses(const void *a, const void *b) {
        const Pause *x = a, *y = b;
        return CMP(x->duration_ns, y->duration_ns);
}

static int compare_pauses_by_process(const void *a, const void *b) {
        const Pause *x = a, *y = b;
        return CMP(x->process, y->process) ?: compare_pauses(a, b);
}

/* By nearest rank, so it is a pause that took place. */
static int64_t percentile_ns(const GcTotals *totals, size_t percent) {
        size_t rank = (totals->pause_count * percent + 99) / 100;
        return rank > 0 ? totals->pauses[rank - 1].duration_ns : STATS_UNKNOWN;
}

static bool add_totals(cJSON *object, const GcTotals *totals) {
        if (!json_add_integer(object, "count", totals->count))
                return false;

        cJSON *generations = cJSON_AddArrayToObject(object, "byGeneration");
        FOREACH_ARRAY(count, totals->by_generation, GENERATION_COUNT)
                if (!json_add_integer(generations, NULL, *count))
                        return false;
        return json_add_integer(object, "pauses", (int64_t) totals->pause_count) &&
               json_add_integer(object, "totalPauseNs", totals->pause_ns) &&
               stats_add_figure(object, "p50PauseNs", percentile_ns(totals, 50)) &&
               stats_add_figure(object, "p90PauseNs", percentile_ns(totals, 90)) &&
               stats_add_figure(object, "p99PauseNs", percentile_ns(totals, 99)) &&
               stats_add_figure(object, "maxPauseNs", percentile_ns(totals, 100)) &&
               json_add(object, "pausedShare",
                        totals->share_count > 0
                                ? cJSON_CreateNumber(totals->share_sum / (double) totals->share_count)
                                : cJSON_CreateNull()) &&
               stats_add_figure(object, "allocatedBytes", totals->allocated_bytes);
}

static void count_collection(GcTotals *totals, const Collection *collection) {
        totals->count++;
        totals->by_generation[MIN(collection->generation, GENERATION_COUNT - 1U)]++;
}

/* Collections that are missing from a time that seems recorded would leave their pauses out of the share. */
static bool lacks_collections(const Writer *writer, const Collection *earlier, const Collection *later) {
        Span between = { .start_ns = earlier->start_ns, .end_ns = later->start_ns };
        return later->number > (uint64_t) earlier->number + 1 &&
               spans_length_ns(&writer->coverage.held, between) == between.end_ns - between.start_ns;
}

/* Adds "byProcess", and sums up in `all`. A process has pauses only if it has collections. */
static bool add_processes(GcStatsWriter *stats, GcTotals *all, cJSON *result) {
        GcHistory *history = &stats->history;
        cJSON *array = cJSON_AddArrayToObject(result, "byProcess");

        ARRAY_SORT(&history->collections, compare_processes);
        ARRAY_SORT(&history->pauses, compare_pauses_by_process);
        for (size_t next = 0; next < history->collections.count;) {
                const Collection *collections = history->collections.items;
                uint32_t process = collections[next].process;
                GcTotals own = { .allocated_bytes = gc_history_allocated_bytes(history, process) };
                Span starts = SPAN_NONE;
                bool is_whole = true;

                for (; next < history->collections.count && collections[next].process == process; next++) {
                        starts = span_union(starts, (Span){ .start_ns = collections[next].start_ns,
                                                            .end_ns = collections[next].start_ns });
                        is_whole &=
                                own.count == 0 || !lacks_collections(&stats->writer, &collections[next - 1],
                                                                     &collections[next]);
                        count_collection(&own, &collections[next]);
                        count_collection(all, &collections[next]);
                }
                for (; all->pause_count < history->pauses.count; all->pause_count++) {
                        const Pause *pause = &history->pauses.items[all->pause_count];
                        if (pause->process != process)
                                break;
                        if (own.pause_count++ == 0)
                                own.pauses = pause;
                        stats_add(&own.pause_ns, (uint64_t) pause->duration_ns);
                }
                bool is_told;
                int64_t observed_ns =
                        lifetimes_recorded_ns(&stats->lifetimes, &stats->writer, process, starts, &is_told);
                if (is_whole && observed_ns > own.pause_ns && (is_told || observed_ns >= MIN_SEEN_NS)) {
                        own.share_sum = (double) own.pause_ns / (double) observed_ns;
                        own.share_count = 1;
                }
                all->share_count += own.share_count;
                all->share_sum += own.share_sum;
                stats_add(&all->pause_ns, (uint64_t) own.pause_ns);
                if (own.allocated_bytes != STATS_UNKNOWN) {
                        all->allocated_bytes = MAX(all->allocated_bytes, 0);
                        stats_add(&all->allocated_bytes, (uint64_t) own.allocated_bytes);
                }

                cJSON *object = cJSON_CreateObject();
                if (!json_add(array, NULL, object) ||
                    !stats_add_process(object, stats->writer.catalog, process) || !add_totals(object, &own) ||
                    !json_add_integer(object, "observedNs", observed_ns))
                        return false;
        }
        return true;
}

/* A value that a newer runtime added is given as its number. */
static bool add_name(cJSON *object, const char *key, const char *const *names, size_t count, uint32_t value) {
        char digits[16];
        (void) snprintf(digits, sizeof digits, "%" PRIu32, value);
        return json_add_text(object, key, value < count ? names[value] : digits);
}

static bool add_collection(cJSON *array, const Catalog *catalog, const Collection *collection) {
        static const char *const heap_keys[GC_HEAP_COUNT] = { "gen0Bytes", "gen1Bytes", "gen2Bytes",
                                                              "largeBytes", "pinnedBytes" };
        cJSON *object = cJSON_CreateObject();
        bool added =
                json_add(array, NULL, object) && json_add_integer(object, "number", collection->number) &&
                json_add_time(object, "time", collection->start_ns) &&
                stats_add_process(object, catalog, collection->process) &&
                json_add_integer(object, "generation", collection->generation) &&
                add_name(object, "reason", reason_names, ELEMENTSOF(reason_names), collection->reason) &&
                add_name(object, "type", type_names, ELEMENTSOF(type_names), collection->type) &&
                json_add_bool(object, "whole",
                              collection->first_pause_seen && collection->duration_ns != STATS_UNKNOWN) &&
                json_add_integer(object, "pauseNs", collection->pause_ns) &&
                stats_add_figure(object, "suspendNs", collection->suspend_ns) &&
                stats_add_figure(object, "durationNs", collection->duration_ns) &&
                stats_add_figure(object, "heapAfterBytes", collection->heap_after_bytes) &&
                stats_add_figure(object, "promotedBytes", collection->promoted_bytes);

        for (size_t heap = 0; added && heap < GC_HEAP_COUNT; heap++)
                added = stats_add_figure(object, heap_keys[heap], collection->heap_bytes[heap]);
        return added;
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        GcStatsWriter *stats = (GcStatsWriter *) writer;
        GcHistory *history = &stats->history;
        GcTotals all = { .allocated_bytes = STATS_UNKNOWN };
        size_t listed;

        if (history->collections.count == 0)
                return error_set(error, -ENOMSG, NONE_FOUND);
        int r = stats_count_listed(writer, history->collections.count, "collections", error, &listed);
        if (r < 0)
                return r;

        if (!add_processes(stats, &all, result))
                return -ENOMEM;
        if (stats->may_lack_ticks && all.allocated_bytes != STATS_UNKNOWN)
                warnings_add(
                        writer->warnings,
                        "the bytes allocated may be too low: from .NET 10 on, a runtime sends no ticks while "
                        "--allocations samples it. `tracectl report --memory allocated` has that time.");
        ARRAY_SORT(&history->pauses, compare_pauses);
        all.pauses = history->pauses.items;
        if (!add_totals(result, &all) ||
            !json_add_integer(result, "unreadableEvents", history->unreadable_events))
                return -ENOMEM;

        ARRAY_SORT(&history->collections,
                   listed < history->collections.count ? compare_longest : compare_starts);
        cJSON *array = cJSON_AddArrayToObject(result, "collections");
        FOREACH_ARRAY(collection, history->collections.items, listed)
                if (!add_collection(array, writer->catalog, collection))
                        return -ENOMEM;
        return 0;
}

static void deinit(Writer *writer) {
        gc_history_deinit(&((GcStatsWriter *) writer)->history);
        lifetimes_deinit(&((GcStatsWriter *) writer)->lifetimes);
}

const WriterType gc_stats_writer = {
        .size_bytes = sizeof(GcStatsWriter),
        .note = note,
        .add = add,
        .finish = finish,
        .deinit = deinit,
        .takes_records = true,
        .none_found = NONE_FOUND,
};
