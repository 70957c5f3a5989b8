/* The ways in which `push` sends a chunk. Each is one row in push-protocols.c. */
#pragma once

#include "convert/write/base/writer.h"
#include "ctl/jobs/follow.h"

typedef struct PushProtocol {
        const char *flag;     /* the parameter that chooses it; NULL for the default */
        const char *follower; /* its name in `status` */
        uint64_t cursor_seed; /* part of the default cursor's name, so it is unique and never changes */
        const char *method;
        /* `url` has the user's, with no slash at its end. */
        void (*complete_url)(const cJSON *flags, const FollowedChunk *chunk, Buffer *url);
        const WriterType *parts_writer; /* makes the bodies; NULL sends the chunk as it is */
} PushProtocol;

const PushProtocol *push_protocol_of(const cJSON *flags);
