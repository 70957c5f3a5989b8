/* Labels an interpreter's process by its script. Nothing else of its arguments is kept. */
#pragma once

#include "daemon/runtimes/appearance.h"
#include "daemon/runtimes/target.h"

/* The caller frees the label, which is NULL if there is no script. Returns -EAGAIN while the process is
 * still being executed. */
int process_label_read(Errands *errands, const Target *target, const Appearance *appearance,
                       char **ret_label);
