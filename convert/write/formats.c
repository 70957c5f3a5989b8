#include "convert/write/formats.h"

/* Under 50 MB, which keeps speedscope busy for long enough. It falls back to a slow parser at 128 MiB. */
#define BROWSER_MAX_BYTES (45 * MIB)

// clang-format off
static const OutputFormat formats[] = {
        { "speedscope", { ".speedscope.json" }, "https://www.speedscope.app", &speedscope_writer,
          .default_max_bytes = BROWSER_MAX_BYTES },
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
// clang-format on

const OutputFormat *output_format_default(void) {
        return &formats[0];
}

const OutputFormat *output_format_by_name(const char *name) {
        FOREACH_ARRAY(format, formats, ELEMENTSOF(formats))
                if (streq(format->name, name))
                        return format;
        return NULL;
}

const OutputFormat *output_format_by_path(const char *path) {
        FOREACH_ARRAY(format, formats, ELEMENTSOF(formats))
                FOREACH_ARRAY(suffix, format->suffixes, ELEMENTSOF(format->suffixes))
                        if (*suffix && endswith(path, *suffix))
                                return format;
        return NULL;
}

void output_format_append_names(Buffer *text) {
        for (size_t i = 0; i < ELEMENTSOF(formats); i++)
                buffer_printf(text, "%s%s",
                              i == 0                        ? ""
                              : i + 1 < ELEMENTSOF(formats) ? ", "
                                                            : " or ",
                              formats[i].name);
}
