#include "convert/select/heap-samples.h"

typedef struct Survivors {
        HeapSamples *samples;
        ARRAY(const Event *) list;
        size_t next;
} Survivors;

int heap_samples_init(HeapSamples *samples, Selector *selector) {
        Catalog *catalog = &selector->sources->catalog;
        MemoryKind kind = selector->selection->memory;
        SampleType type = { 0 };

        *samples = (HeapSamples){ .selector = selector };
        if ((kind != MEMORY_ALLOCATED && kind != MEMORY_LIVE) || selector->writer->type->takes_records)
                return 0;
        samples->kind = kind;
        if (catalog_put_text(catalog, bytes_of_text(memory_types[kind].name), &type.name) < 0 ||
            catalog_put_text(catalog, bytes_of_text(memory_types[kind].unit), &type.unit) < 0)
                return -ENOMEM;
        return catalog_put_value_type(catalog, &type, &samples->value_type);
}

void heap_samples_deinit(HeapSamples *samples) {
        ARRAY_FOREACH(heap, &samples->heaps) {
                ID_MAP_FOREACH(entry, &heap->blocks)
                        free(entry->pointer);
                id_map_deinit(&heap->blocks);
        }
        ARRAY_DEINIT(&samples->heaps);
        interner_deinit(&samples->heap_keys);
        id_map_deinit(&samples->callers);
        id_map_deinit(&samples->latest_heaps);
        id_map_deinit(&samples->unwatched);
        id_map_deinit(&samples->managed);
        backlog_deinit(&samples->others);
}

/* These only hand a language's allocations on to malloc. */
static bool is_allocators(const Catalog *catalog, uint32_t location) {
        static const char *const prefixes[] = { "operator new", "__rdl_", "__rust_alloc", "__rust_realloc" };
        const char *name = catalog_text(catalog, catalog_function_at(catalog, location)->name);

        FOREACH_ARRAY(prefix, prefixes, ELEMENTSOF(prefixes))
                if (startswith(name, *prefix))
                        return true;
        return false;
}

static int drop_allocator_frames(Catalog *catalog, uint32_t *stack_id) {
        Stack stack = catalog_stack(catalog, *stack_id);
        size_t count = 0;

        while (count + 1 < stack.depth && is_allocators(catalog, stack.locations[count]))
                count++;
        if (count == 0)
                return 0;

        stack.depth -= count;
        _cleanup_free_ uint32_t *copy = malloc(stack.depth * sizeof *copy);
        if (!copy)
                return -ENOMEM;
        stack.locations = memcpy(copy, stack.locations + count, stack.depth * sizeof *copy);
        return catalog_put_stack(catalog, stack, stack_id);
}

static int make_sample(HeapSamples *samples, const Event *event, uint64_t bytes, Event *ret) {
        uint64_t known = id_map_get_number(&samples->callers, event->record.stack);
        uint32_t stack = known != 0 ? (uint32_t) (known - 1) : event->record.stack;

        if (known == 0 && (drop_allocator_frames(&samples->selector->sources->catalog, &stack) < 0 ||
                           id_map_put_number(&samples->callers, event->record.stack, stack + 1ULL) < 0))
                return -ENOMEM;
        *ret = (Event){ .kind = EVENT_SAMPLE,
                        .time_ns = event->time_ns,
                        .sample = { .thread = event->record.thread,
                                    .stack = stack,
                                    .type = samples->value_type,
                                    .count = 1,
                                    .value = bytes } };
        return 0;
}

static int pass_on_sample(HeapSamples *samples, const Event *sample, Error *error) {
        int r = input_check_value_type(&samples->selector->sources->catalog, samples->value_type, error);
        return r < 0 ? r : selector_add(samples->selector, sample, error);
}

/* A process's next heap, if its last has not ended, is that of another recording. */
static Heap *provide_heap(HeapSamples *samples, uint32_t thread, uint64_t id, bool is_in_time) {
        const Catalog *catalog = &samples->selector->sources->catalog;
        const Process *process = catalog_process(catalog, catalog_thread(catalog, thread)->process);
        const uint64_t key[] = { (uint64_t) process->host << 32 | process->pid, id };
        uint32_t index;

        int r = interner_put(&samples->heap_keys, key, sizeof key, &index);
        if (r <= 0)
                return r < 0 ? NULL : &samples->heaps.items[index];

        uint64_t before = id_map_get_number(&samples->latest_heaps, key[0]);
        if (before != 0 && is_in_time && samples->heaps.items[before - 1].state == HEAP_IS_FOLLOWED)
                samples->heaps.items[before - 1].state = HEAP_IS_LEFT;
        if (ARRAY_APPEND(&samples->heaps, (Heap){ .thread = thread }) < 0 ||
            id_map_put_number(&samples->latest_heaps, key[0], index + 1ULL) < 0)
                return NULL;
        return &samples->heaps.items[index];
}

static int add_block(HeapSamples *samples, Heap *heap, const Event *event, const HeapEvent *allocation) {
        if (allocation->block == 0)
                return id_map_put_number(&samples->unwatched, event->record.thread,
                                         (uint64_t) event->time_ns);

        _cleanup_free_ Event *block = malloc(sizeof *block);
        free(id_map_remove(&heap->blocks, allocation->block));
        if (!block || make_sample(samples, event, allocation->bytes, block) < 0 ||
            id_map_put(&heap->blocks, allocation->block, block) < 0)
                return -ENOMEM;
        (void) TAKE_PTR(block);
        return 0;
}

/* What a count skips was lost since the event before it, which may lie in the window though this does not. */
static void count_frees(Heap *heap, const HeapEvent *event, int64_t time_ns, int64_t end_ns) {
        if (heap->has_count && event->frees > heap->frees + (event->id == NETTRACED_FREE) &&
            heap->followed_ns < end_ns)
                heap->lost_free_ns = MIN(time_ns, end_ns - 1);
        heap->has_count = true;
        heap->frees = event->frees;
}

static int follow_heap(HeapSamples *samples, const Event *event, const HeapEvent *told) {
        Span window = samples->selector->window.span;
        bool is_in_time = event->time_ns < window.end_ns;
        Heap *heap = provide_heap(samples, event->record.thread, told->heap, is_in_time);
        if (!heap)
                return -ENOMEM;

        if (told->id != NETTRACED_ALLOCATION)
                count_frees(heap, told, event->time_ns, window.end_ns);
        if (told->id == NETTRACED_HEAP && told->state == HEAP_IS_LEFT) {
                if (heap->followed_ns < window.end_ns)
                        heap->state = HEAP_IS_LEFT;
                return 0;
        }
        heap->followed_ns = event->time_ns;
        if (!is_in_time)
                return 0;

        heap->thread = event->record.thread;
        if (told->id == NETTRACED_HEAP && told->state == HEAP_HAS_ENDED)
                heap->state = HEAP_HAS_ENDED;
        if (told->is_unseen)
                heap->unseen_free_ns = event->time_ns;
        if (told->id == NETTRACED_FREE)
                free(id_map_remove(&heap->blocks, told->block));
        return told->id == NETTRACED_ALLOCATION && event->time_ns >= window.start_ns
                       ? add_block(samples, heap, event, told)
                       : 0;
}

/* Returns 0 for any other event. The reader has checked the payload. */
static uint32_t id_of_own_record(const Catalog *catalog, const Event *event) {
        if (event->kind != EVENT_RECORD)
                return 0;

        const RecordType *type = catalog_record_type(catalog, event->record.type);
        return streq(catalog_text(catalog, type->provider), NETTRACED_PROVIDER) ? type->id : 0;
}

bool heap_samples_take(const HeapSamples *samples, const Event *event) {
        return samples->kind == MEMORY_LIVE ||
               (samples->kind == MEMORY_ALLOCATED &&
                id_of_own_record(&samples->selector->sources->catalog, event) == NETTRACED_ALLOCATION);
}

int heap_samples_add(HeapSamples *samples, const Event *event, Error *error) {
        Selector *selector = samples->selector;
        uint32_t id = id_of_own_record(&selector->sources->catalog, event);

        /* The reader gives the samples of `allocated` that are no heap's as records. */
        if (id == NETTRACED_VALUE)
                return event->time_ns < selector->window.span.end_ns
                               ? id_map_put_number(&samples->managed, event->record.thread,
                                                   (uint64_t) event->time_ns)
                               : 0;
        if (!heap_events_have(NETTRACED_PROVIDER, id))
                return backlog_add(&samples->others, event);

        Cursor payload = cursor_make(event->record.payload.data, event->record.payload.size, 0);
        const HeapEvent told = heap_event_decode(id, &payload);
        if (samples->kind == MEMORY_LIVE)
                return follow_heap(samples, event, &told);

        Event sample;
        return make_sample(samples, event, told.bytes, &sample) < 0 ? -ENOMEM
                                                                    : pass_on_sample(samples, &sample, error);
}

static int compare_samples(const void *a, const void *b) {
        const Event *x = *(const Event *const *) a, *y = *(const Event *const *) b;

        return CMP(x->time_ns, y->time_ns)
                       ?: CMP(x->sample.thread, y->sample.thread)
                       ?: CMP(x->sample.stack, y->sample.stack) ?: CMP(x->sample.value, y->sample.value);
}

static int pass_on_survivors(Survivors *survivors, int64_t until_ns, Error *error) {
        int r = 0;

        while (r >= 0 && survivors->next < survivors->list.count &&
               survivors->list.items[survivors->next]->time_ns <= until_ns)
                r = pass_on_sample(survivors->samples, survivors->list.items[survivors->next++], error);
        return r;
}

static int pass_on_other(void *userdata, const Event *event, Error *error) {
        Survivors *survivors = userdata;

        int r = pass_on_survivors(survivors, event->time_ns, error);
        return r < 0 ? r : selector_add(survivors->samples->selector, event, error);
}

int heap_samples_end(HeapSamples *samples, Error *error) {
        Survivors survivors = { .samples = samples };
        int r = 0;

        ARRAY_FOREACH(heap, &samples->heaps)
                ID_MAP_FOREACH(entry, &heap->blocks)
                        r = r ?: ARRAY_APPEND(&survivors.list, entry->pointer);
        ARRAY_SORT(&survivors.list, compare_samples);
        if (r >= 0)
                r = backlog_replay(&samples->others, pass_on_other, &survivors, error);
        if (r >= 0)
                r = pass_on_survivors(&survivors, INT64_MAX, error);
        ARRAY_DEINIT(&survivors.list);
        return r;
}
