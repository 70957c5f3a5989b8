/* Rules for Go's code, from the frame sizes that its runtime keeps even in a stripped program. */
#pragma once

#include "common/unwind/binary-runtime.h"

extern const BinaryRuntime go_binary;
