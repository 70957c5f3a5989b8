#include "convert/select/event-offers.h"

#include "common/base/text.h"
#include "common/nettrace/dotnet-ids.h"
#include "common/nettrace/sample-profiler.h"
#include "common/nettrace/universal.h"
#include "convert/payload/field-values.h"
#include "convert/payload/record-types.h"
#include "convert/payload/summed-events.h"

#define MAX_OFFERED_EVENTS 100
#define MAX_OFFERED_FIELDS 40
/* Of a list in an error, which must leave room for the rest of it. */
#define MAX_LIST_BYTES 1200
#define MAX_LISTED_NAME_BYTES ((size_t) 100)
/* In `providers`. */
#define MANY_PROVIDERS UINT32_MAX

typedef struct Offers {
        Interner names; /* in the order of showing */
        Interner short_names;
        ARRAY(uint32_t) providers;     /* by short name: a text */
        ARRAY(uint32_t) short_of_type; /* by record type; NO_OFFER if it is not offered */
        ARRAY(uint32_t) offer_of_type; /* likewise */
        Buffer name;
} Offers;

#define NO_OFFER UINT32_MAX

static void offers_deinit(Offers *offers) {
        interner_deinit(&offers->names);
        interner_deinit(&offers->short_names);
        ARRAY_DEINIT(&offers->providers);
        ARRAY_DEINIT(&offers->short_of_type);
        ARRAY_DEINIT(&offers->offer_of_type);
        buffer_deinit(&offers->name);
}

/* --event takes these too, but they tell of the recording, and not of what a program did. */
static bool is_bookkeeping(const Catalog *catalog, const RecordType *type) {
        static const char *const providers[] = { UNIVERSAL_SYSTEM_PROVIDER, NETTRACED_PROVIDER,
                                                 SAMPLE_PROFILER_PROVIDER, (DOTNET_RUNDOWN_PROVIDER),
                                                 "Microsoft-DotNETCore-EventPipe" };
        const char *provider = catalog_text(catalog, type->provider),
                   *name = catalog_text(catalog, type->name);

        FOREACH_ARRAY(known, providers, ELEMENTSOF(providers))
                if (streq(*known, provider))
                        return true;
        return streq(provider, UNIVERSAL_EVENTS_PROVIDER) &&
               (streq(name, UNIVERSAL_CPU_EVENT) || streq(name, UNIVERSAL_CSWITCH_EVENT));
}

static int put_text(Interner *texts, const char *text, uint32_t *ret_id) {
        return text ? interner_put(texts, text, strlen(text), ret_id) : -ENOMEM;
}

/* A type that has a word is offered at once, so that words come first. */
static int note_type(Offers *offers, const Catalog *catalog, const RecordType *type) {
        const SummedEvent *row = summed_event_of_type(catalog, type);
        uint32_t short_name = NO_OFFER, offer = NO_OFFER;

        if (row && memory_kind_of(row->word) == MEMORY_NONE) {
                if (put_text(&offers->names, row->word, &offer) < 0)
                        return -ENOMEM;
        } else if (!is_bookkeeping(catalog, type)) {
                buffer_clear(&offers->name);
                record_type_append_name(catalog, type, &offers->name);
                int r = put_text(&offers->short_names, buffer_text(&offers->name), &short_name);
                if (r < 0 || (r > 0 && ARRAY_APPEND(&offers->providers, type->provider) < 0))
                        return -ENOMEM;
                if (offers->providers.items[short_name] != type->provider)
                        offers->providers.items[short_name] = MANY_PROVIDERS;
        }
        return ARRAY_APPEND(&offers->short_of_type, short_name)
                       ?: ARRAY_APPEND(&offers->offer_of_type, offer);
}

static int offer_by_name(Offers *offers, const Catalog *catalog, uint32_t id) {
        uint32_t short_name = offers->short_of_type.items[id];
        const char *name = interner_get_text(&offers->short_names, short_name);

        buffer_clear(&offers->name);
        if (offers->providers.items[short_name] == MANY_PROVIDERS || summed_name_is_reserved(name))
                buffer_printf(&offers->name, "%s/",
                              catalog_text(catalog, catalog_record_type(catalog, id)->provider));
        buffer_append_text(&offers->name, name);
        return put_text(&offers->names, buffer_text(&offers->name), &offers->offer_of_type.items[id]);
}

/* The runtime's events are many, and must not push a program's own off the list. */
static int offer_by_names(Offers *offers, const Catalog *catalog, bool of_runtime) {
        for (uint32_t id = 0; id < offers->short_of_type.count; id++) {
                const char *provider = catalog_text(catalog, catalog_record_type(catalog, id)->provider);
                if (offers->short_of_type.items[id] != NO_OFFER &&
                    !!startswith(provider, DOTNET_PROVIDER) == of_runtime &&
                    offer_by_name(offers, catalog, id) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int offers_init(Offers *offers, const Catalog *catalog) {
        uint32_t type_count = (uint32_t) interner_count(&catalog->record_types), offer;

        for (uint32_t id = 0; id < interner_count(&catalog->value_types); id++) {
                const SampleType *type = catalog_value_type(catalog, id);
                if (sample_type_is_offer(type) &&
                    put_text(&offers->names, catalog_text(catalog, type->name), &offer) < 0)
                        return -ENOMEM;
        }
        for (uint32_t id = 0; id < type_count; id++)
                if (note_type(offers, catalog, catalog_record_type(catalog, id)) < 0)
                        return -ENOMEM;
        return offer_by_names(offers, catalog, false) ?: offer_by_names(offers, catalog, true);
}

/* The runtime's events all have its instance's id, which is no amount. */
static int collect_fields(const Catalog *catalog, const RecordType *type, Interner *fields) {
        _cleanup_(layout_deinit) Layout layout = { 0 };
        _cleanup_(buffer_deinit) Buffer names = { 0 };
        uint32_t id;

        if (record_type_init_layout(catalog, type, NOTATION_TEXT, &layout) < 0)
                return -ENOMEM;
        field_list_quantities(&layout, &names);
        for (size_t offset = 0; offset < names.size && !names.failed;) {
                const char *name = (const char *) names.data + offset;
                if (!streq(name, "ClrInstanceID") && put_text(fields, name, &id) < 0)
                        return -ENOMEM;
                offset += strlen(name) + 1;
        }
        return buffer_status(&names);
}

static bool add_weights(const Offers *offers, const Catalog *catalog, uint32_t offer, cJSON *list) {
        _cleanup_(interner_deinit) Interner fields = { 0 };
        const char *name = interner_get_text(&offers->names, offer), *provider = "";
        const SummedEvent *row = summed_event_of_word(name);

        for (uint32_t id = 0; id < offers->offer_of_type.count; id++) {
                const RecordType *type = catalog_record_type(catalog, id);
                if (offers->offer_of_type.items[id] != offer)
                        continue;
                provider = catalog_text(catalog, type->provider);
                if (collect_fields(catalog, type, &fields) < 0)
                        return false;
        }
        for (uint32_t id = 0; id < MIN(interner_count(&fields), (size_t) MAX_OFFERED_FIELDS); id++) {
                const char *field = interner_get_text(&fields, id);
                cJSON *object = cJSON_CreateObject();
                if (!json_add(list, NULL, object) || !json_add_text(object, "event", name) ||
                    !json_add_text(object, "field", field) ||
                    !json_add_text(object, "unit", summed_unit_of_field(provider, field)) ||
                    !json_add_bool(object, "isDefault", row && row->weight && streq(row->weight, field)))
                        return false;
        }
        return true;
}

int event_offers_to_json(const Catalog *catalog, cJSON *choices) {
        _cleanup_(offers_deinit) Offers offers = { 0 };
        cJSON *events = cJSON_AddArrayToObject(choices, "events"),
              *weights = cJSON_AddArrayToObject(choices, "weights");

        if (!events || !weights || offers_init(&offers, catalog) < 0)
                return -ENOMEM;
        for (uint32_t offer = 0; offer < MIN(interner_count(&offers.names), (size_t) MAX_OFFERED_EVENTS);
             offer++)
                if (!json_add_text(events, NULL, interner_get_text(&offers.names, offer)) ||
                    !add_weights(&offers, catalog, offer, weights))
                        return -ENOMEM;
        return 0;
}

static void describe(const Interner *names, Buffer *text) {
        size_t count = interner_count(names), start = text->size;
        uint32_t id = 0;

        for (; id < count && text->size - start < MAX_LIST_BYTES; id++) {
                Bytes name = interner_get(names, id);
                buffer_append_text(text, id > 0 ? ", " : "");
                text_append_printable(text, (Bytes){ name.data, MIN(name.size, MAX_LISTED_NAME_BYTES) });
        }
        if (id < count)
                buffer_printf(text, " and %zu more", count - id);
}

void event_offers_describe_names(const Catalog *catalog, Buffer *text) {
        _cleanup_(offers_deinit) Offers offers = { 0 };

        text->failed |= offers_init(&offers, catalog) < 0;
        describe(&offers.names, text);
}

void event_offers_describe_fields(const Catalog *catalog, const char *name, Buffer *text) {
        _cleanup_(interner_deinit) Interner fields = { 0 };

        for (uint32_t id = 0; id < interner_count(&catalog->record_types); id++) {
                const RecordType *type = catalog_record_type(catalog, id);
                int role = summed_role_of_type(catalog, type, name);
                text->failed |=
                        role < 0 || (role == SUMMED_ITSELF && collect_fields(catalog, type, &fields) < 0);
        }
        describe(&fields, text);
}
