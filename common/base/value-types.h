/* What the value of a sample measures. Only the kinds of time are added to each other. */
#pragma once

#include "common/base/macro.h"

#define UNIT_NANOSECONDS "nanoseconds"
#define UNIT_BYTES "bytes"
#define UNIT_COUNT "count"

/* A chunk declares each type that it holds beyond the kinds of time, so a reader needs no row for it. */
typedef struct ValueType {
        const char *name;
        const char *unit; /* one of the above */
} ValueType;

enum {
        VALUE_CPU,
        VALUE_BLOCKED,
        VALUE_THREAD, /* a runtime's: the thread was running, or waiting, and nobody knows which */
        VALUE_TYPE_COUNT,
};

static const ValueType value_types[VALUE_TYPE_COUNT] = {
        [VALUE_CPU] = { .name = "cpu", .unit = UNIT_NANOSECONDS },
        [VALUE_BLOCKED] = { .name = "blocked", .unit = UNIT_NANOSECONDS },
        [VALUE_THREAD] = { .name = "thread", .unit = UNIT_NANOSECONDS },
};

/* Only these are chosen by --time, and have events of their own in a chunk. */
static inline bool value_type_is_time(uint32_t type) {
        return type <= VALUE_THREAD;
}

/* What --memory chooses. */
typedef enum MemoryKind {
        MEMORY_NONE,
        MEMORY_GROWTH,
        MEMORY_ALLOCATED,
        MEMORY_LIVE,     /* worked out for a window, and stored only by an export */
        MEMORY_RESIDENT, /* a level, which has no samples */
        MEMORY_KIND_COUNT,
} MemoryKind;

static const ValueType memory_types[MEMORY_KIND_COUNT] = {
        [MEMORY_GROWTH] = { .name = "growth", .unit = UNIT_BYTES },
        [MEMORY_ALLOCATED] = { .name = "allocated", .unit = UNIT_BYTES },
        [MEMORY_LIVE] = { .name = "live", .unit = UNIT_BYTES },
        [MEMORY_RESIDENT] = { .name = "resident", .unit = UNIT_BYTES },
};

static inline MemoryKind memory_kind_of(const char *name) {
        for (MemoryKind kind = MEMORY_GROWTH; kind < MEMORY_KIND_COUNT; kind++)
                if (streq(memory_types[kind].name, name))
                        return kind;
        return MEMORY_NONE;
}

/* For a kind of time, or "wall": "CPU time", and so on. */
static inline const char *meaning_of_time(const char *time) {
        if (streq(time, "thread"))
                return "thread time (running or waiting, so not CPU time)";
        if (streq(time, "wall"))
                return "wall time (on a CPU or blocked)";
        return streq(time, "blocked") ? "blocked time" : "CPU time";
}
