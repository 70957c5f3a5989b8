/* Decodes the next few chunks of a long job on other threads. Only the job's thread may call these. */
#pragma once

#include "convert/read/sources/sources.h"

typedef struct ReadAhead ReadAhead;

/* Gives NULL if the job is short, has one CPU, or can start no thread. The list must stay as it is. */
ReadAhead *read_ahead_start(Sources *sources, Span window);
void read_ahead_free(ReadAhead *ahead);

/* Call it for each source in the window that is not open yet, in the list's order. Gives NULL for one that
 * the caller must read itself. */
DecodedChunk *read_ahead_take(ReadAhead *ahead, const Source *source);
