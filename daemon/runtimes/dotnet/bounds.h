/* Unpacks a method's map to its IL from an untrusted ReadyToRun image. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* That of .NET 10. The next packs them in another way. */
#define BOUNDS_NEWEST_VERSION 16

/* Appends the entries as il_map_find() reads them. Returns false if they are damaged, or more than the
 * allowance, which they lower. `info` is the
 * method's debug information, and `version` the image's major one. */
bool bounds_unpack(Cursor info, unsigned version, size_t *allowance, Buffer *map);
