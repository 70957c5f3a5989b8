/* The template interpreter's code: where it is building a frame, and where it has taken one down. */
#pragma once

#include "daemon/runtimes/hotspot/blobs.h"

/* NULL if it can't be read. */
const InterpreterState *interpreter_find_state(Jvm *jvm, const Blob *blob, uint64_t pc);
