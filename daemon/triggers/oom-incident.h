/* What an OOM kill calls for: whose history to keep, under which name, and the command that shows it. */
#pragma once

#include "common/base/buffer.h"
#include "daemon/records/oom-kill.h"

/* A pin's name has room for this and the time. */
#define MAX_OOM_PREFIX_BYTES 160

/* Starts the name of a user's own service manager, and of each owner under it. */
#define USER_MANAGER "user@"

/* Plain data. */
typedef struct OomIncident {
        /* Holds all that may have taken the memory; empty for the whole host. */
        char cgroup[OOM_CGROUP_BYTES];
        /* How to group those that held memory, since the victim may be innocent. NULL if all is one
         * service's, and its growth can be shown. */
        const char *suspects_by;
        /* Of its pins' names. It stays the same when the victim is started again. */
        char prefix[MAX_OOM_PREFIX_BYTES + 1];
} OomIncident;

/* `cgroup_root` is where the hierarchy is mounted, or NULL. */
OomIncident oom_incident_of(const OomKill *kill, const char *cgroup_root);

/* A sentence on what has happened, without its full stop. */
void oom_incident_describe(const OomKill *kill, Buffer *text);

/* With the pin's name; or if that is NULL, with the window in wall time. */
void oom_incident_command(const OomIncident *incident, const char *pin_name, int64_t since_ns,
                          int64_t until_ns, Buffer *command);
