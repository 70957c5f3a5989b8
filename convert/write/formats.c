#include "convert/write/formats.h"

static const OutputFormat formats[] = {
        { "speedscope", { ".speedscope.json" }, false, "https://www.speedscope.app", &speedscope_writer },
        { "folded",
          { ".folded", ".collapsed", ".collapsedstack.txt" },
          false,
          "a flame graph tool",
          &folded_writer },
        { "nettrace", { ".nettrace" }, true, "PerfView or dotnet-trace", &nettrace_writer },
};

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
