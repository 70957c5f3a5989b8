/* Describes functions that BPF could not, by reading the process: a page may never have been touched since a
 * fork, or be swapped out. That can block, so it is an errand. */
#pragma once

#include "bpf/interpreter.h"
#include "common/base/buffer.h"
#include "daemon/runtimes/target.h"

/* Appends the frames that it got to, each followed by its description if it is marked FRAME_IS_DESCRIBED. */
void late_descriptions_read(Errands *errands, const Target *target, const struct interpreter *interpreter,
                            const struct interpreter_frame *frames, size_t count, Buffer *out);
