/* What the readers of finished profiles share. A profile has weights by stack and no time for a sample, so a
 * format loads all of it into rows, and those are given as the samples of an input without times. */
#pragma once

#include "common/base/id-map.h"
#include "convert/read/bytes/reader.h"
#include "convert/read/text/text-lines.h"

#define MAX_PROFILE_BYTES (256 * MIB)
#define MAX_PROFILE_DEPTH 65536

/* Whose samples they are. What is empty or 0 is unknown. */
typedef struct Owner {
        Bytes process, thread, cgroup, host;
        uint32_t pid, tid;
} Owner;

typedef struct ProfileRow {
        uint32_t thread, stack;
        Weight weight;
} ProfileRow;

typedef struct Profile Profile;

/* Reads all of the input. It is called once the options are settled. */
typedef int (*ProfileLoader)(Profile *profile, Error *error);

struct Profile {
        Reader reader;
        ReadContext *context;
        Catalog *catalog;
        TextLines lines; /* of a binary format, only the stream */
        ProfileLoader load;

        ARRAY(uint32_t) stack; /* the locations of the next row, leaf first */
        ARRAY(ProfileRow) rows;
        IdMap row_numbers; /* a thread and a stack → index + 1 */
        Weight total;
        uint64_t frame_count; /* in the rows' stacks */
        uint32_t running_type, waiting_type;
        bool has_blocked_leaf;
        size_t next_row;
        Buffer demangled;
};

/* Takes the lines, unless it fails. */
int profile_reader_new(TextLines *lines, ReadContext *context, ProfileLoader load, Reader **ret);

/* All that is left of the input, valid until the loader returns. It refuses one that is cut short. */
int profile_read_whole(Profile *profile, Error *error, Bytes *ret);

/* A frame by the name that is shown: `module!function`, or else a function, whose module is then its file. */
SourceLine profile_parse_frame(Bytes name, Bytes file, uint32_t line);

/* Lines are innermost first. `location` may bring a mapping and an address. */
int profile_put_location(Profile *profile, Location location, const SourceLine *lines, size_t count,
                         uint32_t *ret);
int profile_put_thread(Profile *profile, const Owner *owner, uint32_t *ret);

/* Adds to the row of `stack`, which it empties. */
int profile_add(Profile *profile, uint32_t thread, Weight weight, Error *error);
void profile_forget_rows(Profile *profile);

/* Says what the weights are, after the last row. Time must be in nanoseconds. */
int profile_measure(Profile *profile, Bytes name, Bytes unit);

/* 0 if it is no unit of time. */
uint64_t profile_nanoseconds_in(Bytes unit);

int profile_refuse_weights(Error *error);

extern const InputFormat pprof_input;
