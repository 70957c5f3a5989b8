/* nettraced-lttng keeps babeltrace2 out of the programs that convert: they do not load it, and they survive
 * when damaged input makes it abort. Its standard input is a stream socket, over which it is sent the files
 * of CTF traces and answers with their events. No name from an archive ever reaches it.
 *
 * A frame is u32 kind, u32 size and that many bytes. A text is followed by a NUL. */
#pragma once

#include "common/base/buffer.h"

#define LTTNG_PROGRAM "nettraced-lttng"
#define LTTNG_SOCKET_FD STDIN_FILENO

#define LTTNG_FRAME_HEADER_BYTES 8
/* Far above any event that LTTng's buffers can hold. */
#define LTTNG_MAX_FRAME_BYTES (64 * MIB)
/* One trace for the kernel and one for each user or process; one stream for each CPU. */
#define LTTNG_MAX_TRACES 1024
#define LTTNG_MAX_FILES 16384
#define LTTNG_NO_FILE UINT32_MAX

typedef enum LttngFrameKind {
        /* To the program. */
        LTTNG_FILE_DATA,  /* more of the file that is being sent */
        LTTNG_FILE_WHOLE, /* u32 trace number, u8 whether it is the metadata */
        LTTNG_READ,

        /* From it. */
        LTTNG_TYPE,   /* u32 id, u16 version, u8 pointer bytes, provider, name, field list; numbered from 0 */
        LTTNG_EVENT,  /* u64 wall time, u32 type, u32 pid, u32 tid or 0, thread's name, payload */
        LTTNG_END,    /* u64 events and u64 packets that LTTng discarded, u32 traces with no metadata */
        LTTNG_FAILED, /* u32 errno, what follows the input's name in a message */
        LTTNG_DAMAGED, /* u32 file, numbered from 0 as they were whole; u64 offset; reason */
} LttngFrameKind;

/* Returns what lttng_frame_end() needs. */
static inline size_t lttng_frame_begin(Buffer *out, LttngFrameKind kind) {
        buffer_append_u32(out, kind);
        buffer_append_u32(out, 0);
        return out->size;
}

static inline void lttng_frame_end(Buffer *out, size_t start) {
        uint32_t size = (uint32_t) MIN(out->size - start, UINT32_MAX);
        if (!out->failed)
                memcpy(out->data + start - sizeof size, &size, sizeof size);
}

static inline void lttng_frame_add_text(Buffer *out, const char *text) {
        buffer_append(out, text, strlen(text) + 1);
}
