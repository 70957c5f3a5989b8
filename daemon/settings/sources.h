/* The settings that say where records come from. Plain data. */
#pragma once

#include "daemon/settings/scope.h"

typedef enum Backend {
        BACKEND_AUTO,
        BACKEND_BPF,
        BACKEND_PERF,
} Backend;

/* What is recorded beside CPU time. */
typedef struct Extras {
        bool off_cpu;
        bool memory;                   /* its growth by stack, and resident sizes */
        TextList user_events;          /* globs */
        TextList dotnet;               /* names of sets, and Provider:keywords:level */
        struct EventDecoder *decoder;  /* no setting: a module's own tracepoints, or NULL */
        bool allocations;              /* no setting either: only a boost has them */
        const Scope *allocation_scope; /* the boost's own, lent while such a recording is built; else NULL */
        double max_probe_percent;      /* of a process's time */
} Extras;
