/* Finds the precompiled P/Invoke stubs in an untrusted ReadyToRun image. A rundown leaves them out, and every
 * stack that goes from managed code into a system call has one. */
#pragma once

#include "daemon/runtimes/code-map.h"

/* Packs each stub's code into `batch`, named `Type::Method(...)`. The image's code is mapped at
 * `mapping`. Returns -ENOEXEC if the file is not such an image. May block. */
int ready_to_run_read_stubs(int fd, const LiveMapping *mapping, Buffer *batch);
