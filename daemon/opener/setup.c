#include "daemon/opener/setup.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/base/log.h"
#include "common/base/programs.h"
#include "daemon/opener/client.h"
#include "opener/capabilities.h"

#define OPENER_NAME "nettraced-opener"
#define SOCKET_VARIABLE "NETTRACED_OPENER_SOCKET"
#define DANGEROUS (CAPABILITY(CAP_SYS_ADMIN) | CAPABILITY(CAP_DAC_OVERRIDE))
/* The parts of CAP_SYS_ADMIN that the daemon uses itself. */
#define ADMIN_PARTS (CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON) | CAPABILITY(CAP_CHECKPOINT_RESTORE))

static int use_unit(const char *path, Error *error) {
        int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        int r = fd < 0 ? negative_errno() : opener_use(fd, path);
        return r < 0 ? error_set(error, r, "cannot use $" SOCKET_VARIABLE ", %s: %m.", path) : 0;
}

static int on_child_exit(sd_event_source *source, const siginfo_t *info, void *userdata) {
        log_with_fields(LOG_WARNING, LOG_EVENT("opener-silent"),
                        OPENER_NAME " has ended. What is being recorded goes on; restart nettraced before "
                                    "you add to it.");
        return 0;
}

static int start_child(sd_event *event, Error *error) {
        pid_t pid = 0;
        _cleanup_close_ int fd = start_helper(OPENER_NAME, error, &pid);
        if (fd < 0)
                return fd;

        int r = sd_event_add_child(event, NULL, pid, WEXITED, on_child_exit, NULL);
        return r < 0 ? error_set(error, r, "cannot start " OPENER_NAME ": %m.")
                     : opener_use(TAKE_FD(fd), NULL);
}

/* In that folder, or else in the nearest one that is there. */
static bool can_create_at(const char *path) {
        char copy[PATH_MAX], *place = copy;
        struct stat status;

        (void) snprintf(copy, sizeof copy, "%s", path);
        while ((stat(place, &status) < 0 || !S_ISDIR(status.st_mode)) && !streq(place, "."))
                place = dirname(place);
        return faccessat(AT_FDCWD, place, W_OK, AT_EACCESS) >= 0 || errno != EACCES;
}

static uint64_t find_dispensable(Capabilities held, const char *socket_path, const char *store_path) {
        uint64_t dispensable = (held.effective & ADMIN_PARTS) == ADMIN_PARTS ? CAPABILITY(CAP_SYS_ADMIN) : 0;

        held.effective &= ~CAPABILITY(CAP_DAC_OVERRIDE);
        if (held.effective & CAPABILITY(CAP_DAC_READ_SEARCH) && capabilities_set(held) >= 0 &&
            can_create_at(socket_path) && can_create_at(store_path))
                dispensable |= CAPABILITY(CAP_DAC_OVERRIDE);
        return dispensable;
}

int opener_set_up(sd_event *event, const char *socket_path, const char *store_path, Error *error) {
        const char *path = getenv(SOCKET_VARIABLE);
        if (path)
                return use_unit(path, error);

        Capabilities held = capabilities_get();
        if (geteuid() != 0 || !(held.effective & DANGEROUS))
                return 0;

        int r = start_child(event, error);
        if (r < 0)
                return r;
        uint64_t dispensable = find_dispensable(held, socket_path, store_path);
        r = capabilities_set(held);
        if (r >= 0)
                r = capabilities_drop(dispensable);
        if (r < 0)
                return error_set(error, r, "cannot give up capabilities: %m. Allow capset and prctl.");
        return 0;
}
