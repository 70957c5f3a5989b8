/* One file or pipe: tells its compression and its format by content, and reads its events. Traces that
 * follow one another, as `cat` joins them, are read in turn.
 *
 * Errors are those of reader.h, and -EMEDIUMTYPE for what is no trace. Their messages follow the name. */
#pragma once

#include "convert/read/nettrace/decoded-chunk.h"

typedef struct Input Input;

/* Takes the descriptor, also on failure. */
int input_new(int fd, uint64_t max_bytes, Catalog *catalog, const ReadOptions *options, Error *error,
              Input **ret);
/* Takes the chunk, also on failure. */
int input_from_chunk(DecodedChunk *chunk, Catalog *catalog, Input **ret);
void input_free(Input *input);
DEFINE_CLEANUP(Input *, input_free)

/* An archive may hold samples and records with different clocks, so its start is known only once the options
 * are settled and input_begin() has been called. The first input_next() does that if nobody has. */
bool input_awaits_options(const Input *input);
int input_begin(Input *input, Error *error);

/* Returns 1 with an event, or 0 at the end. */
int input_next(Input *input, Error *error, Event *ret);

/* The time that it covers, as far as it has been read. */
Span input_span(const Input *input);
LifeEvidence input_lives(const Input *input);
uint32_t input_event_choices(const Input *input);

const Warnings *input_warnings(const Input *input);

/* For each sample that does not come from input_next(). The job's first settles what is measured, and any
 * that can't be added to it is an error. */
int input_check_value_type(Catalog *catalog, uint32_t type, Error *error);
