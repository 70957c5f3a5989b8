/* What an input format and a compression format implement. Each is one file, and one row in input.c or
 * unwrap.c.
 *
 * An error's message follows the input's name, and has no full stop. -ENODATA, with no message, means that
 * the bytes ended early, after all that was whole. -EBADMSG means damage. -ENOMSG means that the input holds
 * nothing of what is wanted, which is only a warning if there are others. */
#pragma once

#include "convert/read/bytes/byte-stream.h"
#include "convert/stream/catalog.h"
#include "convert/stream/event.h"
#include "convert/stream/warnings.h"

/* A format is told by this many bytes, or by all if there are fewer. */
#define READER_HEAD_BYTES 4096

typedef struct BuildFinder BuildFinder;

/* For a reader that needs a program's code as it reads, to unwind stacks. */
struct BuildFinder {
        /* Gives a descriptor of the ELF file with that build id, which was mapped from `path`; or an error.
         * NULL if there is nowhere to look. */
        int (*open)(const BuildFinder *finder, const char *build_id, const char *path);
        void *userdata;
        Warnings *warnings; /* the job's */
};

/* What the job wants. It is settled only after the inputs are open, so look at it from the first `next` on.
 */
typedef struct ReadOptions {
        bool records;           /* every event as a record, and no samples */
        bool emitted;           /* beside the samples, records of what programs emitted */
        bool marks;             /* of those, only what a timeline marks; they change nothing else */
        bool blocked;           /* samples of blocked time too */
        bool blocked_only;      /* and the job will drop the others */
        bool ignores_stacks;    /* so a reader may leave them out */
        const char *event_name; /* which of an input's kinds of sample to take; NULL for CPU time */
        /* The name of the records that the job makes samples of, or NULL (summed-events.h). A reader gives
         * them with their stacks. */
        const char *summed_name;
        const char *weight_field; /* of that event, or NULL to count it */
        MemoryKind memory;        /* if it has stacks, `event_name` is its name */
        BuildFinder builds;
} ReadOptions;

/* For an input that has one kind of sample: `event_name` must never give another quantity. */
static inline int refuse_event_name(const ReadOptions *options, Error *error) {
        if (options->memory)
                return error_set(
                        error, -EOPNOTSUPP,
                        "holds no --memory %s. Leave out --memory, or record with `tracectl record --memory`",
                        memory_types[options->memory].name);
        return error_set(
                error, -EOPNOTSUPP,
                "has no samples of an event called %.100s, nor any events to choose from. Leave out --event",
                options->event_name);
}

typedef struct ReadContext {
        Catalog *catalog;
        const ReadOptions *options;
        Warnings warnings; /* like errors, each follows the input's name */
} ReadContext;

typedef struct Reader Reader;

/* An implementation starts with this struct. */
struct Reader {
        /* Returns 1 with an event, or 0 at the end. */
        int (*next)(Reader *reader, Error *error, Event *ret);
        void (*free)(Reader *reader);
        /* The time that the input covers. The start is known at once; the end is final after the last event.
         */
        Span span;
        /* Only for a reader whose start depends on the options. Its span is SPAN_NONE until this is called,
         * once, before the first `next`. */
        int (*begin)(Reader *reader, Error *error);
        LifeEvidence lives;
        uint32_t event_choices; /* a text of event-choices.h, if the input has one */
};

typedef struct InputFormat {
        bool (*recognises)(Bytes head);
        /* The stream and the context stay the caller's, and outlive the reader. A file is opened twice. */
        int (*open)(ByteStream *stream, ReadContext *context, Error *error, Reader **ret);
} InputFormat;

typedef struct Compression {
        bool (*recognises)(Bytes head);
        /* The caller then sets `inner`. */
        int (*open)(ByteStream **ret);
} Compression;

extern const InputFormat nettrace_input;
extern const InputFormat runtime_trace_input;
extern const Compression gzip_compression;
extern const Compression zstd_compression;
