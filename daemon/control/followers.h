/* NextChunk, through which agents take the closed chunks one by one, and how far behind each of them is. */
#pragma once

#include "daemon/store/store.h"

#define MAX_FOLLOWERS 16
#define MAX_FOLLOWER_NAME_BYTES 64

typedef struct Follower {
        char name[MAX_FOLLOWER_NAME_BYTES + 1];
        int64_t rank; /* it has the chunks up to this one */
        int64_t called_ns;
} Follower;

/* Zeroed, it knows none. */
typedef struct Followers {
        Follower items[MAX_FOLLOWERS];
        size_t count;
} Followers;

/* Gives the reply, and the chunk that is being opened or NULL. -EINVAL is for a bad cursor. */
int followers_next_chunk(Followers *followers, Store *store, const cJSON *parameters, Error *error,
                         cJSON **ret_reply, ChunkReading **ret_reading);

cJSON *followers_to_json(const Followers *followers, const Store *store);
