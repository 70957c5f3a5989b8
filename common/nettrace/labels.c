#include "common/nettrace/labels.h"

#include "common/nettrace/blocks.h"

/* Writers forget their lists far sooner; a compressed stream could otherwise take any memory. */
#define MAX_OVERRIDING_LISTS (1U << 20)

enum {
        LABEL_ACTIVITY_ID = 1,
        LABEL_RELATED_ACTIVITY_ID = 2,
        LABEL_TRACE_ID = 3,
        LABEL_SPAN_ID = 4,
        LABEL_TEXT = 5,
        LABEL_NUMBER = 6,
        LABEL_OPCODE = 7,
        LABEL_KEYWORDS = 8,
        LABEL_LEVEL = 9,
        LABEL_VERSION = 10,
        LABEL_LAST = 0x80,
};

typedef union Overrides {
        struct {
                bool has_opcode, has_version;
                uint8_t opcode, version;
        };
        uint32_t packed;
} Overrides;

void nettrace_labels_clear(NettraceLabels *labels) {
        id_map_deinit(&labels->overrides);
}

/* Returns false if the kind is unknown. */
static bool read_label(Cursor *block, unsigned kind, Overrides *overrides) {
        switch (kind) {
        case LABEL_ACTIVITY_ID:
        case LABEL_RELATED_ACTIVITY_ID:
        case LABEL_TRACE_ID:
                cursor_skip(block, NETTRACE_GUID_BYTES);
                return true;
        case LABEL_SPAN_ID:
        case LABEL_KEYWORDS:
                (void) cursor_u64(block);
                return true;
        case LABEL_TEXT:
                (void) nettrace_read_string(block);
                (void) nettrace_read_string(block);
                return true;
        case LABEL_NUMBER:
                (void) nettrace_read_string(block);
                (void) cursor_uleb(block);
                return true;
        case LABEL_LEVEL:
                (void) cursor_u8(block);
                return true;
        case LABEL_OPCODE:
                overrides->has_opcode = true;
                overrides->opcode = cursor_u8(block);
                return true;
        case LABEL_VERSION:
                overrides->has_version = true;
                overrides->version = cursor_u8(block);
                return true;
        default:
                return false;
        }
}

int nettrace_labels_read_block(NettraceLabels *labels, Cursor *block, Error *error) {
        uint64_t id = cursor_u32(block);
        /* A label of an unknown kind has an unknown size, so the rest of the block is lost. */
        bool known = true;

        for (uint32_t left = cursor_u32(block); left > 0 && known; left--, id++) {
                Overrides overrides = { .packed = 0 };
                for (uint8_t tag = 0; known && !(tag & LABEL_LAST);) {
                        tag = cursor_u8(block);
                        known = read_label(block, tag & ~LABEL_LAST, &overrides);
                }

                if (overrides.packed == 0)
                        (void) id_map_remove(&labels->overrides, id);
                else if (labels->overrides.count >= MAX_OVERRIDING_LISTS)
                        return nettrace_damage(error, cursor_offset(block),
                                               "too many label lists have no sequence point");
                else if (id_map_put_number(&labels->overrides, id, overrides.packed) < 0)
                        return -ENOMEM;
        }
        return nettrace_check(block, "a label list overruns its block", error);
}

void nettrace_labels_apply(const NettraceLabels *labels, uint64_t list_id, NettraceEvent *event) {
        Overrides overrides = { .packed = (uint32_t) id_map_get_number(&labels->overrides, list_id) };
        if (overrides.has_opcode)
                event->opcode = overrides.opcode;
        if (overrides.has_version)
                event->version = overrides.version;
}
