#include "convert/write/dotnet/gc-history.h"

#include "common/nettrace/dotnet-ids.h"

enum {
        GC_START = 1,
        GC_STOP = 2,
        GC_HEAP_STATS = 4,
        GC_SUSPEND_STOP = 8,
        GC_ALLOCATION_TICK = 10,
};

#define GC_TYPE_BACKGROUND 1
#define INSTANCE_ID_BYTES 2
/* Between the large and the pinned heap: two figures of finalization, and three counts. */
#define HEAP_STATS_MIDDLE_BYTES (2 * 8 + 3 * 4 + INSTANCE_ID_BYTES)

/* A collection's index plus 1, or 0 for none. */
typedef size_t CollectionRef;

/* What one thread has asked for. Others may ask meanwhile, as the sample profiler does on every tick. */
typedef struct Suspension {
        bool open; /* and for the collector */
        uint32_t reason;
        int64_t start_ns, suspend_ns;
        CollectionRef first, second; /* a blocking collection can start in a background one's first pause */
} Suspension;

typedef struct GcProcess {
        CollectionRef newest, blocking, background; /* the last two, while they run */
        CollectionRef awaiting_heap;
        Suspension *in_force;
        int64_t resumed_ns;
        int64_t allocated_bytes;
        bool has_allocations;
} GcProcess;

typedef struct Step {
        GcHistory *history;
        GcProcess *process;
        Suspension *suspension; /* of the event's thread */
        RuntimeEvent event;
        uint32_t thread;
        Error *error;
} Step;

static Collection *collection_at(const Step *step, CollectionRef ref) {
        return ref > 0 ? &step->history->collections.items[ref - 1] : NULL;
}

static int on_suspend_start(Step *step) {
        uint32_t reason = cursor_u32(&step->event.payload);

        *step->suspension = (Suspension){
                .open = reason == DOTNET_SUSPEND_FOR_GC || reason == DOTNET_SUSPEND_FOR_GC_PREPARATION,
                .reason = reason,
                .start_ns = step->event.time_ns,
                .suspend_ns = STATS_UNKNOWN,
        };
        return 0;
}

static int on_suspend_stop(Step *step) {
        if (step->suspension->open) {
                step->suspension->suspend_ns =
                        stats_elapsed_ns(step->suspension->start_ns, step->event.time_ns);
                step->process->in_force = step->suspension;
        }
        return 0;
}

static void charge(Collection *collection, int64_t start_ns, int64_t end_ns) {
        if (collection)
                stats_add(&collection->pause_ns, (uint64_t) stats_elapsed_ns(start_ns, end_ns));
}

static int on_restart_stop(Step *step) {
        Suspension ended = TAKE_STRUCT(*step->suspension);
        GcProcess *process = step->process;
        if (!ended.open || process->newest == 0)
                return 0;

        /* A thread announces a suspension before it waits for another's to end. That time counts once. */
        int64_t start_ns = MAX(ended.start_ns, process->resumed_ns), end_ns = step->event.time_ns;
        process->resumed_ns = end_ns;

        Collection *first = collection_at(step, ended.first), *second = collection_at(step, ended.second);
        int64_t handover_ns = second ? MAX(second->start_ns, start_ns) : end_ns;
        charge(first, start_ns, handover_ns);
        charge(second, handover_ns, end_ns);
        if (first)
                first->first_pause_seen = true;
        else if (ended.reason == DOTNET_SUSPEND_FOR_GC_PREPARATION)
                charge(collection_at(step, process->background), start_ns, end_ns);
        if (second)
                second->first_pause_seen = true;

        CollectionRef cause = ended.first ?: process->background ?: process->newest;
        Pause pause = { .duration_ns = stats_elapsed_ns(start_ns, end_ns),
                        .process = step->event.process,
                        .thread = step->thread,
                        .start_ns = start_ns,
                        .collection = cause - 1 };
        int r = stats_check_room(step->history->pauses.count, "pauses", step->error);
        return r < 0 ? r : ARRAY_APPEND(&step->history->pauses, pause);
}

/* The server collector may start a collection on another thread than the one that suspended. */
static void join_suspension(const Step *step, CollectionRef ref) {
        Suspension *suspension = step->suspension->open ? step->suspension : step->process->in_force;
        if (!suspension || !suspension->open)
                return;

        if (suspension->first == 0) {
                suspension->first = ref;
                collection_at(step, ref)->suspend_ns = suspension->suspend_ns;
        } else if (suspension->second == 0) {
                suspension->second = ref;
                collection_at(step, ref)->suspend_ns = 0;
        }
}

static int on_start(Step *step) {
        Cursor *payload = &step->event.payload;
        GcProcess *process = step->process;
        Collection collection = {
                .start_ns = step->event.time_ns,
                .process = step->event.process,
                .suspend_ns = STATS_UNKNOWN,
                .duration_ns = STATS_UNKNOWN,
                .heap_after_bytes = STATS_UNKNOWN,
                .promoted_bytes = STATS_UNKNOWN,
        };
        FOREACH_ARRAY(bytes, collection.heap_bytes, GC_HEAP_COUNT)
                *bytes = STATS_UNKNOWN;
        collection.number = cursor_u32(payload);
        collection.generation = cursor_u32(payload);
        collection.reason = cursor_u32(payload);
        collection.type = cursor_u32(payload);

        /* Some runtimes announce a collection once for each heap. */
        const Collection *newest = collection_at(step, process->newest);
        if (payload->failed ||
            (newest && newest->number == collection.number && newest->duration_ns == STATS_UNKNOWN))
                return 0;

        int r = stats_check_room(step->history->collections.count, "collections", step->error);
        if (r < 0)
                return r;
        r = ARRAY_APPEND(&step->history->collections, collection);
        if (r < 0)
                return r;

        CollectionRef ref = step->history->collections.count;
        process->newest = process->awaiting_heap = ref;
        *(collection.type == GC_TYPE_BACKGROUND ? &process->background : &process->blocking) = ref;
        join_suspension(step, ref);
        return 0;
}

static int on_stop(Step *step) {
        GcProcess *process = step->process;
        CollectionRef *running[] = { &process->blocking, &process->background };
        uint32_t number = cursor_u32(&step->event.payload);

        process->awaiting_heap = 0;
        FOREACH_ARRAY(ref, running, ELEMENTSOF(running)) {
                Collection *collection = collection_at(step, **ref);
                if (collection && collection->number == number && !step->event.payload.failed) {
                        collection->duration_ns = stats_elapsed_ns(collection->start_ns, step->event.time_ns);
                        process->awaiting_heap = TAKE_GENERIC(**ref, 0);
                        break;
                }
        }
        return 0;
}

static void read_heap(Cursor *payload, size_t heap, Collection *collection) {
        collection->heap_bytes[heap] = 0;
        stats_add(&collection->heap_bytes[heap], cursor_u64(payload));
        stats_add(&collection->heap_after_bytes, (uint64_t) collection->heap_bytes[heap]);
        stats_add(&collection->promoted_bytes, cursor_u64(payload));
}

static int on_heap_stats(Step *step) {
        Collection *collection = collection_at(step, TAKE_GENERIC(step->process->awaiting_heap, 0));
        Cursor *payload = &step->event.payload;
        if (!collection)
                return 0;

        Collection measured = *collection;
        measured.heap_after_bytes = measured.promoted_bytes = 0;
        for (size_t heap = 0; heap < GC_HEAP_COUNT - 1; heap++)
                read_heap(payload, heap, &measured);
        if (cursor_remaining(payload) >= HEAP_STATS_MIDDLE_BYTES + 2 * sizeof(uint64_t)) {
                cursor_skip(payload, HEAP_STATS_MIDDLE_BYTES);
                read_heap(payload, GC_HEAP_COUNT - 1, &measured);
        }
        if (!payload->failed)
                *collection = measured;
        return 0;
}

static int on_allocation_tick(Step *step) {
        Cursor *payload = &step->event.payload;
        uint64_t amount_bytes = cursor_u32(payload);

        cursor_skip(payload, sizeof(uint32_t));
        if (cursor_remaining(payload) >= INSTANCE_ID_BYTES + sizeof(uint64_t)) {
                cursor_skip(payload, INSTANCE_ID_BYTES);
                amount_bytes = cursor_u64(payload);
        }
        if (!payload->failed) {
                stats_add(&step->process->allocated_bytes, amount_bytes);
                step->process->has_allocations = true;
        }
        return 0;
}

static int (*const handlers[])(Step *step) = {
        [GC_START] = on_start,
        [GC_STOP] = on_stop,
        [DOTNET_GC_RESTART_STOP] = on_restart_stop,
        [GC_HEAP_STATS] = on_heap_stats,
        [GC_SUSPEND_STOP] = on_suspend_stop,
        [DOTNET_GC_SUSPEND_START] = on_suspend_start,
        [GC_ALLOCATION_TICK] = on_allocation_tick,
};

bool gc_history_takes(const Catalog *catalog, const Event *event) {
        const RecordType *type = catalog_record_type(catalog, event->record.type);
        return type->id < ELEMENTSOF(handlers) && handlers[type->id] &&
               stats_is_from(catalog, type, STATS_RUNTIME_PROVIDER);
}

int gc_history_add(GcHistory *history, const Catalog *catalog, const Event *event, Error *error) {
        if (!gc_history_takes(catalog, event))
                return 0;

        Step step = { .history = history,
                      .event = runtime_event_of(catalog, event),
                      .thread = event->record.thread,
                      .error = error };
        step.process = stats_state(&history->processes, step.event.process, sizeof(GcProcess));
        step.suspension = stats_state(&history->suspensions, step.event.thread_key, sizeof(Suspension));
        if (!step.process || !step.suspension)
                return -ENOMEM;

        int r = handlers[catalog_record_type(catalog, event->record.type)->id](&step);
        history->unreadable_events += step.event.payload.failed;
        return r;
}

int64_t gc_history_allocated_bytes(const GcHistory *history, uint32_t process) {
        const GcProcess *state = id_map_get(&history->processes, process);
        return state && state->has_allocations ? state->allocated_bytes : STATS_UNKNOWN;
}

void gc_history_deinit(GcHistory *history) {
        ARRAY_DEINIT(&history->collections);
        ARRAY_DEINIT(&history->pauses);
        stats_free_states(&history->processes);
        stats_free_states(&history->suspensions);
}
