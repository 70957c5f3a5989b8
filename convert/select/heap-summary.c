#include "convert/select/heap-summary.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/amounts.h"
#include "common/base/shell.h"
#include "common/base/text.h"
#include "common/base/time-format.h"
#include "convert/select/summary.h"

#define MAX_NAME_BYTES 64

/* The processes that one sentence is about. */
typedef struct Affected {
        const Process *first;
        int64_t time_ns; /* the first's */
        bool has_others;
        uint64_t bytes;
} Affected;

typedef struct Doubts {
        Affected left, lost, unseen, ended, running, unwatched, managed;
} Doubts;

static void add_affected(Affected *affected, const Catalog *catalog, uint32_t thread, int64_t time_ns,
                         uint64_t bytes) {
        const Process *process = catalog_process(catalog, catalog_thread(catalog, thread)->process);

        if (!affected->first) {
                affected->first = process;
                affected->time_ns = time_ns;
        }
        affected->has_others |=
                process->pid != affected->first->pid || process->host != affected->first->host;
        affected->bytes += bytes;
}

/* Valid until the next call with that buffer. */
static const char *name_affected(const Affected *affected, const Catalog *catalog, Buffer *text) {
        const char *name = catalog_process_name(catalog, affected->first);

        buffer_clear(text);
        text_append_printable(text, (Bytes){ (const uint8_t *) name, strnlen(name, MAX_NAME_BYTES) });
        buffer_printf(text, " (pid %" PRIu32 ")%s", affected->first->pid,
                      affected->has_others ? " and others" : "");
        return buffer_text(text) ?: "a process";
}

static bool is_selected(const Selector *selector, uint32_t thread, int64_t time_ns) {
        const Catalog *catalog = &selector->sources->catalog;

        return time_ns >= selector->window.span.start_ns &&
               selection_takes_thread(selector->selection, catalog, catalog_thread(catalog, thread));
}

static void add_threads(Affected *affected, const Selector *selector, const IdMap *times) {
        ID_MAP_FOREACH(entry, times)
                if (is_selected(selector, (uint32_t) entry->key, (int64_t) entry->number))
                        add_affected(affected, &selector->sources->catalog, (uint32_t) entry->key, 0, 0);
}

/* The part of the window in which a store's chunk was recorded without allocations; it may be empty. */
static Span part_without_allocations(const Selector *selector, const Source *source) {
        bool lacks = source->in_store && !(source->recorded & RECORDED_ALLOCATIONS) &&
                     (!source->host ||
                      selection_takes_host(selector->selection, &selector->sources->catalog, source->host));

        return lacks ? span_intersection(source->span, selector->window.span) : SPAN_NONE;
}

/* A recording that ends tells nothing of its heaps. */
static bool was_left(const Selector *selector, const Heap *heap) {
        const Catalog *catalog = &selector->sources->catalog;
        uint32_t host = catalog_process(catalog, catalog_thread(catalog, heap->thread)->process)->host;
        int64_t end_ns = MIN(selector->window.span.end_ns, selector->sources->held.end_ns);

        if (heap->state != HEAP_IS_FOLLOWED)
                return heap->state == HEAP_IS_LEFT;
        if (heap->followed_ns < end_ns - HEAP_MAX_SILENCE_NS)
                return true;
        ARRAY_FOREACH(source, &selector->sources->list) {
                Span part = part_without_allocations(selector, source);
                if (source->host == host && part.start_ns < part.end_ns && part.start_ns > heap->followed_ns)
                        return true;
        }
        return false;
}

static void add_heap(Doubts *doubts, const Selector *selector, const Heap *heap) {
        const Catalog *catalog = &selector->sources->catalog;
        int64_t first_ns = INT64_MAX;
        uint64_t bytes = 0;

        ID_MAP_FOREACH(entry, &heap->blocks) {
                const Event *block = entry->pointer;
                if (is_selected(selector, block->sample.thread, block->time_ns)) {
                        bytes += block->sample.value;
                        first_ns = MIN(first_ns, block->time_ns);
                }
        }
        if (bytes == 0)
                return;

        add_affected(heap->state == HEAP_HAS_ENDED ? &doubts->ended : &doubts->running, catalog, heap->thread,
                     0, bytes);
        if (was_left(selector, heap))
                add_affected(&doubts->left, catalog, heap->thread, heap->followed_ns, bytes);
        if (heap->lost_free_ns >= first_ns)
                add_affected(&doubts->lost, catalog, heap->thread, heap->lost_free_ns, bytes);
        if (heap->unseen_free_ns >= MAX(selector->window.span.start_ns, 1))
                add_affected(&doubts->unseen, catalog, heap->thread, 0, bytes);
}

static void warn_of_doubts(const Doubts *doubts, const Catalog *catalog, Warnings *warnings) {
        _cleanup_(buffer_deinit) Buffer name = { 0 };

        if (doubts->left.first)
                warnings_add(
                        warnings,
                        "frees by %s are not known after %s, when its allocations ceased to be recorded. "
                        "The %s that were live then still count, and may have been freed since.",
                        name_affected(&doubts->left, catalog, &name),
                        format_moment(doubts->left.time_ns).text,
                        format_amount((int64_t) doubts->left.bytes, UNIT_BYTES).text);
        if (doubts->lost.first)
                warnings_add(
                        warnings,
                        "frees by %s were lost, last before %s, so some of what was allocated until then "
                        "may show as live and is not. A later window is free of that.",
                        name_affected(&doubts->lost, catalog, &name),
                        format_moment(doubts->lost.time_ns).text);
        if (doubts->unseen.first)
                warnings_add(
                        warnings,
                        "%s freed memory in a way that no probe sees, such as a whole arena at once. That "
                        "shows as live until its address is used again.",
                        name_affected(&doubts->unseen, catalog, &name));
        if (doubts->ended.first && (doubts->running.first || doubts->ended.has_others))
                warnings_add(warnings,
                             "%s of the live bytes are what %s still held on ending. Choose one process with "
                             "--pid to see only its own.",
                             format_amount((int64_t) doubts->ended.bytes, UNIT_BYTES).text,
                             name_affected(&doubts->ended, catalog, &name));
        if (doubts->unwatched.first)
                warnings_add(
                        warnings,
                        "some allocations by %s are left out, as their frees could not be followed: they "
                        "had no return probe, or too many were live. --memory allocated has them.",
                        name_affected(&doubts->unwatched, catalog, &name));
        if (doubts->managed.first)
                warnings_add(
                        warnings,
                        "the objects of %s are left out, as the .NET runtime tells of no frees. --memory "
                        "allocated has them.",
                        name_affected(&doubts->managed, catalog, &name));
}

static int judge_live(const HeapSamples *samples, Warnings *warnings, Error *error) {
        _cleanup_(buffer_deinit) Buffer name = { 0 };
        const Selector *selector = samples->selector;
        const Catalog *catalog = &selector->sources->catalog;
        Doubts doubts = { 0 };

        ARRAY_FOREACH(heap, &samples->heaps)
                add_heap(&doubts, selector, heap);
        add_threads(&doubts.unwatched, selector, &samples->unwatched);
        add_threads(&doubts.managed, selector, &samples->managed);

        if (selector->before_focus.samples == 0 && (doubts.unwatched.first || doubts.managed.first))
                return error_set(
                        error, -ENOMSG,
                        "--memory live cannot be worked out for %s: %s. Use --memory allocated, or "
                        "--memory growth." HINT_LINE "--memory allocated",
                        name_affected(doubts.unwatched.first ? &doubts.unwatched : &doubts.managed, catalog,
                                      &name),
                        doubts.unwatched.first
                                ? "with no return probe, its frees can't be matched to its allocations"
                                : "the .NET runtime tells of allocations but not of frees, and so does "
                                  "an export of them");
        warn_of_doubts(&doubts, catalog, warnings);
        return 0;
}

/* A window that was given no start begins with the first boost. */
static void warn_of_unrecorded_time(const Selector *selector, Warnings *warnings) {
        int64_t total_ns = 0, first_ns = INT64_MAX;
        bool has_begun = selector->window.span.start_ns != INT64_MIN;

        ARRAY_FOREACH(source, &selector->sources->list) {
                Span part = part_without_allocations(selector, source);
                source->lacks_kind = !source->gave_kind && part.start_ns < part.end_ns;
                has_begun |= (source->recorded & RECORDED_ALLOCATIONS) != 0;
                if (!has_begun || !source->lacks_kind || part.end_ns - part.start_ns < MIN_GAP_NS)
                        continue;
                total_ns += part.end_ns - part.start_ns;
                first_ns = MIN(first_ns, part.start_ns);
        }
        if (total_ns > 0)
                warnings_add(
                        warnings,
                        "%s holds no allocations for %s of the window, first at %s. None can be added now: "
                        "they are recorded only during `sudo tracectl start --allocations`.",
                        selector->sources->noun, format_span(total_ns).text, format_moment(first_ns).text);
}

int heap_summary_judge(const HeapSamples *samples, Warnings *warnings, Error *error) {
        if (samples->kind != MEMORY_NONE && samples->selector->before_focus.samples > 0)
                warn_of_unrecorded_time(samples->selector, warnings);
        return samples->kind == MEMORY_LIVE ? judge_live(samples, warnings, error) : 0;
}
