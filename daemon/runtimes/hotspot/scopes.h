/* A compiled method's debug information: which methods are inlined at an address, and their lines. */
#pragma once

#include "daemon/runtimes/hotspot/blobs.h"

/* Gives only the methods that are sure to be running there; 0 if it fails. */
uint32_t scopes_locate(Jvm *jvm, const Blob *blob, uint64_t pc, bool interrupted, bool *ret_is_safepoint);
