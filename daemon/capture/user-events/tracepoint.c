#include "daemon/capture/user-events/tracepoint.h"

#include <fnmatch.h>
#include <stdio.h>

#include "common/base/text.h"
#include "daemon/capture/user-events/fields.h"
#include "daemon/capture/user-events/tracefs.h"

void translator_deinit(Translator *translator) {
        type_table_deinit(&translator->types);
        event_header_reader_deinit(&translator->reader);
        buffer_deinit(&translator->payload);
}

static void name_of(const char *path, char name[static NAME_MAX + 1]) {
        (void) snprintf(name, NAME_MAX + 1, "%s", path_basename(path));

        char *number = strrchr(name, '.');
        if (number && startswith(path, TRACEFS_MULTI_GROUP))
                *number = 0;
}

bool tracepoint_matches(const char *path, const TextList *globs) {
        char name[NAME_MAX + 1];
        EventHeaderSource source;

        name_of(path, name);
        bool has_provider = event_header_parse_name(name, &source);
        ARRAY_FOREACH(glob, globs)
                if (fnmatch(*glob, name, 0) == 0 || fnmatch(*glob, path_basename(path), 0) == 0 ||
                    (has_provider && fnmatch(*glob, source.provider, 0) == 0))
                        return true;
        return false;
}

int tracepoint_init(Tracepoint *tracepoint, const char *path, const char *format_text) {
        *tracepoint = (Tracepoint){ .kind = TRACEPOINT_UNREADABLE };
        name_of(path, tracepoint->name);

        int r = format_init(&tracepoint->format, format_text);
        if (r < 0)
                return r == -EBADMSG ? 0 : r;

        bool has_header =
                streq((const char *) tracepoint->format.declaration.data, EVENT_HEADER_DECLARATION) &&
                event_header_parse_name(tracepoint->name, &tracepoint->source);
        tracepoint->kind = has_header ? TRACEPOINT_EVENT_HEADER : TRACEPOINT_PLAIN;
        return 0;
}

void tracepoint_deinit(Tracepoint *tracepoint) {
        format_deinit(&tracepoint->format);
}

static int provide_own_type(const Tracepoint *tracepoint, Translator *translator, const Buffer *field_list,
                            EventType **ret) {
        _cleanup_(buffer_deinit) Buffer name = { 0 };

        text_append_utf8(&name, bytes_of_text(tracepoint->name));
        if (field_list->failed || !buffer_text(&name))
                return -ENOMEM;

        const NettraceEventType description = { .provider = USER_EVENTS_PROVIDER,
                                                .name = (const char *) name.data,
                                                .encoded_fields = { field_list->data, field_list->size } };
        return type_table_provide(&translator->types, &description, false, ret);
}

static int translate_plain(Tracepoint *tracepoint, Translator *translator, Bytes written, EventType **ret) {
        int r = format_translate(&tracepoint->format, written, &translator->payload);
        if (r >= 0 && !tracepoint->type)
                r = provide_own_type(tracepoint, translator, &tracepoint->format.field_list,
                                     &tracepoint->type);
        *ret = tracepoint->type;
        return r;
}

static int translate_header(Tracepoint *tracepoint, Translator *translator, Bytes written, EventType **ret) {
        NettraceEventType description;

        int r = event_header_translate(&translator->reader, &tracepoint->source, written,
                                       &translator->payload, &description);
        return r < 0 ? r : type_table_provide(&translator->types, &description, true, ret);
}

static int keep_undecoded(Tracepoint *tracepoint, Translator *translator, Bytes written, EventType **ret) {
        if (!tracepoint->undecoded_type) {
                _cleanup_(buffer_deinit) Buffer list = { 0 };

                buffer_append_u16(&list, 1);
                size_t begun = field_begin(&list, bytes_of_text("undecoded"));
                buffer_append(&list, (uint8_t[]){ NETTRACE_TYPE_ARRAY, field_integer_type(1, false) }, 2);
                field_end(&list, begun);

                int r = provide_own_type(tracepoint, translator, &list, &tracepoint->undecoded_type);
                if (r < 0)
                        return r;
        }
        buffer_clear(&translator->payload);
        value_append_array(&translator->payload, written, 1);
        *ret = tracepoint->undecoded_type;
        return buffer_status(&translator->payload);
}

int tracepoint_translate(Tracepoint *tracepoint, Translator *translator, Bytes written, DecodedEvent *ret) {
        EventType *type = NULL;
        int r = -EBADMSG;

        buffer_clear(&translator->payload);
        if (tracepoint->kind == TRACEPOINT_PLAIN)
                r = translate_plain(tracepoint, translator, written, &type);
        else if (tracepoint->kind == TRACEPOINT_EVENT_HEADER)
                r = translate_header(tracepoint, translator, written, &type);
        if (r < 0)
                r = keep_undecoded(tracepoint, translator, written, &type);
        if (r < 0)
                return r;

        *ret = (DecodedEvent){ .type = type,
                               .payload = { translator->payload.data, translator->payload.size } };
        return 0;
}
