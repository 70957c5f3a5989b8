/* Opens what may take CAP_SYS_ADMIN or CAP_DAC_OVERRIDE: by itself where the kernel allows it, and else
 * through nettraced-opener. Like the rights that it stands in for, it belongs to the whole process. */
#pragma once

#include "opener/request.h"

/* The result when the opener was needed, and is dead or hangs. */
#define OPENER_IS_SILENT (-ENOLINK)
#define OPENER_SILENCE_TEXT                                                                              \
        "nettraced-opener does not answer. What is being recorded goes on, but nothing can be added to " \
        "it. systemd starts the opener again by itself; elsewhere, restart nettraced."

/* Takes the socket. `path` is NULL if that is connected. Before any thread starts. */
int opener_use(int socket_fd, const char *path);

/* Returns a descriptor or the kernel's error, in 5 seconds at most. Any thread may call it. */
int opener_open(const OpenerRequest *request, int passed_fd);
