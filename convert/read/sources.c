#include "convert/read/sources.h"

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

int source_explain(const Source *source, int code, Error *error) {
        if (code == -ENOMEM)
                return error_set(error, code, "out of memory while reading %s. Select less at a time.",
                                 source->name);
        if (code == -ENODATA)
                return error_set(error, code, "%s is cut short before its first event. Copy it again.",
                                 source->name);
        return error_set(error, code, "%s %s.", source->name, error_text(error, code));
}
