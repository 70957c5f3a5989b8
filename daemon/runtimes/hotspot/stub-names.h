/* The names of intrinsics and other stubs, of which one blob holds hundreds. */
#pragma once

#include "daemon/runtimes/hotspot/blobs.h"

/* By the blob's name if the stub has none of its own. Returns 0 if memory runs out. */
uint32_t stub_locate(Jvm *jvm, const Blob *blob, uint64_t address);
