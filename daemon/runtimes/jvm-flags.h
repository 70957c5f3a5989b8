/* Java's compiled code keeps frame pointers only if it was started with a flag. */
#pragma once

#include "daemon/runtimes/source.h"

/* Looks for the flag on a worker, and then sets the source's `keeps_frame_pointers` or its advice. */
void jvm_flags_read(RuntimeSource *source);
