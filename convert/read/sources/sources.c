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

static bool is_closed_within(const Source *source, Span window) {
        return source->end_known && !source->growing && source->span.start_ns >= window.start_ns &&
               source->span.end_ns <= window.end_ns;
}

static bool find_summary(const Sources *sources, int fd, bool of_hour, SummaryFrame *ret) {
        return summary_frame_find(fd, of_hour, ret) &&
               (ret->facts.has_thread_names || !sources->needs_thread_names);
}

/* How many of the chunks before `last` its hour's summary stands for. That is none unless all that it covers
 * are there: the store may have dropped some since. */
static size_t count_joinable(Sources *sources, Source *last, size_t earlier_count, Span window) {
        _cleanup_close_ int fd = -1;
        SummaryFrame hour;

        if (!is_closed_within(last, window) || !chunk_ends_an_hour(last->span.start_ns, last->span.end_ns) ||
            sources->open(sources, last, &(Error){ 0 }, &fd, &(uint64_t){ 0 }) < 0 || last->growing ||
            !find_summary(sources, fd, true, &hour))
                return 0;

        for (size_t count = 1; count <= earlier_count; count++) {
                const Source *chunk = last - count;
                if (chunk->folder != last->folder || !is_closed_within(chunk, window) ||
                    chunk->span.end_ns != chunk[1].span.start_ns)
                        break;
                if (chunk->span.start_ns == hour.facts.since_ns)
                        return count;
        }
        return 0;
}

static int compare_within_folders(const void *a, const void *b) {
        const Source *x = a, *y = b;
        return CMP(x->folder, y->folder) ?: CMP(x->span.start_ns, y->span.start_ns);
}

void sources_join_hours(Sources *sources, Span window) {
        size_t kept = 0;
        if (!sources->reads_summaries || !sources->reads_hours)
                return;

        ARRAY_SORT(&sources->list, compare_within_folders);
        Source *all = sources->list.items;
        for (size_t i = 0; i < sources->list.count; i++) {
                all[kept] = all[i];
                size_t count = count_joinable(sources, &all[kept], kept, window);
                if (count > 0) {
                        Source hour = all[kept];
                        kept -= count;
                        hour.last_chunk_start_ns = TAKE_GENERIC(hour.span.start_ns, all[kept].span.start_ns);
                        FOREACH_ARRAY(chunk, all + kept, count)
                                source_deinit(chunk);
                        all[kept] = hour;
                }
                kept++;
        }
        sources->unlisted_count += sources->list.count - kept;
        sources->list.count = kept;
}

int sources_open(Sources *sources, Source *source, Span window, Error *error, int *ret_fd,
                 uint64_t *ret_max_bytes) {
        bool is_hour = source->last_chunk_start_ns != 0;
        _cleanup_close_ int fd = -1;
        SummaryFrame summary;

        int r = sources->open(sources, source, error, &fd, ret_max_bytes);
        if (r < 0)
                return r;
        if (sources->reads_summaries && is_closed_within(source, window) &&
            find_summary(sources, fd, is_hour, &summary) && lseek(fd, (off_t) summary.offset, SEEK_SET) >= 0)
                *ret_max_bytes = summary.size_bytes;
        else if (is_hour)
                return error_set(error, -ESTALE, "%s changed while it was being read. Try again.",
                                 source->name);
        *ret_fd = TAKE_FD(fd);
        return 0;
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
