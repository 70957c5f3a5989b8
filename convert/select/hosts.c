#include "convert/select/hosts.h"

#include "common/base/id-map.h"
#include "common/base/time-format.h"

/* Less is not worth a warning. */
#define MIN_TOLD_GAP_NS NS_PER_SEC

/* A folder is one machine, even if that changed its name. */
typedef struct FolderCoverage {
        Span life;
        Spans held;
} FolderCoverage;

typedef ARRAY(FolderCoverage) Folders;

static void folders_deinit(Folders *folders) {
        ARRAY_FOREACH(folder, folders)
                ARRAY_DEINIT(&folder->held);
        ARRAY_DEINIT(folders);
}

static int measure_folders(const Sources *sources, Span window, Folders *folders) {
        ARRAY_FOREACH(listed, &sources->folders) {
                FolderCoverage folder = { .life = SPAN_NONE };
                ARRAY_FOREACH(chunk, &listed->chunks)
                        folder.life = span_union(folder.life, *chunk);
                if (ARRAY_APPEND(folders, folder) < 0)
                        return -ENOMEM;
        }
        ARRAY_FOREACH(source, &sources->list) {
                if (source->folder == 0 || source->folder > folders->count)
                        continue;
                FolderCoverage *folder = &folders->items[source->folder - 1];
                folder->life = span_union(folder->life, source->span);
                if (!source->lacks_kind &&
                    spans_add(&folder->held, span_intersection(source->span, window)) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static int compare_starts(const void *a, const void *b) {
        return CMP(((const Span *) a)->start_ns, ((const Span *) b)->start_ns);
}

static int add_folder(Coverage *coverage, uint32_t name, const FolderCoverage *folder) {
        if (!coverage_of_host(coverage, name) &&
            ARRAY_APPEND(&coverage->hosts, (HostCoverage){ .host = name, .life = SPAN_NONE }) < 0)
                return -ENOMEM;

        HostCoverage *host = coverage_of_host(coverage, name);
        host->life = span_union(host->life, folder->life);
        ARRAY_FOREACH(span, &folder->held)
                if (ARRAY_APPEND(&host->held, *span) < 0)
                        return -ENOMEM;

        /* Joining never needs more room. */
        ARRAY_SORT(&host->held, compare_starts);
        size_t count = TAKE_GENERIC(host->held.count, 0);
        for (size_t i = 0; i < count; i++)
                (void) spans_add(&host->held, host->held.items[i]);
        return 0;
}

static int add_hosts(const Selector *selector, const Folders *folders) {
        _cleanup_(id_map_deinit) IdMap seen = { 0 };

        ARRAY_FOREACH(source, &selector->sources->list) {
                uint64_t key = (uint64_t) source->folder << 32 | source->host;
                if (source->folder == 0 || source->folder > folders->count || !source->host ||
                    id_map_get_number(&seen, key) ||
                    !selection_takes_host(selector->selection, &selector->sources->catalog, source->host))
                        continue;
                if (id_map_put_number(&seen, key, true) < 0 ||
                    add_folder(&selector->writer->coverage, source->host,
                               &folders->items[source->folder - 1]) < 0)
                        return -ENOMEM;
        }
        return 0;
}

static void warn_of_host(const Writer *writer, const HostCoverage *host, int64_t all_ns) {
        bool is_filled = writer->options.fills_gaps && host->gap_ns >= MIN_TOLD_GAP_NS;

        if (all_ns - host->held_ns >= MIN_TOLD_GAP_NS)
                warnings_add(writer->warnings,
                             "%.200s recorded only %s of the %s that the hosts hold here, so %s.",
                             catalog_text(writer->catalog, host->host), format_span(host->held_ns).text,
                             format_span(all_ns).text,
                             is_filled ? "its load in its gaps is estimated from that"
                                       : "the rest lacks its load");
}

static int tell_of_absent(const Selector *selector, const Folders *folders, Span window, cJSON *result) {
        const Writer *writer = selector->writer;

        for (size_t i = 0; i < folders->count; i++) {
                const FolderCoverage *folder = &folders->items[i];
                const char *path = selector->sources->folders.items[i].path;
                if (folder->held.count > 0 || folder->life.start_ns >= window.start_ns ||
                    folder->life.end_ns <= window.end_ns)
                        continue;

                /* Its host is not known, so it may be none of the selected. */
                if (selector->selection->hosts.count == 0)
                        warnings_add(writer->warnings,
                                     "%s has a gap all through the window, so it is left out.", path);
                if (writer->options.fills_gaps && !writer->type->plan &&
                    !json_add_text(cJSON_GetObjectItemCaseSensitive(result, "absentFolders")
                                           ?: cJSON_AddArrayToObject(result, "absentFolders"),
                                   NULL, path))
                        return -ENOMEM;
        }
        return 0;
}

int hosts_measure(const Selector *selector, Span window, cJSON *result) {
        _cleanup_(folders_deinit) Folders folders = { 0 };
        Coverage *coverage = &selector->writer->coverage;

        if (selector->sources->folders.count < 2)
                return 0;
        if (measure_folders(selector->sources, window, &folders) < 0 || add_hosts(selector, &folders) < 0)
                return -ENOMEM;
        ARRAY_FOREACH(host, &coverage->hosts) {
                host->held_ns = spans_length_ns(&host->held, window);
                host->gap_ns = coverage_gap_ns(coverage, host, window);
                warn_of_host(selector->writer, host, spans_length_ns(&coverage->held, window));
        }
        return tell_of_absent(selector, &folders, window, result);
}
