/* Lets another module have tracepoints of its own recorded, and translate what is written to them. */
#pragma once

#include "daemon/records/event-type.h"

/* No glob of the user's takes a tracepoint whose name starts so. */
#define DECODER_NAME_PREFIX "nettraced_"

typedef struct RawEvent {
        uint32_t pid, tid;
        int64_t time_ns;
        Bytes bytes; /* what the program wrote, then up to 7 bytes of padding; untrusted */
} RawEvent;

/* All is only lent, until the decoder's next call. */
typedef struct DecodedEvent {
        EventType *type;
        Bytes payload;
} DecodedEvent;

/* It outlives the capture that it is given to, through `Extras`.  */
typedef struct EventDecoder {
        const char *const *names; /* each starts with DECODER_NAME_PREFIX, and is registered with `fields` */
        size_t name_count;
        const char *fields; /* as in "u8 version; u16 id" */
        /* `index` is into `names`. Returns 1 for an event, 0 for nothing, and an error for a loss to count.
         */
        int (*decode)(void *userdata, size_t index, const RawEvent *raw, DecodedEvent *ret);
        void *userdata;
        bool is_recorded; /* set by the capture if the kernel could do it; that it could not is no error */
} EventDecoder;
