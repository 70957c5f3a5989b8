/* A level is how much of something there is at a moment, such as resident bytes. It holds until it changes,
 * and is never summed over time. These are the events that store levels (docs/store-format.md). */
#pragma once

#include "common/base/value-types.h"
#include "common/nettrace/universal.h"

/* Event ids of our own provider. */
enum {
        NETTRACED_LEVEL_HOLDER = 12,
        NETTRACED_LEVEL = 13,
};

typedef enum LevelKind {
        LEVEL_RESIDENT,
        LEVEL_POOL_QUEUE,
        LEVEL_POOL_THREADS,
        LEVEL_KIND_COUNT,
} LevelKind;

typedef struct LevelType {
        const char *name, *unit, *label;
} LevelType;

extern const LevelType level_types[LEVEL_KIND_COUNT];

/* A cgroup has a figure of its own, in which a page counts once however many processes share it. */
enum {
        LEVEL_IN_UNIT = 1 << 0,      /* it is part of its unit's own figure */
        LEVEL_IN_CONTAINER = 1 << 1, /* and of its container's */
        LEVEL_OF_CGROUP = 1 << 2,    /* it is that figure, and not of processes */
};

/* The holder of a level that is of the event's own process. */
#define LEVEL_OWN_PROCESS 0

/* The processes that share these names and a cgroup; or with no names, the cgroup. */
typedef struct LevelHolder {
        uint64_t id;
        Bytes name, program, cgroup;
} LevelHolder;

/* What a level was while it kept changing. Its integral is mean * duration_ns + rest. */
typedef struct LevelPast {
        uint64_t duration_ns, low, high, mean, rest;
} LevelPast;

typedef struct Level {
        LevelKind kind; /* LEVEL_KIND_COUNT for one that only a later version knows */
        uint64_t holder, groups;
        uint64_t lasts_ns; /* at most; 0 for up to the end of the trace */
        uint64_t age_ns;   /* the values hold from so long before the event */
        LevelPast past;    /* only in summaries; it ends where they begin */
} Level;

typedef struct LevelValue {
        uint32_t pid; /* 0 for a cgroup, or for all the holder's processes together */
        uint64_t value;
} LevelValue;

extern const NettraceEventType level_event_type;

/* The payload of an event that tells a level of its own process. */
void level_append_own(Buffer *payload, LevelKind kind, uint64_t value, uint64_t lasts_ns);

int level_write_holder(NettraceWriter *writer, int64_t time_ns, const LevelHolder *holder);
/* The pids ascend. */
int level_write(NettraceWriter *writer, int64_t time_ns, const Level *level, const LevelValue *values,
                size_t count);

/* For these the caller checks `payload->failed`. Texts point into the payload. */
LevelHolder level_read_holder(Cursor *payload);
Level level_read(Cursor *payload);

typedef struct LevelValues {
        Cursor pid_steps, values;
        size_t left;
        uint32_t pid;
} LevelValues;

/* They follow what level_read() takes. */
LevelValues level_read_values(Cursor *payload);
bool level_values_next(LevelValues *values, LevelValue *ret);
