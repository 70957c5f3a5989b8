/* The fields of one type of event, parsed once so that each payload is only walked. A zeroed layout is empty.
 * It owns its fields and their labels. */
#pragma once

#include "common/base/array.h"
#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* Of objects and arrays. It bounds the recursion. */
#define LAYOUT_MAX_DEPTH 32

typedef enum Notation {
        NOTATION_TEXT,
        NOTATION_JSON,
} Notation;

/* Below 256, these are NetTrace's type codes. */
typedef enum FieldKind {
        FIELD_UNREADABLE = 0, /* decoding ends here */
        FIELD_OBJECT = 1,
        FIELD_BOOL32 = 3,
        FIELD_UTF16_UNIT = 4,
        FIELD_I8 = 5,
        FIELD_U8 = 6,
        FIELD_I16 = 7,
        FIELD_U16 = 8,
        FIELD_I32 = 9,
        FIELD_U32 = 10,
        FIELD_I64 = 11,
        FIELD_U64 = 12,
        FIELD_FLOAT = 13,
        FIELD_DOUBLE = 14,
        FIELD_DECIMAL = 15,
        FIELD_TIME = 16,
        FIELD_GUID = 17,
        FIELD_UTF16_STRING = 18,
        FIELD_ARRAY = 19,
        FIELD_VARINT = 20,
        FIELD_VARUINT = 21,
        FIELD_FIXED_ARRAY = 22,
        FIELD_UTF8_UNIT = 23,
        FIELD_REL_LOC = 24,
        FIELD_DATA_LOC = 25,
        FIELD_BOOL8 = 26,
        FIELD_COUNTED_ARRAY = 256, /* as long as the last field with `is_count` says */
        FIELD_TOO_DEEP,
} FieldKind;

/* An object is followed by its members, and an array by its element. */
typedef struct Field {
        FieldKind kind;
        uint32_t end;                      /* the index after all that it contains */
        uint32_t label_offset, label_size; /* its name, ready to be printed before the value */
        uint16_t length;                   /* of a fixed array */
        bool is_count;
        bool is_hex; /* an address, an id or flags */
} Field;

typedef struct Layout {
        ARRAY(Field) fields; /* the first is the object that holds the others */
        Buffer labels;
        Notation notation;
        bool may_end_early; /* between two fields, as an older version's payload does */
} Layout;

/* The caller deinits the layout, whatever the result. Only memory can fail these: what is wrong with a
 * declaration shows when a payload gets there. */

/* From a field list of NetTrace v6 metadata, which is untrusted. */
int layout_init_declared(Layout *layout, Bytes field_list, Notation notation);

/* From a description such as "u32 Index, n32 Count, {ptr Start, u64 Size}[] Ranges". The types are in
 * layout.c. */
int layout_init_described(Layout *layout, const char *description, unsigned pointer_bytes, Notation notation);

void layout_deinit(Layout *layout);

static inline bool layout_has_fields(const Layout *layout) {
        return layout->fields.count > 1;
}
