/* Turns what another recorder has kept of a .NET thread pool into the records that the daemon stores. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* `event` is the payload of a counter, or else of an adjustment. Returns the id of our provider's event,
 * whose payload replaces what the buffer held; or 0 if there is nothing to show. */
int pool_record_make(bool is_counter, Cursor event, Buffer *payload);
