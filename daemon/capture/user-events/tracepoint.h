/* One tracepoint that a program registered: what it is called, and how what is written to it becomes an
 * event. */
#pragma once

#include "common/nettrace/event-choices.h"
#include "daemon/capture/user-events/decoder.h"
#include "daemon/capture/user-events/event-header.h"
#include "daemon/capture/user-events/format.h"
#include "daemon/capture/user-events/type-table.h"
#include "daemon/settings/scope.h"

/* Of every event but EventHeader's. */

typedef enum TracepointKind {
        TRACEPOINT_UNREADABLE, /* its format makes no sense, so its events are kept as bytes */
        TRACEPOINT_PLAIN,
        TRACEPOINT_EVENT_HEADER,
} TracepointKind;

typedef struct Tracepoint {
        TracepointKind kind;
        char name[NAME_MAX + 1]; /* as it was registered */
        Format format;
        EventHeaderSource source;
        EventType *type, *undecoded_type; /* the translator's, once they were needed */
} Tracepoint;

/* What the tracepoints of one recording share. Zeroed, it is ready. */
typedef struct Translator {
        TypeTable types;
        EventHeaderReader reader;
        Buffer payload;
} Translator;

void translator_deinit(Translator *translator);

/* Whether a glob matches the name, with or without a format's number, or an EventHeader provider in it. */
bool tracepoint_matches(const char *path, const TextList *globs);

/* The caller deinits it, whatever the result. */
int tracepoint_init(Tracepoint *tracepoint, const char *path, const char *format_text);
void tracepoint_deinit(Tracepoint *tracepoint);

/* What cannot be decoded becomes an event whose one field has the bytes, so only memory can fail this. */
int tracepoint_translate(Tracepoint *tracepoint, Translator *translator, Bytes written, DecodedEvent *ret);
