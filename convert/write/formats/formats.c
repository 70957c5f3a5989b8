#include "convert/write/formats/formats.h"

#include "common/base/choices.h"
#include "convert/write/picture/svg-picture.h"

/* Under 50 MB, which keeps speedscope busy for long enough. It falls back to a slow parser at 128 MiB. */
#define BROWSER_MAX_BYTES (45 * MIB)

// clang-format off
static const OutputFormat formats[] = {
        { "speedscope", { ".speedscope.json" }, "https://www.speedscope.app", &speedscope_writer,
          .default_by = BY_PROGRAM, .default_max_bytes = BROWSER_MAX_BYTES },
        { "svg", { ".svg" }, "a browser", &svg_writer,
          .default_by = BY_PROGRAM, .default_max_bytes = SVG_MAX_BYTES },
        { "html", { ".html", ".htm" }, "a browser",
          .is_page = true },
        /* Threads run at once, and calls on one track cannot overlap. */
        { "chromium", { ".chromium.json" }, "https://ui.perfetto.dev", &chromium_writer,
          .default_by = BY_THREAD, .default_max_bytes = BROWSER_MAX_BYTES },
        { "pprof", { ".pb.gz", ".pprof" }, "go tool pprof", &pprof_writer,
          .binary = true },
        { "folded", { ".folded", ".collapsed", ".collapsedstack.txt" }, "a flame graph tool",
          .writer = &folded_writer },
        { "nettrace", { ".nettrace" }, "PerfView or dotnet-trace", &nettrace_writer,
          .binary = true, .writes_addresses = true },
};

/* Endings that tell a format, but choose none of ours. A few are true of one that is asked for by name. */
static const struct {
        const char *ending;
        const char *true_of[2];
} other_endings[] = {
        { ".svg", { "svg" } }, { ".html", { "html" } }, { ".htm", { "html" } },
        { ".svgz" }, { ".png" }, { ".jpg" }, { ".jpeg" }, { ".gif" }, { ".webp" },
        { ".bmp" }, { ".pdf" }, { ".ps" }, { ".eps" }, { ".dot" }, { ".gv" },
        { ".csv" }, { ".tsv" }, { ".xlsx" }, { ".xml" }, { ".yaml" }, { ".yml" }, { ".md" }, { ".jsonl" }, { ".ndjson" },
        { ".parquet" }, { ".db" }, { ".sqlite" },
        { ".jfr" }, { ".hprof" }, { ".etl" }, { ".etlx" }, { ".netperf" }, { ".diagsession" }, { ".cpuprofile" },
        { ".heapprofile" }, { ".pstats" }, { ".callgrind" }, { ".perf" }, { "perf.data" }, { ".pftrace" },
        { ".perfetto-trace" }, { ".otlp" }, { ".otlp.json" }, { ".gecko.json" },
        { ".zip" }, { ".zst" }, { ".zstd" }, { ".xz" }, { ".bz2" }, { ".lz4" }, { ".7z" }, { ".tar" }, { ".tgz" },
        { ".tar.gz" }, { ".json.gz" },
        { ".gz", { "pprof" } }, { ".pb", { "pprof" } }, { ".prof", { "pprof" } }, { ".txt", { "folded", "text" } },
};
// clang-format on

static bool has_ending(const char *path, const char *ending) {
        return strlen(path) >= strlen(ending) &&
               strcasecmp(path + strlen(path) - strlen(ending), ending) == 0;
}

const OutputFormat *output_format_default(void) {
        return &formats[0];
}

const OutputFormat *output_format_at(size_t index) {
        return index < ELEMENTSOF(formats) ? &formats[index] : NULL;
}

const OutputFormat *output_format_by_name(const char *name) {
        FOREACH_ARRAY(format, formats, ELEMENTSOF(formats))
                if (streq(format->name, name))
                        return format;
        return NULL;
}

int output_format_parse(const char *name, Error *error, const OutputFormat **ret) {
        const char *names[ELEMENTSOF(formats)];

        for (size_t i = 0; i < ELEMENTSOF(formats); i++)
                names[i] = formats[i].name;
        int index = choices_find(name, names, ELEMENTSOF(names), "a format", error);
        if (index >= 0)
                *ret = &formats[index];
        return MIN(index, 0);
}

const OutputFormat *output_format_by_path(const char *path) {
        FOREACH_ARRAY(format, formats, ELEMENTSOF(formats))
                FOREACH_ARRAY(suffix, format->suffixes, ELEMENTSOF(format->suffixes))
                        if (*suffix && has_ending(path, *suffix))
                                return format;
        return NULL;
}

bool output_path_suits(const char *path, const char *format_name) {
        FOREACH_ARRAY(other, other_endings, ELEMENTSOF(other_endings))
                if (has_ending(path, other->ending))
                        return streq(other->true_of[0] ?: "", format_name) ||
                               streq(other->true_of[1] ?: "", format_name);
        return true;
}

void output_format_append_endings(Buffer *text) {
        FOREACH_ARRAY(format, formats, ELEMENTSOF(formats))
                buffer_printf(text, "%s%s (%s)", format > formats ? ", " : "", format->name,
                              format->suffixes[0]);
}
