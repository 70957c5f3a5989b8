/* Takes the daemon's closed chunks one by one, from a cursor that a file may keep. */
#pragma once

#include "ctl/cli/verb.h"

typedef struct Progress Progress;

typedef struct FollowedChunk {
        const char *name, *host;
        int64_t start_ns, end_ns;
        int fd; /* a copy in memory, at its start */
        uint64_t size_bytes;
        const char *mark; /* the last that was saved for it, in any run; else empty */
        Progress *progress;
} FollowedChunk;

/* With this, the chunk is offered again after a pause that grows, and is at least `pause_ns`. */
#define FOLLOW_TRY_AGAIN (-EAGAIN)

typedef struct FollowRetry {
        int64_t pause_ns;
        bool has_advanced; /* some of the chunk was taken, so the failures are counted afresh */
} FollowRetry;

typedef struct Follow {
        const char *name;        /* by which the daemon tells of its lag */
        const char *cursor_path; /* or NULL */
        int (*take)(const FollowedChunk *chunk, void *userdata, Error *error, FollowRetry *ret_retry);
        void *userdata;
} Follow;

/* Returns only after an error, or with --once when it has caught up. */
int follow_run(const Follow *follow, const Invocation *invocation, Error *error);

/* Saves with the cursor how far the chunk has come. The mark is one short line. */
int followed_chunk_mark(const FollowedChunk *chunk, const char *mark, Error *error);

/* Copies a chunk from its start. */
int followed_chunk_copy(const FollowedChunk *chunk, int to_fd);
