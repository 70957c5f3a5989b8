#include "daemon/settings/retention.h"

/* The same defaults as journald's. */
#define AUTO_MAX_USE_PERCENT 10
#define AUTO_KEEP_FREE_PERCENT 15
#define AUTO_MIN_USE_BYTES MIB
#define AUTO_MAX_BYTES (4 * GIB)
#define AUTO_PIN_PART 4
/* When something else fills the disk, this part of the history stays: it is what shows who did. */
#define PROTECTED_PART 8
/* Room for the next writes, whatever KeepFree is: a store that filled its disk would never turn over again.
 */
#define HEADROOM_BYTES (4 * MIB)
#define MAX_HEADROOM_PART 16

static uint64_t less(uint64_t bytes, uint64_t taken) {
        return bytes > taken ? bytes - taken : 0;
}

StoreBudget retention_budget(const Retention *retention, DiskSpace disk, uint64_t used_bytes,
                             uint64_t lesser_bytes) {
        uint64_t max_use = retention->max_use_bytes, keep_free = retention->keep_free_bytes;

        if (max_use == SIZE_AUTO)
                max_use = MIN(MAX(disk.total_bytes / 100 * AUTO_MAX_USE_PERCENT, AUTO_MIN_USE_BYTES),
                              AUTO_MAX_BYTES);
        if (keep_free == SIZE_AUTO)
                keep_free = MIN(disk.total_bytes / 100 * AUTO_KEEP_FREE_PERCENT, AUTO_MAX_BYTES);

        uint64_t headroom = MIN(HEADROOM_BYTES, disk.total_bytes / MAX_HEADROOM_PART);
        uint64_t spare = less(used_bytes + disk.free_bytes, MAX(keep_free, headroom));
        uint64_t least = MIN(max_use, less(disk.total_bytes, keep_free)) / PROTECTED_PART;
        return (StoreBudget){
                .max_use_bytes = max_use,
                .max_pin_use_bytes = retention->max_pin_use_bytes == SIZE_AUTO ? max_use / AUTO_PIN_PART
                                                                               : retention->max_pin_use_bytes,
                .room_bytes = MIN(MAX(spare, least), max_use),
                .spare_bytes = less(
                        less(used_bytes + lesser_bytes + disk.free_bytes, MAX(keep_free, headroom)), max_use),
                .disk_is_short = keep_free > 0 && spare <= least
        };
}
