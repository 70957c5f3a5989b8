/* Says when to look for new tracepoints. The kernel does not announce them, but a program opens
 * user_events_data just before it registers: so it looks often after an open, and then less and less. */
#pragma once

#include "common/base/macro.h"

typedef struct Lookout {
        int fd; /* readable after an open; -1 if that cannot be watched */
        int64_t interval_ns;
        int64_t due_ns;      /* monotonic */
        int64_t earliest_ns; /* keeps the looks' share of the CPU small */
} Lookout;

void lookout_init(Lookout *lookout);
void lookout_deinit(Lookout *lookout);

bool lookout_is_due(Lookout *lookout, int64_t now_ns);
void lookout_note_look(Lookout *lookout, int64_t now_ns, int64_t cpu_ns);

/* When it wants to be asked again; INT64_MAX if the daemon's own tick is soon enough. */
int64_t lookout_next_ns(const Lookout *lookout);
