/* Where a job's inputs come from: paths (files.h), or the daemon's store. They are listed first and opened
 * one by one, so a store of any size needs few descriptors. */
#pragma once

#include <sys/types.h>

#include "convert/read/sources/input.h"
#include "convert/stream/warnings.h"

typedef struct Source {
        char *name; /* for messages; of a file, its path */
        Span span;  /* without end_known, it ends where it starts */
        bool end_known;
        bool growing;  /* an open chunk: a missing end is normal */
        bool in_store; /* one of many, so its damage does not fail the job */
        uint32_t host; /* of one in a store, once it is opened; else 0 */
        /* Known after the stream: it gave samples of the kind that is asked for; or it could give none. */
        bool gave_kind, lacks_kind;
        uint32_t recorded;      /* likewise; RECORDED_* */
        uint32_t event_choices; /* likewise; a text of event-choices.h */
        uint32_t folder;        /* an index into `folders` + 1, or 0 */
        Input *input;           /* while it is open */
        /* If it stands for an hour's chunks, the start of the last, which has their summary; else 0. */
        int64_t last_chunk_start_ns;
} Source;

/* A folder may hold a year of chunks, of which a job needs a few. Only those become sources. */
typedef struct ListedFolder {
        char *path;
        ARRAY(Span) chunks; /* closed ones, in no order */
} ListedFolder;

typedef struct LateNamer LateNamer;

/* Finds names that the inputs lack. An implementation starts with this struct. */
struct LateNamer {
        /* For each selected sample. */
        int (*note_stack)(LateNamer *namer, uint32_t stack);
        /* When the stream has ended, and before the writer finishes: fills in the catalog's locations. */
        int (*name)(LateNamer *namer, Catalog *catalog, Warnings *warnings);
        /* That of a BuildFinder whose `userdata` is the namer. */
        int (*open_build)(const BuildFinder *finder, const char *build_id, const char *path);
};

typedef struct Sources Sources;

/* An implementation starts with this struct. */
struct Sources {
        /* Adds to `list` at least what overlaps the window; once. NULL if it is full from the start. */
        int (*find)(Sources *sources, Span window, Error *error);
        /* Gives a descriptor, and may update the source. -ENOENT means that a store has dropped it. */
        int (*open)(Sources *sources, Source *source, Error *error, int *ret_fd, uint64_t *ret_max_bytes);

        ARRAY(Source) list;
        ARRAY(ListedFolder) folders; /* for the `find` of files.h */
        size_t unlisted_count;       /* their chunks that are not in `list` */
        Catalog catalog;
        ReadOptions options;
        Warnings warnings;       /* of the whole job */
        const char *noun;        /* "the store", "the input" */
        Span held;               /* all that is known to be there before reading; may be SPAN_NONE */
        bool live;               /* the daemon's store, which is whole up to now_ns */
        bool reads_summaries;    /* in place of the chunks that lie wholly in the window */
        bool reads_hours;        /* those of whole hours too */
        bool needs_thread_names; /* a summary that lacks them will not do */
        bool is_compared;        /* with others, by rates */
        int64_t now_ns;
        LateNamer *late_namer;        /* or NULL; not owned */
        _Atomic uint64_t events_read; /* for another thread to show */
};

int sources_init(Sources *sources, int64_t now_ns);
void sources_deinit(Sources *sources);

/* Takes the source's name and input, also on failure. */
int sources_add(Sources *sources, Source *source);
void source_deinit(Source *source);

static inline bool source_may_overlap(const Source *source, Span window) {
        return !source->end_known ||
               (source->span.start_ns < window.end_ns && source->span.end_ns > window.start_ns);
}

/* Makes one source of each hour's chunks that lie in the window, if their summary will do. Reorders the list.
 */
void sources_join_hours(Sources *sources, Span window);

/* As `open`, but at the chunk's summary if that will do for the window. */
int sources_open(Sources *sources, Source *source, Span window, Error *error, int *ret_fd,
                 uint64_t *ret_max_bytes);

/* With those that `find` has not added. */
size_t sources_count(const Sources *sources);

/* Once the options are settled: finds the start of each input that was waiting for them. */
int sources_begin(Sources *sources, Error *error);

/* Turns the error of a source's input into a whole sentence. */
int source_explain(const Source *source, int code, Error *error);
