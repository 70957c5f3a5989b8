/* The interface of a runtime. Each is a file that defines a SourceKind, and a row in table.h. What it knows
 * of a binary is a BinaryRuntime with its facts, and what it knows of one process is a Source. */
#pragma once

#include "daemon/runtimes/code-map.h"
#include "daemon/runtimes/target.h"

/* What all sources share. Each holds a reference, since a job may outlast the recording. */
typedef struct SourceHost {
        size_t references;
        Workers *workers;
        RuntimesOptions options;
        RuntimeEvents *events; /* not for a source that is detached */
        int epoll_fd, timer_fd;
        int64_t timer_ns;        /* or 0 */
        size_t urgent_job_count; /* jobs that should run before the daemon ends */
} SourceHost;

int source_host_new(Workers *workers, const RuntimesOptions *options, SourceHost **ret);
void source_host_unref(SourceHost *host);

/* What may give a runtime away. A text that is not known is "". */
typedef struct Clue {
        const char *mapping_path; /* of executable memory; [anon] if no file holds it */
        const char *thread_name;
        const Binary *binary; /* or NULL; only lent */
} Clue;

typedef struct Source Source;

/* Any member may be left out, but one that opens sources needs `size_bytes`. All but `binary` are called on
 * the main thread. */
typedef struct SourceKind {
        const char *name; /* for the debug log */

        /* Detecting. A process is attached to when a clue is recognized, or when a walk reaches the binary.
         */
        const BinaryRuntime *binary;
        bool (*recognizes)(const Clue *clue);

        /* Attaching. */
        size_t size_bytes; /* of a struct that starts with a Source, and is zeroed at first */
        /* A forked child reads on in its parent's; `sampled` then gets the fork, and the child's samples. */
        bool is_inherited;
        void (*open)(Source *source, const Clue *clue);
        void (*detach)(Source *source);
        void (*deinit)(Source *source);

        /* Following the process. */
        void (*mapped)(Source *source, const Mapping *mapping);
        void (*sampled)(Source *source, const Record *sample);
        void (*observe)(Source *source, const Record *record); /* its other records */
        void (*unwound)(Source *source, const CapturedFrame *frames, size_t count, int64_t time_ns);
        /* A watched descriptor is readable, or the time of source_wake_at() has come. */
        void (*dispatch)(Source *source);

        /* Unwinding: a rule for its generated code, and the frames that a native one in its binary is
         * running. It gives the id and the offset of each, leaf first, and returns their number. */
        bool (*find_rule)(Source *source, const RuleQuery *query, FrameRule *ret);
        size_t (*supply_frames)(Source *source, const FrameQuery *query, CapturedFrame *frames,
                                size_t capacity);

        /* Naming. Generated code is named by its address, through the source's `names`. This is for supplied
         * frames; one that has had a function must keep its location. Valid until the next call. */
        SourceLocation (*locate)(Source *source, const CapturedFrame *frame);
        /* Returns the time until which a sample of `time_ns` should wait for names; 0 if it need not. */
        int64_t (*prepare)(Source *source, int64_t time_ns);
        /* Like `prepare`, for names that may come after the last sample of the code that they name. */
        int64_t (*refresh)(Source *source, int64_t time_ns);

        /* Once for each recording. Leaves `*ret` alone if the options ask for none of its events. */
        int (*open_events)(const RuntimesOptions *options, Error *error, RuntimeEvents **ret);
} SourceKind;

struct Source {
        const SourceKind *kind;
        uint32_t frame_kind; /* of the frames that it supplies */
        size_t references;
        SourceHost *host;
        Target target;
        CodeMap names;
        const char *advice, *stacks_advice; /* or NULL */
        char *process_name;                 /* or NULL */
        int64_t wake_ns;                    /* or 0 */
        bool keeps_frame_pointers;          /* in all its code that makes calls */
        bool detached;                      /* no more calls will come, but those of its jobs */
};

/* Returns NULL if memory runs out. */
Source *source_new(const SourceKind *kind, SourceHost *host, const Target *target, const Clue *clue);
Source *source_ref(Source *source);
void source_unref(Source *source);
void source_detach(Source *source);

/* For jobs that read the process's files: one user's hung files must not take all the workers. */
static inline uint64_t source_lane(const Source *source) {
        return source->target.file_uid + UINT64_C(1);
}

/* The earliest time counts, and only once. */
void source_wake_at(Source *source, int64_t time_ns);

int source_watch(Source *source, int fd);
void source_unwatch(Source *source, int fd);
