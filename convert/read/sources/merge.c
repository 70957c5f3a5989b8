#include "convert/read/sources/merge.h"

#include "common/base/time-format.h"

typedef struct Lane {
        Source *source;
        Event event; /* its next */
} Lane;

static int compare_sources(const void *a, const void *b) {
        const Source *x = a, *y = b;
        return x->span.start_ns != y->span.start_ns ? CMP(x->span.start_ns, y->span.start_ns)
                                                    : strcmp(x->name, y->name);
}

int merge_init(Merge *merge, Sources *sources, Span window, Warnings *warnings, Error *error) {
        *merge = (Merge){ .sources = sources, .warnings = warnings, .window = window };

        int r = sources->find ? sources->find(sources, window, error) : 0;
        if (r < 0)
                return r;
        sources_join_hours(sources, window);
        ARRAY_SORT(&sources->list, compare_sources);
        merge->lanes = calloc(sources->list.count + 1, sizeof *merge->lanes);
        if (!merge->lanes)
                return -ENOMEM;
        merge->ahead = read_ahead_start(sources, window);
        return 0;
}

void merge_deinit(Merge *merge) {
        read_ahead_free(merge->ahead);
        time_queue_deinit(&merge->others);
        free(merge->lanes);
}

/* Decides what the end of a source, with `code`, means for the job. */
static int close_source(Merge *merge, Source *source, int code, Error *error) {
        Span read = source->input
                            ? input_span(source->input)
                            : (Span){ .start_ns = source->span.start_ns, .end_ns = source->span.start_ns };
        bool unfinished = code == -ENODATA || code == -EMEDIUMTYPE;
        bool complete = code == 0 || (unfinished && source->growing);

        if (source->input)
                warnings_add_about(merge->warnings, source->name, input_warnings(source->input));
        input_free(TAKE_PTR(source->input));
        source->span = complete ? span_union(source->span, read) : read;
        merge->sources->held = span_union(merge->sources->held, source->span);

        if (!complete && code == -ENODATA)
                warnings_add(merge->warnings, "%s is cut short; it is used up to %s.", source->name,
                             format_moment(read.end_ns).text);
        else if (!complete && source->in_store && (unfinished || code == -EBADMSG))
                warnings_add(merge->warnings, "%s %s. It is used up to %s.", source->name, error->message,
                             format_moment(read.end_ns).text);
        else if (code == -ENOMSG && sources_count(merge->sources) > 1)
                warnings_add(merge->warnings, "%s %s.", source->name, error->message);
        else if (!complete)
                return source_explain(source, code, error);
        error->message[0] = 0;
        return 0;
}

/* Returns 1 if the lane has a next event. */
static int advance(Merge *merge, Lane *lane, Error *error) {
        int r = input_next(lane->source->input, error, &lane->event);
        return r > 0 ? r : close_source(merge, lane->source, r, error);
}

static int open_lane(Merge *merge, Lane *lane, Error *error) {
        Sources *sources = merge->sources;
        Source *source = lane->source;

        if (!source->input) {
                DecodedChunk *chunk = merge->ahead ? read_ahead_take(merge->ahead, source) : NULL;
                uint64_t max_bytes = 0;
                int fd = -1,
                    r = chunk ? 0 : sources_open(sources, source, merge->window, error, &fd, &max_bytes);
                if (r == -ENOENT && source->in_store) {
                        warnings_add(merge->warnings, "%s left the store before it was read.", source->name);
                        source->span.end_ns = source->span.start_ns;
                        error->message[0] = 0;
                        return 0;
                }
                if (r < 0)
                        return r;
                sources->catalog.recording.latest_host = sources->catalog.recording.recorded = 0;
                r = chunk ? input_from_chunk(chunk, &sources->catalog, &source->input)
                          : input_new(fd, max_bytes, &sources->catalog, &sources->options, error,
                                      &source->input);
                source->host = source->in_store ? sources->catalog.recording.latest_host : 0;
                source->recorded = source->in_store ? sources->catalog.recording.recorded : 0;
                if (r < 0)
                        return close_source(merge, source, r, error);
                source->event_choices = source->in_store ? input_event_choices(source->input) : CATALOG_NONE;
        }

        int r = advance(merge, lane, error);
        return r > 0 ? time_queue_push(&merge->others, lane->event.time_ns, lane) : r;
}

static int64_t next_start_ns(const Merge *merge) {
        const Sources *sources = merge->sources;
        return merge->next_source < sources->list.count
                       ? sources->list.items[merge->next_source].span.start_ns
                       : INT64_MAX;
}

static int open_due_sources(Merge *merge, Error *error) {
        while (merge->next_source < merge->sources->list.count &&
               !time_queue_is_due(&merge->others, next_start_ns(merge) - 1)) {
                Lane *lane = &merge->lanes[merge->next_source];
                Source *source = lane->source = &merge->sources->list.items[merge->next_source++];
                if (!source_may_overlap(source, merge->window))
                        continue;

                int r = open_lane(merge, lane, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

int merge_next(Merge *merge, Error *error, const Event **ret) {
        Lane *lane = merge->current;
        int r = lane ? advance(merge, lane, error) : 0;
        if (r < 0)
                return r;

        if (r > 0) {
                int64_t time_ns = lane->event.time_ns;
                if (time_ns < next_start_ns(merge) && !time_queue_is_due(&merge->others, time_ns)) {
                        *ret = &lane->event;
                        return 1;
                }
                if (time_queue_push(&merge->others, time_ns, lane) < 0)
                        return -ENOMEM;
        }

        merge->current = NULL;
        r = open_due_sources(merge, error);
        if (r < 0 || merge->others.heap.count == 0)
                return r;
        merge->current = time_queue_pop(&merge->others).item;
        *ret = &merge->current->event;
        return 1;
}

Source *merge_source(const Merge *merge) {
        return merge->current->source;
}
