/* The interface of a runtime. Each is a file that defines a Runtime, and a row in table.h. What it knows
 * of a binary is a BinaryRuntime with its facts, and what it knows of one process is a RuntimeSource. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/runtimes/appearance.h"
#include "daemon/runtimes/code-map.h"
#include "daemon/runtimes/source-folders.h"
#include "daemon/runtimes/target.h"

/* What all sources share. Each holds a reference, since a job may outlast the recording. */
typedef struct SourceHost {
        size_t references;
        Workers *workers;
        RuntimesOptions options;
        RuntimeEvents *events; /* not for a source that is detached */
        int epoll_fd, timer_fd;
        int64_t timer_ns;        /* or 0 */
        int64_t haste_until_ns;  /* see runtimes_want_haste() */
        size_t urgent_job_count; /* jobs that should run before the daemon ends */

        /* What interpreters share. */
        int interpreters_fd; /* or -1 */
        uint32_t last_registration;
        IdMap registered; /* pid → the source whose entry the BPF map has */
        IdMap functions;  /* by the hash of their content */
        SourceFolders folders;
} SourceHost;

int source_host_new(Workers *workers, const RuntimesOptions *options, SourceHost **ret);
void source_host_unref(SourceHost *host);

typedef struct RuntimeSource RuntimeSource;

/* What may give a runtime away. A text that is not known is "". */
typedef struct Clue {
        const char *mapping_path; /* of executable memory; [anon] if no file holds it */
        const char *thread_name;
        /* Of a runtime that supplies frames: */
        Bytes facts;
        uint64_t bias, file_identity;
        const RuntimeSource *parent; /* of a forked child; else NULL */
} Clue;

typedef struct Interpreter Interpreter;

/* Any member may be left out, but one that opens sources needs `size_bytes`. All but `files` and `binary` are
 * called on the main thread. */
typedef struct Runtime {
        const char *name;          /* for the debug log */
        const RuntimeFiles *files; /* its images, whichever process maps them */
        const Interpreter *interpreter;
        const Appearance *appearance; /* of an interpreter */

        /* Detecting. A process is attached to when a clue is recognized, or when its binary is mapped or a
         * walk reaches it.
         */
        const BinaryRuntime *binary;
        /* Whether a file of that name, less its folder, is worth a look as soon as it is mapped. */
        bool (*suggests)(const char *file_name);
        bool (*recognizes)(const Clue *clue);

        /* Attaching. */
        size_t size_bytes; /* of a struct that starts with a RuntimeSource, and is zeroed at first */
        /* A forked child reads on in its parent's; `sampled` then gets the fork, and the child's samples. */
        bool is_inherited;
        /* It comes again if the binary is loaded anew at another address. */
        void (*open)(RuntimeSource *source, const Clue *clue);
        void (*detach)(RuntimeSource *source);
        void (*deinit)(RuntimeSource *source);

        /* Following the process. */
        void (*mapped)(RuntimeSource *source, const LiveMapping *mapping);
        void (*sampled)(RuntimeSource *source, const CapturedRecord *sample);
        void (*observe)(RuntimeSource *source, const CapturedRecord *record); /* its other records */
        void (*unwound)(RuntimeSource *source, const CapturedFrame *frames, size_t count, int64_t time_ns);
        /* A watched descriptor is readable, or the time of source_wake_at() has come. */
        void (*dispatch)(RuntimeSource *source);

        /* Unwinding: a rule for its generated code, and the frames that the native ones are running. */
        bool (*find_rule)(RuntimeSource *source, const RuleQuery *query, FrameRule *ret);
        void (*supply_frames)(RuntimeSource *source, FrameSupply *supply);

        /* Naming. Generated code is named by its address, through the source's `names`. This is for supplied
         * frames, which must have a function and keep their location. Valid until the next call. */
        SourceLocation (*locate)(RuntimeSource *source, const CapturedFrame *frame);
        /* Fills in the file and the line of an address in one of its symbols, if it knows the file. */
        bool (*find_line)(RuntimeSource *source, const JitSymbol *symbol, uint64_t address, int64_t time_ns,
                          SourceLine *line);
        /* Returns the time until which a sample of `time_ns` should wait for names; 0 if it need not. */
        int64_t (*prepare)(RuntimeSource *source, int64_t time_ns);
        /* Like `prepare`, for names that may come after the last sample of the code that they name. */
        int64_t (*refresh)(RuntimeSource *source, int64_t time_ns);

        /* Once for each recording. Leaves `*ret` alone if the options ask for none of its events. */
        int (*open_events)(const RuntimesOptions *options, Error *error, RuntimeEvents **ret);
} Runtime;

struct RuntimeSource {
        const Runtime *kind;
        uint32_t frame_kind; /* of the frames that it supplies */
        size_t references;
        SourceHost *host;
        Target target; /* zeroed if the process was gone, which only one that supplies frames can meet */
        Buffer facts;  /* of its binary */
        uint64_t file_identity;
        Supplier supplier;
        Root *root; /* or NULL */
        bool lacks_label;
        CodeMap names;
        const char *advice, *stacks_advice; /* or NULL */
        char *process_name;                 /* or NULL */
        int64_t wake_ns;                    /* or 0 */
        const Runtime *distrusted;          /* whose names do not count in this process; or NULL */
        bool keeps_frame_pointers;          /* in all its code that makes calls */
        bool names_all_code;                /* so no other source's names count */
        bool detached;                      /* no more calls will come, but those of its jobs */
};

/* Returns NULL if memory runs out. */
RuntimeSource *source_new(const Runtime *kind, SourceHost *host, const Target *target, const Clue *clue);
RuntimeSource *source_ref(RuntimeSource *source);
void source_unref(RuntimeSource *source);
void source_detach(RuntimeSource *source);

/* For jobs that read the process's files: one user's hung files must not take all the workers. */
static inline uint64_t source_lane(const RuntimeSource *source) {
        return source->target.file_uid + UINT64_C(1);
}

/* A process shows no arguments until its exec is done, so this is tried at each of its records. */
void source_seek_label(RuntimeSource *source);
/* Appends the part of a source file's path that a deploy does not change. */
void source_module(RuntimeSource *source, Bytes file, Buffer *module);

/* The earliest time counts, and only once. */
void source_wake_at(RuntimeSource *source, int64_t time_ns);

int source_watch(RuntimeSource *source, int fd);
void source_unwatch(RuntimeSource *source, int fd);
