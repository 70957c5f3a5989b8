/* The fields of pprof's profile.proto, and how to write them. */
#pragma once

#include "common/base/buffer.h"

// clang-format off
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD };
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_FILE, MAPPING_BUILD_ID,
       MAPPING_HAS_FUNCTIONS };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };
enum { WIRE_VARINT = 0, WIRE_SIZED = 2 };
// clang-format on

static inline void put_number(Buffer *outer, unsigned field, uint64_t value) {
        if (value == 0)
                return;
        buffer_append_uleb(outer, field << 3 | WIRE_VARINT);
        buffer_append_uleb(outer, value);
}

/* Empties `content`. */
static inline void put_content(Buffer *outer, unsigned field, Buffer *content) {
        buffer_append_uleb(outer, field << 3 | WIRE_SIZED);
        buffer_append_uleb(outer, content->size);
        buffer_append(outer, content->data, content->size);
        outer->failed |= content->failed;
        buffer_clear(content);
}
