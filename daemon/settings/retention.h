/* How much of its history a store may keep. Plain data and arithmetic. */
#pragma once

#include "daemon/base/memory-budget.h"

typedef struct Retention {
        uint64_t max_use_bytes;
        uint64_t keep_free_bytes;
        int64_t max_age_ns; /* 0 for no limit */
        uint64_t max_pin_use_bytes;
} Retention;

typedef struct DiskSpace {
        uint64_t total_bytes, free_bytes;
} DiskSpace;

typedef struct StoreBudget {
        uint64_t max_use_bytes;
        uint64_t max_pin_use_bytes;
        uint64_t room_bytes;  /* what the store may take now */
        uint64_t spare_bytes; /* what lesser pins may take of the disk, beside KeepFree and a full history */
        bool disk_is_short;   /* of what KeepFree asks for, even with the store at its least */
} StoreBudget;

/* `used_bytes` is what the history takes of the disk, and `lesser_bytes` what only lesser pins keep. */
StoreBudget retention_budget(const Retention *retention, DiskSpace disk, uint64_t used_bytes,
                             uint64_t lesser_bytes);
