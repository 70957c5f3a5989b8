#pragma once

#include "common/base/macro.h"

/* Leaves the process no capabilities, no descriptor but its socket, and no way to open a file. The
 * limit is on memory that no file backs. */
int sandbox_enter(uint64_t max_memory_bytes);
