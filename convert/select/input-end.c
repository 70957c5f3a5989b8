#include "convert/select/input-end.h"

/* Damage ends it here as it will in the job, which tells of it. */
static int read_span(Sources *sources, Source *source, Span *ret) {
        _cleanup_(catalog_deinit) Catalog catalog = { 0 };
        _cleanup_(input_freep) Input *input = NULL;
        Error error = { 0 };
        uint64_t max_bytes = 0;
        Event event;
        int fd = -1;

        int r = catalog_init(&catalog) ?: sources->open(sources, source, &error, &fd, &max_bytes);
        if (r >= 0)
                r = input_new(fd, max_bytes, &catalog, &sources->options, &error, &input);
        for (bool has_more = r >= 0; has_more; has_more = r > 0)
                r = input_next(input, &error, &event);
        *ret = input ? input_span(input) : source->span;
        return r == -ENOMEM ? r : 0;
}

int input_end_fix_window(Sources *sources, Window *window) {
        Span held = sources->held, span;

        if (window->last_ns == 0 || span_is_none(held))
                return 0;
        ARRAY_FOREACH(source, &sources->list)
                if (!source->end_known && !(source->growing && source->in_store))
                        return 0;

        ARRAY_FOREACH(source, &sources->list) {
                if (source->end_known)
                        continue;
                if (read_span(sources, source, &span) < 0)
                        return -ENOMEM;
                held = span_union(held, span);
        }
        *window = (Window){ .span = { .start_ns = MAX(held.end_ns - window->last_ns, 0),
                                      .end_ns = held.end_ns } };
        return 0;
}
