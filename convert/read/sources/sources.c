#include "convert/read/sources/sources.h"

#include "common/store/summary-frame.h"

int sources_init(Sources *sources, int64_t now_ns) {
        *sources = (Sources){ .noun = "the input", .held = SPAN_NONE, .now_ns = now_ns };
        return catalog_init(&sources->catalog);
}

void source_deinit(Source *source) {
        input_free(TAKE_PTR(source->input));
        free(TAKE_PTR(source->name));
}

void sources_deinit(Sources *sources) {
        ARRAY_FOREACH(source, &sources->list)
                source_deinit(source);
        ARRAY_DEINIT(&sources->list);
        ARRAY_FOREACH(folder, &sources->folders) {
                free(folder->path);
                ARRAY_DEINIT(&folder->chunks);
        }
        ARRAY_DEINIT(&sources->folders);
        warnings_deinit(&sources->warnings);
        catalog_deinit(&sources->catalog);
}

int sources_add(Sources *sources, Source *source) {
        if (!source->name || ARRAY_APPEND(&sources->list, *source) < 0) {
                source_deinit(source);
                return -ENOMEM;
        }
        sources->held = span_union(sources->held, source->span);
        *source = (Source){ 0 };
        return 0;
}

int sources_open(Sources *sources, Source *source, Span window, Error *error, int *ret_fd,
                 uint64_t *ret_max_bytes) {
        int r = sources->open(sources, source, error, ret_fd, ret_max_bytes);
        if (r >= 0 && sources->reads_summaries && source->end_known && !source->growing &&
            source->span.start_ns >= window.start_ns && source->span.end_ns <= window.end_ns)
                (void) summary_frame_seek(*ret_fd, ret_max_bytes);
        return r;
}

size_t sources_count(const Sources *sources) {
        return sources->list.count + sources->unlisted_count;
}

int sources_begin(Sources *sources, Error *error) {
        for (size_t i = sources->list.count; i-- > 0;) {
                Source *source = &sources->list.items[i];
                if (!source->input || !input_awaits_options(source->input))
                        continue;

                int r = input_begin(source->input, error);
                if (r == 0) {
                        source->span = input_span(source->input);
                        sources->held = span_union(sources->held, source->span);
                        continue;
                }
                bool is_unusable = r == -ENODATA || r == -EMEDIUMTYPE || r == -EBADMSG;
                bool is_dispensable = r == -ENOMSG || (is_unusable && source->in_store);
                r = source_explain(source, r, error);
                if (!is_dispensable || sources_count(sources) == 1)
                        return r;

                warnings_add(&sources->warnings, "%s It is left out.", error->message);
                error->message[0] = 0;
                source_deinit(source);
                *source = sources->list.items[--sources->list.count];
        }
        return 0;
}

int source_explain(const Source *source, int code, Error *error) {
        if (code == -ENOMEM)
                return error_set(error, code, "out of memory while reading %s. Select less at a time.",
                                 source->name);
        if (code == -ENODATA)
                return error_set(error, code, "%s is cut short before its first event. Copy it again.",
                                 source->name);
        return error_set(error, code, "%s %s.", source->name, error_text(error, code));
}
