#include "convert/job/verify.h"

#include <stdatomic.h>

#include "common/base/text.h"

/* A failing disk can damage all of a year's chunks; the count is still whole. */
#define MAX_LISTED_CHUNKS 1000

typedef struct Tally {
        int64_t chunks, samples, damaged;
        cJSON *list;
} Tally;

/* Each chunk has a catalog of its own, so memory does not grow with the store. Takes `fd`. */
static int read_chunk(int fd, uint64_t max_bytes, Tally *tally, Span *read, Error *error) {
        static const ReadOptions options = { .blocked = true, .emitted = true };
        _cleanup_close_ int own_fd = fd;
        _cleanup_(catalog_deinit) Catalog catalog = { 0 };
        _cleanup_(input_freep) Input *input = NULL;
        Event event;

        int r = catalog_init(&catalog);
        if (r < 0)
                return r;
        r = input_new(TAKE_FD(own_fd), max_bytes, &catalog, &options, error, &input);
        if (r < 0)
                return r;
        while ((r = input_next(input, error, &event)) > 0)
                if (event.kind == EVENT_SAMPLE && event.sample.type != VALUE_BLOCKED)
                        tally->samples += (int64_t) event.sample.count;
        *read = input_span(input);
        return r;
}

static int note_damage(const Source *source, Span read, const char *problem, Tally *tally) {
        if (tally->damaged++ >= MAX_LISTED_CHUNKS)
                return 0;

        cJSON *item = cJSON_CreateObject();
        bool built = json_add(tally->list, NULL, item) &&
                     json_add_text(item, "name", path_basename(source->name)) &&
                     json_add_text(item, "problem", problem) &&
                     (read.end_ns > read.start_ns ? json_add_time(item, "usableUntil", read.end_ns)
                                                  : json_add_text(item, "usableUntil", NULL));
        return built ? 0 : -ENOMEM;
}

static int verify_source(Sources *sources, Source *source, Tally *tally, Error *error) {
        Span read = SPAN_NONE;
        uint64_t max_bytes;
        int fd;

        input_free(TAKE_PTR(source->input));
        int r = sources->open(sources, source, error, &fd, &max_bytes);
        if (r == -ENOENT && source->in_store && !sources->live) /* retention has just removed it */
                return 0;
        if (r < 0 && r != -ENOENT)
                return r;
        if (r == 0)
                r = read_chunk(fd, max_bytes, tally, &read, error);
        if (r == -ENOMEM)
                return r;

        tally->chunks++;
        if (r == 0 || (source->growing && (r == -ENODATA || r == -EMEDIUMTYPE)))
                return 0;
        return note_damage(source, read, r == -ENODATA ? "is cut short" : error_text(error, r), tally);
}

int verify_sources(Sources *sources, cJSON *result, Error *error) {
        _cleanup_json_ cJSON *list = cJSON_CreateArray();
        Tally tally = { .list = list };

        int r = sources->find ? sources->find(sources, (Span){ .start_ns = 0, .end_ns = INT64_MAX }, error)
                              : 0;
        ARRAY_FOREACH(source, &sources->list) {
                if (r < 0)
                        return r;
                r = verify_source(sources, source, &tally, error);
                if (r < 0)
                        return r;
                error->message[0] = 0;
                atomic_store_explicit(&sources->events_read, (uint64_t) tally.samples, memory_order_relaxed);
        }
        if (r < 0)
                return r;

        bool built = json_add_integer(result, "chunks", tally.chunks) &&
                     json_add_integer(result, "samples", tally.samples) &&
                     json_add_integer(result, "damagedCount", tally.damaged) &&
                     json_add(result, "damaged", TAKE_PTR(list));
        return built ? 0 : -ENOMEM;
}
