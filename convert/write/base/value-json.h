/* Weights as a job's result gives them. */
#pragma once

#include "common/base/json.h"
#include "common/base/value-types.h"
#include "convert/stream/catalog.h"
#include "convert/stream/event.h"

static inline bool values_are_bytes(const Catalog *catalog) {
        return streq(catalog_unit_of(catalog, catalog->recording.value_type), UNIT_BYTES);
}

/* Under its name, and under an older one that was made for time, and so is 0 for bytes. */
static inline bool value_to_json(const Catalog *catalog, uint64_t value, const char *key,
                                 const char *older_key, cJSON *object) {
        return json_add_integer(object, key, (int64_t) value) &&
               json_add_integer(object, older_key, values_are_bytes(catalog) ? 0 : (int64_t) value);
}

/* The mean weight of the sample in which a unit of the value lies. Heavy samples among light ones raise it.
 */
static inline uint64_t weight_grain(Weight weight) {
        double grain = weight.value > 0 ? weight.squares / (double) weight.value : 0;
        return grain < (double) weight.value ? (uint64_t) (grain + 0.5) : weight.value;
}
