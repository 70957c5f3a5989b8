/* A weight in a job's result, under its name and under an older one that was made for time. */
#pragma once

#include "common/base/json.h"
#include "common/base/value-types.h"
#include "convert/stream/catalog.h"

/* The older member is 0 for bytes, which nobody must take for nanoseconds. */
static inline bool value_to_json(const Catalog *catalog, uint64_t value, const char *key,
                                 const char *older_key, cJSON *object) {
        bool is_bytes = streq(catalog_unit_of(catalog, catalog->recording.value_type), UNIT_BYTES);

        return json_add_integer(object, key, (int64_t) value) &&
               json_add_integer(object, older_key, is_bytes ? 0 : (int64_t) value);
}
