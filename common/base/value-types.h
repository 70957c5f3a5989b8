/* What the value of a sample measures. Values of different units are never added. */
#pragma once

#define UNIT_NANOSECONDS "nanoseconds"

/* A chunk declares each type that it holds beyond the kinds of time, so a reader needs no row for it. */
typedef struct ValueType {
        const char *name;
        const char *unit; /* as pprof spells it: "nanoseconds", "bytes" or "count" */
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
