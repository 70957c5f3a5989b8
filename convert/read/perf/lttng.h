/* The events of LTTng's CTF traces, as records in time order. babeltrace2 reads them, in a process of its
 * own: see convert/lttng/protocol.h. Errors are those of reader.h. */
#pragma once

#include "convert/read/bytes/reader.h"

typedef struct Lttng Lttng;

/* Whether this is the path of a trace's metadata or of one of its streams. */
bool lttng_writes(const char *path);

/* The context stays the caller's. */
int lttng_new(ReadContext *context, Error *error, Lttng **ret);
/* Talks to whatever is at the other end, and starts no program. Takes the descriptor, also on failure. */
int lttng_new_on_socket(ReadContext *context, int socket_fd, Lttng **ret);
void lttng_free(Lttng *lttng);

/* Files of one folder make a trace. One whose content is cut short is left out. */
int lttng_add_file(Lttng *lttng, const char *path, ByteStream *content, Error *error);

/* The first such folder, with a slash at its end, or NULL. */
const char *lttng_folder_without_metadata(const Lttng *lttng);

/* After the last file. Returns 1 with the first event's time, or 0 if there are no events. */
int lttng_start(Lttng *lttng, Error *error, int64_t *ret_start_ns);

/* Returns 1 with an event, or 0 at the end. */
int lttng_next(Lttng *lttng, Error *error, Event *ret);
