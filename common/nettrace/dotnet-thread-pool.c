#include "common/nettrace/dotnet-thread-pool.h"

#include "common/base/clock.h"
#include "common/nettrace/dotnet-ids.h"

#define REASON_STARVATION 6
#define LASTING_INTERVALS 2.5
#define MAX_INTERVAL_SEC 300.0

static const char *const counter_names[DOTNET_POOL_COUNTER_COUNT] = {
        [DOTNET_POOL_QUEUE] = "threadpool-queue-length",
        [DOTNET_POOL_THREADS] = "threadpool-thread-count",
};

bool dotnet_is_counter(const char *provider, const char *event_name) {
        return streq(event_name, "EventCounters") && streq(provider, DOTNET_COUNTERS_PROVIDER);
}

static bool take_text(Cursor *payload, const char *ascii) {
        FOREACH_ARRAY(character, ascii, strlen(ascii) + 1)
                if (cursor_u16(payload) != (uint8_t) *character)
                        return false;
        return true;
}

static bool read_after_name(Cursor payload, DotnetPoolCounter counter, DotnetPoolReading *ret) {
        double mean;
        float interval_sec;

        while (cursor_u16(&payload) != 0) /* its title */
                ;
        cursor_copy(&payload, &mean, sizeof mean);
        cursor_skip(&payload, 3 * sizeof(double) + sizeof(uint32_t)); /* deviation, count, least and most */
        cursor_copy(&payload, &interval_sec, sizeof interval_sec);
        if (payload.failed || !(mean >= 0 && mean <= UINT32_MAX))
                return false;

        /* It is measured by the wall clock, which may step. */
        double lasts_sec =
                LASTING_INTERVALS * (interval_sec > 1 ? MIN((double) interval_sec, MAX_INTERVAL_SEC) : 1);
        *ret = (DotnetPoolReading){ .counter = counter,
                                    .value = (uint64_t) mean,
                                    .lasts_ns = (uint64_t) lasts_sec * NS_PER_SEC };
        return true;
}

bool dotnet_read_pool_counter(Cursor payload, DotnetPoolReading *ret) {
        for (DotnetPoolCounter counter = 0; counter < DOTNET_POOL_COUNTER_COUNT; counter++) {
                Cursor rest = payload;
                if (take_text(&rest, counter_names[counter]))
                        return read_after_name(rest, counter, ret);
        }
        return false;
}

bool dotnet_is_pool_adjustment(const char *provider, uint32_t id) {
        return id == DOTNET_POOL_ADJUSTMENT && streq(provider, DOTNET_PROVIDER);
}

bool dotnet_adjusts_for_starvation(Cursor payload) {
        cursor_skip(&payload, sizeof(double) + sizeof(uint32_t)); /* the throughput, and the new count */
        return cursor_u32(&payload) == REASON_STARVATION;
}
