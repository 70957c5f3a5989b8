/* What a verb of tracectl is, and what it is given. Each is one file in verbs/, and one row in
 * command-line.c. */
#pragma once

#include "common/base/array.h"
#include "common/base/error.h"
#include "common/base/json.h"

/* A verb returns this for a mistake on the command line, which exits with 2. */
#define ERROR_USAGE (-EDOM)
/* And this if the daemon cannot be reached, or goes away before it answers. */
#define ERROR_UNREACHABLE (-ENOTCONN)

/* The sets of flags that a verb can take; see flags.c. */
typedef enum FlagGroup {
        FLAGS_GLOBAL = 1 << 0,
        FLAGS_SAMPLING = 1 << 1,
        FLAGS_SCOPE = 1 << 2,
        FLAGS_BACKEND = 1 << 3,
        FLAGS_SELECT = 1 << 4,
        FLAGS_OUTPUT = 1 << 5,
        FLAGS_REPORT = 1 << 6,
        FLAGS_STATS = 1 << 7,
        FLAGS_EVENTS = 1 << 8,
        FLAGS_SAMPLES = 1 << 9,
        FLAGS_TIME = 1 << 10, /* of those, only the kind of time */
        FLAGS_TIMELINE = 1 << 11,
        FLAGS_DIFF = 1 << 12,
        FLAGS_PIN = 1 << 13,
        FLAGS_VIEW = 1 << 14,
        FLAGS_PUSH = 1 << 15,
        FLAGS_FOLLOW = 1 << 16,
        FLAGS_FILE = 1 << 17, /* -o alone */
        FLAGS_STATUS = 1 << 18,
} FlagGroup;

typedef struct TypedFlag {
        const char *name;
        const char *text; /* NULL for a switch */
        unsigned groups;
        bool text_is_optional;
        bool is_of_job; /* it tells what to read and how, and not what to do with it */
} TypedFlag;

typedef struct Verb Verb;

typedef struct Invocation {
        const Verb *verb;
        ARRAY(TypedFlag) typed; /* for hints */
        int64_t now_ns;
        const char *socket_path, *output_path, *backend;
        const char *until; /* as it was typed */
        bool json, help, version, list;
        bool is_for_view;         /* `view` runs it, for a request of its page */
        bool is_probe;            /* a job on the way to the answer, whose warnings are not shown */
        bool is_compared;         /* see Sources */
        bool is_base;             /* of a diff; its warnings say so */
        cJSON *start_parameters;  /* for Start */
        cJSON *job_parameters;    /* for Export or Report */
        cJSON *symbol_parameters; /* for late names, which tracectl finds itself */
        cJSON *own_parameters;    /* for the verb itself */
        char **operands;          /* ends in NULL */
        size_t operand_count;
} Invocation;

typedef enum Operands {
        OPERANDS_NONE,
        OPERANDS_INPUTS,
        OPERANDS_COMMAND, /* flags end at the first one */
} Operands;

struct Verb {
        const char *name;
        const char *synopsis; /* what follows the name */
        const char *summary;
        const char *details;
        const char *examples;
        unsigned flags;
        Operands operands;
        int (*run)(Invocation *invocation, Error *error);
};

extern const Verb convert_verb, export_verb, record_verb, report_verb, start_verb, status_verb, stop_verb;
extern const Verb events_verb, gcstats_verb, jitstats_verb, doctor_verb, reload_verb, verify_verb;
extern const Verb diff_verb, metrics_verb, pin_verb, push_verb, timeline_verb, view_verb;
