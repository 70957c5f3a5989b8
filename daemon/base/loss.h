/* Every way in which a sample or another record can be lost. */
#pragma once

#include "common/store/layout.h"

typedef enum LossReason {
        LOSS_RING_FULL,
        LOSS_THROTTLED,
        LOSS_NO_MEMORY,
        LOSS_STORE_FAILED,
        LOSS_FLOOD,
        LOSS_RUNTIME_DROPPED,
        LOSS_STREAM_CUT,
        LOSS_CPU_LIMIT,
        LOSS_UNSAMPLED,
        LOSS_NOT_ENABLED,
        LOSS_UNPROBED,
        LOSS_PROBE_GUARD,
        LOSS_REASON_COUNT,
} LossReason;

typedef struct LossCount {
        uint64_t samples;
        uint64_t other_records;
} LossCount;

typedef struct Losses {
        LossCount by_reason[LOSS_REASON_COUNT];
} Losses;

typedef struct Totals {
        uint64_t samples;
        Losses losses;
        Losses unstored_losses; /* they wait for the next chunk that can be written, in any recording */
} Totals;

static inline const char *loss_reason_name(LossReason reason) {
        static const char *const names[LOSS_REASON_COUNT] = {
                [LOSS_RING_FULL] = "ring-full",
                [LOSS_THROTTLED] = "throttled",
                [LOSS_NO_MEMORY] = "no-memory",
                [LOSS_STORE_FAILED] = "store-failed",
                [LOSS_FLOOD] = "flood",
                [LOSS_RUNTIME_DROPPED] = RUNTIME_DROPPED_LOSS,
                [LOSS_STREAM_CUT] = STREAM_CUT_LOSS,
                [LOSS_CPU_LIMIT] = "cpu-limit",
                [LOSS_UNSAMPLED] = "unsampled",
                [LOSS_NOT_ENABLED] = NOT_ENABLED_LOSS,
                [LOSS_UNPROBED] = UNPROBED_LOSS,
                [LOSS_PROBE_GUARD] = PROBE_GUARD_LOSS,
        };
        return names[reason];
}

/* Adds `from` to `to`. */
static inline void losses_add(Losses *to, const Losses *from) {
        for (size_t reason = 0; reason < LOSS_REASON_COUNT; reason++) {
                to->by_reason[reason].samples += from->by_reason[reason].samples;
                to->by_reason[reason].other_records += from->by_reason[reason].other_records;
        }
}
