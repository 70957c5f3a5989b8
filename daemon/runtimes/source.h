/* A source gives the names of one process's generated code, in one of the ways that runtimes offer them.
 * Another way is a file that defines a SourceKind, and a row of the table in runtimes.c. One kind gives
 * events in place of names. */
#pragma once

#include "daemon/runtimes/code-map.h"
#include "daemon/runtimes/target.h"

/* What all sources share. Each holds a reference, since a job may outlast the recording. */
typedef struct SourceHost {
        size_t references;
        Workers *workers;
        RuntimesOptions options;
        void *dotnet_events;
        RuntimeEvents *events; /* not for a source that is detached */
        int epoll_fd, timer_fd;
        int64_t timer_ns;        /* or 0 */
        size_t urgent_job_count; /* jobs that should run before the daemon ends */
} SourceHost;

int source_host_new(Workers *workers, const RuntimesOptions *options, SourceHost **ret);
void source_host_unref(SourceHost *host);

/* What may give a runtime away. The other one is "". */
typedef struct Clue {
        const char *mapping_path; /* of executable memory; [anon] if no file holds it */
        const char *thread_name;
} Clue;

typedef struct Source Source;

/* All are called on the main thread. */
typedef struct SourceKind {
        size_t size_bytes; /* of a struct that starts with a Source, and is zeroed at first */
        /* A forked child reads on in its parent's; `sampled` then gets the fork, and the child's samples. */
        bool is_inherited;
        bool (*recognizes)(const Clue *clue);
        void (*open)(Source *source, const Clue *clue);
        void (*deinit)(Source *source);
        /* A watched descriptor is readable, or the time of source_wake_at() has come. */
        void (*dispatch)(Source *source);

        /* These may be NULL. */
        void (*sampled)(Source *source, const Record *sample);
        /* Sees the process's other records. */
        void (*observe)(Source *source, const Record *record);
        /* Returns the time until which a sample of `time_ns` should wait for names; 0 if it need not. */
        int64_t (*prepare)(Source *source, int64_t time_ns);
        void (*unwound)(Source *source, const uint64_t *frames, size_t count, int64_t time_ns);
        bool (*find_rule)(Source *source, const RuleQuery *query, FrameRule *ret);
        void (*mapped)(Source *source, const Mapping *mapping);
        /* Like `prepare`, for names that may come after the last sample of the code that they name. */
        int64_t (*refresh)(Source *source, int64_t time_ns);
        void (*detach)(Source *source);
        /* Once for each recording. Leaves `*ret` alone if the options ask for none of its events. */
        int (*open_events)(const RuntimesOptions *options, Error *error, RuntimeEvents **ret);
} SourceKind;

extern const SourceKind dotnet_source, dotnet_events_source, jitdump_source, perf_map_source;

struct Source {
        const SourceKind *kind;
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

bool is_dotnet_clue(const Clue *clue);
