/* Turns CTF events into the frames of protocol.h. The .NET runtime's well-known events become what a nettrace
 * file would hold; any other keeps its name and describes its fields. A zeroed struct is ready. */
#pragma once

#include <babeltrace2/babeltrace.h>

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/id-map.h"

typedef struct Records {
        Buffer out;
        IdMap types; /* by the event class's address */
} Records;

/* Appends the event, after its type if that is new. */
int records_add(Records *records, const bt_message *message, Error *error);
