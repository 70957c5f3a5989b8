#include "convert/select/offers.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/nettrace/format.h"
#include "convert/payload/summed-events.h"
#include "convert/select/event-offers.h"

/* Of each list. */
#define MAX_OFFERS 100

typedef struct Offer {
        uint32_t key;    /* an id in `keys` */
        uint32_t thread; /* the last that was met */
        Weight weight;
} Offer;

typedef struct Offers {
        Interner keys;
        ARRAY(Offer) list;
} Offers;

static void offers_deinit(Offers *offers) {
        interner_deinit(&offers->keys);
        ARRAY_DEINIT(&offers->list);
}

static int compare_offers(const void *a, const void *b) {
        const Offer *x = a, *y = b;
        return CMP(y->weight.value, x->weight.value) ?: CMP(x->key, y->key);
}

/* A thread goes by its id alone, as --tid does. */
static int sum_up(const Selector *selector, Grouping by, Offers *offers) {
        const Catalog *catalog = &selector->sources->catalog;

        for (uint32_t id = 0; id < selector->threads.count; id++) {
                const ThreadTotal *total = &selector->threads.items[id];
                const Thread *thread = catalog_thread(catalog, id);
                const Process *process = catalog_process(catalog, thread->process);
                if (total->verdict != VERDICT_TAKEN || total->in_window.samples == 0 ||
                    (by == BY_THREAD && (process_is_none(process) || thread->tid > INT32_MAX)))
                        continue;

                uint32_t key;
                int r = by == BY_THREAD ? interner_put(&offers->keys, &thread->tid, sizeof thread->tid, &key)
                                        : group_put_name(catalog, process, by, &offers->keys, &key);
                if (r < 0 || (r > 0 && ARRAY_APPEND(&offers->list, (Offer){ .key = key }) < 0))
                        return -ENOMEM;
                offers->list.items[key].thread = id;
                weight_add(&offers->list.items[key].weight, total->in_window);
        }
        ARRAY_SORT(&offers->list, compare_offers);
        return 0;
}

static bool thread_to_json(cJSON *object, const Catalog *catalog, const Thread *thread) {
        const char *program = catalog_process_name(catalog, catalog_process(catalog, thread->process)),
                   *own = catalog_text(catalog, thread->name);
        bool has_own = *own && !streq(own, program);
        char name[256], tid[16];

        (void) snprintf(tid, sizeof tid, "%" PRIu32, thread->tid);
        (void) snprintf(name, sizeof name, "%.100s%s%.100s (%s)", program, has_own ? " / " : "",
                        has_own ? own : "", tid);
        return json_add_text(object, "name", name) && select_to_json(object, "tid", tid);
}

static bool add_groups(const Selector *selector, Grouping by, cJSON *list) {
        _cleanup_(offers_deinit) Offers offers = { 0 };
        const Catalog *catalog = &selector->sources->catalog;
        if (!list || sum_up(selector, by, &offers) < 0)
                return false;

        offers.list.count = MIN(offers.list.count, (size_t) MAX_OFFERS);
        ARRAY_FOREACH(offer, &offers.list) {
                cJSON *object = cJSON_CreateObject();
                if (!json_add(list, NULL, object) ||
                    !(by == BY_THREAD
                              ? thread_to_json(object, catalog, catalog_thread(catalog, offer->thread))
                              : group_to_json(object, by, interner_get_text(&offers.keys, offer->key))) ||
                    !json_add_integer(object, "value", (int64_t) offer->weight.value) ||
                    !json_add_integer(object, "samples", (int64_t) offer->weight.samples))
                        return false;
        }
        return true;
}

static bool add_times(const Selector *selector, cJSON *list) {
        bool has_waits =
                selector->sources->catalog.recording.has_waits || selector->sources_with_waits.count > 0;

        return json_add_text(list, NULL, "cpu") &&
               (!has_waits || (json_add_text(list, NULL, "blocked") && json_add_text(list, NULL, "wall")));
}

/* A chunk tells what was being recorded, and any other input what it holds. */
static bool holds_memory(const Sources *sources, MemoryKind kind) {
        static const uint32_t recorded[MEMORY_KIND_COUNT] = { [MEMORY_GROWTH] = RECORDED_GROWTH,
                                                              [MEMORY_ALLOCATED] = RECORDED_ALLOCATIONS,
                                                              [MEMORY_LIVE] = RECORDED_ALLOCATIONS,
                                                              [MEMORY_RESIDENT] = RECORDED_RESIDENT };
        const Catalog *catalog = &sources->catalog;
        const char *name = memory_types[kind].name;

        if (catalog->recording.recorded & recorded[kind])
                return true;
        ARRAY_FOREACH(source, &sources->list)
                if (source->recorded & recorded[kind])
                        return true;
        for (uint32_t id = 0; id < interner_count(&catalog->value_types); id++)
                if (streq(catalog_text(catalog, catalog_value_type(catalog, id)->name), name))
                        return true;
        for (uint32_t id = 0; id < interner_count(&catalog->record_types); id++) {
                const SummedEvent *row = summed_event_of_type(catalog, catalog_record_type(catalog, id));
                if (row && streq(row->word, name))
                        return true;
        }
        return false;
}

static bool add_memories(const Sources *sources, cJSON *list) {
        for (MemoryKind kind = MEMORY_GROWTH; kind < MEMORY_KIND_COUNT; kind++)
                if (holds_memory(sources, kind) && !json_add_text(list, NULL, memory_types[kind].name))
                        return false;
        return list;
}

int offers_to_json(const Selector *selector, cJSON *result) {
        static const struct {
                const char *key;
                Grouping by;
        } lists[] = { { "programs", BY_PROGRAM },
                      { "units", BY_UNIT },
                      { "containers", BY_CONTAINER },
                      { "hosts", BY_HOST },
                      { "threads", BY_THREAD } };
        cJSON *choices = cJSON_AddObjectToObject(result, "choices");

        FOREACH_ARRAY(list, lists, ELEMENTSOF(lists))
                if (!add_groups(selector, list->by, cJSON_AddArrayToObject(choices, list->key)))
                        return -ENOMEM;
        if (!add_times(selector, cJSON_AddArrayToObject(choices, "times")) ||
            !add_memories(selector->sources, cJSON_AddArrayToObject(choices, "memories")))
                return -ENOMEM;
        return event_offers_to_json(&selector->sources->catalog, choices);
}
