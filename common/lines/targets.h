/* The addresses of one lookup, and the chains that have been found for them. A chain is handed out only at
 * the end, since a later unit may claim the address for another function. */
#pragma once

#include "common/base/interner.h"
#include "common/lines/source-lines.h"

/* The function and the file are texts. */
typedef struct ChainFrame {
        uint32_t function, file, line;
} ChainFrame;

typedef struct Target {
        uint64_t address;
        size_t query;
        size_t first_frame, frame_count;
        uint8_t claims;
        bool is_settled; /* no more is to be learned of it */
} Target;

typedef struct Targets {
        const SourceQuery *queries;
        ARRAY(Target) all; /* by address */
        ARRAY(ChainFrame) frames;
        Interner texts; /* text 0 is empty */
} Targets;

/* The targets must be zeroed, and are to be freed after a failure too. */
int targets_init(Targets *targets, const SourceQuery *queries, size_t count);
void targets_deinit(Targets *targets);

/* The index of the first at or above an address. */
static inline size_t targets_from(const Targets *targets, uint64_t address) {
        return address > 0 ? ARRAY_COUNT_AT_OR_BELOW(&targets->all, address - 1) : 0;
}

int targets_put_text(Targets *targets, Bytes text, uint32_t *ret_id);

/* The frames come innermost first. Those from the outermost nameless one inwards are left out: what remains
 * is as true as if that function had been called. */
int targets_set_chain(Targets *targets, Target *target, const ChainFrame *frames, size_t count);

int targets_deliver(const Targets *targets, SourceChainHandler handler, void *userdata);
