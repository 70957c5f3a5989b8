#include "daemon/capture/user-events/lookout.h"

#include <sys/inotify.h>
#include <sys/ioctl.h>

#include "common/base/clock.h"
#include "daemon/capture/user-events/tracefs.h"

#define SHORTEST_INTERVAL_NS NS_PER_MS
/* Less than a tick, so that each tick looks. */
#define LONGEST_INTERVAL_NS (512 * NS_PER_MS)
/* Looking takes at most one part in this many of a CPU, however many opens and tracepoints there are. */
#define REST_PER_LOOK 50

void lookout_init(Lookout *lookout) {
        int fd = tracefs_watch_data(IN_OPEN);
        *lookout = (Lookout){ .fd = MAX(fd, -1), .interval_ns = SHORTEST_INTERVAL_NS };
}

void lookout_deinit(Lookout *lookout) {
        closep(&lookout->fd);
}

bool lookout_is_due(Lookout *lookout, int64_t now_ns) {
        struct inotify_event opened;

        /* While a notice lies unread, further opens merge with it and wake nobody. */
        if (now_ns < lookout->earliest_ns)
                return false;
        if (lookout->fd >= 0 && read(lookout->fd, &opened, sizeof opened) > 0) {
                lookout->interval_ns = SHORTEST_INTERVAL_NS;
                return true;
        }
        return now_ns >= lookout->due_ns;
}

void lookout_note_look(Lookout *lookout, int64_t now_ns, int64_t cpu_ns) {
        lookout->earliest_ns = now_ns + MAX(cpu_ns * REST_PER_LOOK, SHORTEST_INTERVAL_NS);
        lookout->due_ns = MAX(now_ns + lookout->interval_ns, lookout->earliest_ns);
        lookout->interval_ns = MIN(2 * lookout->interval_ns, LONGEST_INTERVAL_NS);
}

int64_t lookout_next_ns(const Lookout *lookout) {
        int waiting_bytes = 0;

        if (lookout->fd >= 0 && ioctl(lookout->fd, FIONREAD, &waiting_bytes) == 0 && waiting_bytes > 0)
                return lookout->earliest_ns;
        return lookout->interval_ns < LONGEST_INTERVAL_NS ? lookout->due_ns : INT64_MAX;
}
