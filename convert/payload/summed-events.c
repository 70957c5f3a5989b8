#include "convert/payload/summed-events.h"

#include <strings.h>

#include "common/nettrace/dotnet-ids.h"
#include "common/nettrace/universal.h"
#include "convert/payload/known-events.h"
#include "convert/payload/record-types.h"

static const SummedEvent summed_events[] = {
        { .word = "exceptions",
          .provider = DOTNET_PROVIDER,
          .keyword = 0x8000,
          .id = 80,
          .leaf = "ExceptionType",
          .advice = "`sudo tracectl start --dotnet exceptions` records them from then on, and so does "
                    "`dotnet-trace collect --clrevents exception`" },
        { .word = "contention",
          .provider = DOTNET_PROVIDER,
          .keyword = 0x4000,
          .id = 91,
          .weight = "DurationNs",
          .start_id = 81,
          .advice = "`sudo tracectl start --dotnet contention` records it from then on, and so does "
                    "`dotnet-trace collect --clrevents contention`" },
        /* For --memory allocated, which weighs them itself. */
        { .word = "allocated",
          .provider = DOTNET_PROVIDER,
          .id = DOTNET_ALLOCATION_TICK,
          .leaf = "TypeName",
          .advice = "Use --memory allocated" },
        { .word = "allocated",
          .provider = DOTNET_PROVIDER,
          .id = DOTNET_ALLOCATION_SAMPLED,
          .leaf = "TypeName",
          .advice = "Use --memory allocated" },
};

static const struct {
        const char *provider, *field, *unit;
} known_units[] = {
        { DOTNET_PROVIDER, "DurationNs", UNIT_NANOSECONDS },
        { DOTNET_PROVIDER, "AllocationAmount", UNIT_BYTES },
        { DOTNET_PROVIDER, "AllocationAmount64", UNIT_BYTES },
        { DOTNET_PROVIDER, "ObjectSize", UNIT_BYTES },
        { DOTNET_PROVIDER, "BytesAllocated", UNIT_BYTES },
        { DOTNET_PROVIDER, "BytesFreed", UNIT_BYTES },
        { DOTNET_PROVIDER, "MethodSize", UNIT_BYTES },
        { DOTNET_PROVIDER, "MethodILSize", UNIT_BYTES },
};

const SummedEvent *summed_event_of_word(const char *word) {
        FOREACH_ARRAY(row, summed_events, ELEMENTSOF(summed_events))
                if (streq(row->word, word))
                        return row;
        return NULL;
}

static bool is_of_provider(const Catalog *catalog, const RecordType *type, const SummedEvent *row) {
        return strcasecmp(catalog_text(catalog, type->provider), row->provider) == 0;
}

const SummedEvent *summed_event_of_type(const Catalog *catalog, const RecordType *type) {
        FOREACH_ARRAY(row, summed_events, ELEMENTSOF(summed_events))
                if (row->id == type->id && is_of_provider(catalog, type, row))
                        return row;
        return NULL;
}

/* A count goes by its event's name, which must not pass for a unit. */
bool summed_name_is_reserved(const char *name) {
        static const char *const names[] = { UNIVERSAL_CPU_EVENT, UNIT_NANOSECONDS, UNIT_BYTES,
                                             UNIT_SAMPLES,        UNIT_UNNAMED,     UNIT_MILLIONTHS };

        FOREACH_ARRAY(reserved, names, ELEMENTSOF(names))
                if (streq(*reserved, name))
                        return true;
        return memory_kind_of(name) != MEMORY_NONE || summed_event_of_word(name);
}

bool summed_name_is_of_waits(const char *name) {
        FOREACH_ARRAY(row, summed_events, ELEMENTSOF(summed_events))
                if (row->start_id != 0 && (streq(row->word, name) ||
                                           endswith(name, known_event_find(row->provider, row->id)->name)))
                        return true;
        return false;
}

static int has_name(const Catalog *catalog, const RecordType *type, const char *name) {
        _cleanup_(buffer_deinit) Buffer full = { 0 };

        if (summed_name_is_reserved(name)) {
                const SummedEvent *row = summed_event_of_type(catalog, type);
                return row && streq(row->word, name);
        }
        buffer_printf(&full, "%s/", catalog_text(catalog, type->provider));
        size_t provider_size = full.size;
        record_type_append_name(catalog, type, &full);

        const char *text = buffer_text(&full);
        return text ? streq(text, name) || streq(text + provider_size, name) : -ENOMEM;
}

int summed_role_of_type(const Catalog *catalog, const RecordType *type, const char *name) {
        int r = has_name(catalog, type, name);
        if (r != 0)
                return r < 0 ? r : SUMMED_ITSELF;

        FOREACH_ARRAY(row, summed_events, ELEMENTSOF(summed_events))
                if (row->start_id != 0 && row->start_id == type->id && is_of_provider(catalog, type, row)) {
                        r = has_name(catalog, &(RecordType){ .provider = type->provider, .id = row->id },
                                     name);
                        return r > 0 ? SUMMED_AS_START : r;
                }
        return SUMMED_NOT;
}

const char *summed_unit_of_field(const char *provider, const char *field) {
        FOREACH_ARRAY(known, known_units, ELEMENTSOF(known_units))
                if (strcasecmp(known->provider, provider) == 0 && streq(known->field, field))
                        return known->unit;
        return UNIT_COUNT;
}
