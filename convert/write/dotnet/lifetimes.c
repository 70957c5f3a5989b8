#include "convert/write/dotnet/lifetimes.h"

#include "common/nettrace/universal.h"

#define SPAN_EVER ((Span){ .start_ns = INT64_MIN, .end_ns = INT64_MAX })

void lifetimes_deinit(Lifetimes *lifetimes) {
        ARRAY_DEINIT(&lifetimes->lives);
        ARRAY_DEINIT(&lifetimes->appearances);
        id_map_deinit(&lifetimes->last_life);
        id_map_deinit(&lifetimes->last_appearance);
}

static uint64_t key_of(const Process *process) {
        return (uint64_t) process->host << 32 | process->pid;
}

static int note_appearance(Lifetimes *lifetimes, uint32_t process, const Span *file) {
        size_t last = id_map_get_number(&lifetimes->last_appearance, process);

        for (size_t at = last; at > 0; at = lifetimes->appearances.items[at - 1].previous)
                if (lifetimes->appearances.items[at - 1].file == file)
                        return 0;
        return ARRAY_APPEND(&lifetimes->appearances, (Appearance){ .file = file, .previous = last })
                       ?: id_map_put_number(&lifetimes->last_appearance, process,
                                            lifetimes->appearances.count);
}

/* A process is announced again in each chunk, and after an exec. */
static int note_life(Lifetimes *lifetimes, uint64_t key, uint32_t event_id, int64_t time_ns) {
        size_t last = id_map_get_number(&lifetimes->last_life, key);
        int64_t free_since_ns = last > 0 ? lifetimes->lives.items[last - 1].span.end_ns : INT64_MIN;

        if (free_since_ns != INT64_MAX) {
                Life life = { .span = { .start_ns = event_id == UNIVERSAL_PROCESS_CREATE ? time_ns
                                                                                         : free_since_ns,
                                        .end_ns = INT64_MAX },
                              .seen = SPAN_NONE,
                              .previous = last };
                last = lifetimes->lives.count + 1;
                if (ARRAY_APPEND(&lifetimes->lives, life) < 0 ||
                    id_map_put_number(&lifetimes->last_life, key, last) < 0)
                        return -ENOMEM;
        }
        if (event_id == UNIVERSAL_PROCESS_EXIT)
                lifetimes->lives.items[last - 1].span.end_ns = time_ns;
        return 0;
}

int lifetimes_note(Lifetimes *lifetimes, const Writer *writer, const Event *event, bool is_gc_event) {
        const Catalog *catalog = writer->catalog;
        const RecordType *type = catalog_record_type(catalog, event->record.type);
        uint32_t process = catalog_thread(catalog, event->record.thread)->process;

        if (note_appearance(lifetimes, process, writer->file) < 0)
                return -ENOMEM;

        /* The daemon writes an exit late, and only to a chunk that has the process. So it is no sign. */
        bool is_told = writer->lives == LIFE_IS_TOLD;
        bool is_system = bytes_equal_text(catalog_bytes(catalog, type->provider), UNIVERSAL_SYSTEM_PROVIDER);
        bool is_sign = !is_told && (is_gc_event || (writer->lives == LIFE_BY_ANY_EVENT && !is_system));
        if (!is_sign && (!is_system || type->id > UNIVERSAL_PROCESS_EXIT))
                return 0;

        uint64_t key = key_of(catalog_process(catalog, process));
        if (note_life(lifetimes, key, is_sign ? UNIVERSAL_EXISTING_PROCESS : type->id, event->time_ns) < 0)
                return -ENOMEM;

        Life *life = &lifetimes->lives.items[id_map_get_number(&lifetimes->last_life, key) - 1];
        life->is_told |= is_told;
        if (is_sign)
                life->seen = span_union(life->seen,
                                        (Span){ .start_ns = event->time_ns, .end_ns = event->time_ns });
        return 0;
}

static bool touches(Span span, Span active) {
        return span.start_ns <= active.end_ns && span.end_ns > active.start_ns;
}

static int64_t recorded_in(const Lifetimes *lifetimes, const Writer *writer, uint32_t process, Span active,
                           Span life) {
        const HostCoverage *host =
                coverage_of_host(&writer->coverage, catalog_process(writer->catalog, process)->host);
        const Spans *held = host ? &host->held : &writer->coverage.held;
        int64_t in_files_ns = 0, in_stores_ns = 0;

        for (size_t at = id_map_get_number(&lifetimes->last_appearance, process); at > 0;
             at = lifetimes->appearances.items[at - 1].previous) {
                const Span *file = lifetimes->appearances.items[at - 1].file;
                if (file && touches(*file, active))
                        in_files_ns +=
                                spans_length_ns(&writer->coverage.held, span_intersection(*file, life));
                if (file)
                        continue;
                ARRAY_FOREACH(span, held)
                        if (touches(*span, active))
                                in_stores_ns += spans_length_ns(held, span_intersection(*span, life));
        }
        return in_files_ns + in_stores_ns;
}

int64_t lifetimes_recorded_ns(const Lifetimes *lifetimes, const Writer *writer, uint32_t process, Span active,
                              bool *ret_is_told) {
        int64_t total_ns = 0;
        bool is_known = false;

        *ret_is_told = true;
        for (size_t at = id_map_get_number(&lifetimes->last_life,
                                           key_of(catalog_process(writer->catalog, process)));
             at > 0; at = lifetimes->lives.items[at - 1].previous) {
                const Life *life = &lifetimes->lives.items[at - 1];
                if (!touches(life->span, active))
                        continue;
                is_known = true;
                *ret_is_told &= life->is_told;
                total_ns += recorded_in(lifetimes, writer, process, active,
                                        life->is_told ? life->span : life->seen);
        }
        return is_known ? total_ns : recorded_in(lifetimes, writer, process, active, SPAN_EVER);
}
