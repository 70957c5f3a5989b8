/* Finds the file behind a mapping, without ever holding up the event loop for long. */
#pragma once

#include <sys/stat.h>

#include "daemon/base/procfs.h"
#include "daemon/symbols/roots.h"

/* Returns an O_PATH descriptor; -ENOENT; or -EWOULDBLOCK if the process or the file system hangs.
 * `inner_path` is the mapping's in `root`, which is NULL for our own. */
int file_find(Errands *errands, const Root *root, const char *inner_path, uint32_t tid,
              const MappingReport *report, struct statx *ret_status);
