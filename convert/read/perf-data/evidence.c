#include "convert/read/perf-data/evidence.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "common/base/clock.h"

/* A file's times are those of the last tick. */
#define TICK_NS (20 * NS_PER_MS)
/* perf's own clock starts a little apart from the monotonic one, and NTP does not steer it. */
#define CLOCK_START_NS (2 * NS_PER_SEC)
#define CLOCK_DRIFT_DIVISOR 1000

bool evidence_allows_this_host(const Evidence *evidence) {
        struct utsname names;
        return !evidence->header->host[0] ||
               (uname(&names) == 0 && streq(names.nodename, evidence->header->host));
}

bool evidence_shows_this_release(const Evidence *evidence) {
        struct utsname names;
        return uname(&names) == 0 && streq(names.nodename, evidence->header->host) &&
               streq(names.release, evidence->header->release);
}

/* Too late for a record of an earlier boot. */
static int64_t as_of_this_boot(int64_t time_ns) {
        return clock_now_ns(CLOCK_REALTIME) - clock_now_ns(CLOCK_MONOTONIC) + time_ns;
}

static int64_t doubt_ns(int64_t time_ns) {
        return CLOCK_START_NS + time_ns / CLOCK_DRIFT_DIVISOR;
}

int64_t evidence_earliest_ns(const Evidence *evidence, int64_t time_ns) {
        if (time_ns == 0)
                return 0;
        if (evidence->header->has_wall_clock)
                return time_ns + evidence->header->wall_offset_ns - TICK_NS;

        int64_t wall_ns = as_of_this_boot(time_ns) - doubt_ns(time_ns), now_ns = clock_now_ns(CLOCK_REALTIME);
        return wall_ns <= MIN(evidence->written_ns, now_ns) ? wall_ns : 0;
}

int64_t evidence_latest_ns(const Evidence *evidence, int64_t time_ns) {
        if (time_ns == 0)
                return evidence->written_ns;
        if (evidence->header->has_wall_clock)
                return time_ns + evidence->header->wall_offset_ns;

        int64_t wall_ns = as_of_this_boot(time_ns) + doubt_ns(time_ns);
        return MIN(wall_ns, evidence->written_ns);
}

bool evidence_is_in_rest(const Evidence *evidence, int64_t time_ns, int64_t wall_ns) {
        return time_ns != 0 && wall_ns <= evidence->written_ns &&
               evidence->written_ns - wall_ns < evidence->header->last_sample_ns - time_ns;
}

CachePath evidence_cache_path(const PerfBuildId *build, const char *name) {
        const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
        CachePath path = { "" };

        if (build->text[0] && (folder || home))
                (void) snprintf(path.text, sizeof path.text, "%s%s/.build-id/%.2s/%s/%s", folder ?: home,
                                folder ? "" : "/.debug", build->text, build->text + 2, name);
        return path;
}
