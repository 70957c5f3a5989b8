/* The fields that a tracepoint was registered with, and how they become NetTrace's. A format owns all that it
 * points to. */
#pragma once

#include "common/base/array.h"
#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* The kernel puts these before what the program wrote. */
#define FORMAT_COMMON_BYTES 8

typedef enum Placement {
        PLACEMENT_VALUE,
        PLACEMENT_FIXED_ARRAY,
        PLACEMENT_DATA_LOC,
        PLACEMENT_REL_LOC,
} Placement;

typedef struct FormatField {
        Placement placement;
        uint32_t offset, size_bytes; /* within what the program wrote */
        uint8_t element_bytes;
        bool is_string;
} FormatField;

typedef struct Format {
        ARRAY(FormatField) fields;
        Buffer field_list;  /* NetTrace's */
        Buffer declaration; /* as in "u32 id; char[16] name" */
} Format;

/* From tracefs's format file, whose names and types a program chose. Returns -EBADMSG if it makes no sense.
 * The caller deinits the format, whatever the result. */
int format_init(Format *format, const char *text);
void format_deinit(Format *format);

/* Appends the payload that goes with `field_list`. Returns -EBADMSG if the bytes do not fit the fields. */
int format_translate(const Format *format, Bytes written, Buffer *payload);
