#include "daemon/capture/allocations/cpu-pace.h"

#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/base/procfs.h"

/* Two periods of a quota. */
#define READ_INTERVAL_NS (200 * NS_PER_MS)
#define MAX_READ_THREADS 256
/* Less is mostly the delay of waking up, which does not grow with the work. */
#define MIN_RUN_NS (5 * NS_PER_MS)
#define MAX_EXTRA 50.0

static void add_thread(uint32_t pid, uint32_t tid, CpuPace *sum) {
        _cleanup_free_ char *text = NULL;
        char *rest;

        if (read_text_file(AT_FDCWD, proc_path(pid, "task/%u/schedstat", tid).text, KIB, &text) < 0)
                return;
        sum->run_ns += strtoull(text, &rest, 10);
        sum->delay_ns += strtoull(rest, NULL, 10);
}

/* The sums fall when a thread exits, and the last pace then stays. */
static void read_pace(CpuPace *pace, uint32_t pid, int64_t now_ns) {
        _cleanup_(pid_list_deinit) PidList tids = { 0 };
        CpuPace next = { .read_ns = now_ns, .extra = pace->extra };

        (void) procfs_list_threads(pid, &tids);
        FOREACH_ARRAY(tid, tids.items, MIN(tids.count, MAX_READ_THREADS))
                add_thread(pid, *tid, &next);
        if (pace->read_ns != 0 && next.run_ns >= pace->run_ns + MIN_RUN_NS &&
            next.delay_ns >= pace->delay_ns) {
                double extra =
                        (double) (next.delay_ns - pace->delay_ns) / (double) (next.run_ns - pace->run_ns);
                next.extra = MIN(extra, MAX_EXTRA);
        }
        *pace = next;
}

int64_t cpu_pace_stretch(CpuPace *pace, uint32_t pid, int64_t cpu_ns) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

        if (cpu_ns >= NS_PER_MS && now_ns - pace->read_ns >= READ_INTERVAL_NS)
                read_pace(pace, pid, now_ns);
        return cpu_ns + (int64_t) ((double) cpu_ns * pace->extra);
}
