/* What the chromium output shows beside the samples: programs' events, and the edges of GC pauses. Each is
 * kept as the text of its trace event, within a share of the output's size. Zeroed, it is empty. */
#pragma once

#include "convert/payload/decoder.h"
#include "convert/write/base/record-view.h"
#include "convert/write/dotnet/gc-history.h"

/* Above the kernel's ids: for a lane that has none of its own, or whose ids another has taken. */
#define FIRST_MADE_UP_ID (1U << 30)

typedef struct Mark {
        uint64_t track; /* the pid above the tid */
        int64_t time_ns;
        size_t offset; /* in `text`, of an object that lacks its time, its ids and its end */
        uint32_t thread;
        bool is_edge; /* it begins or ends a slice */
} Mark;

typedef struct MarkKind MarkKind;

typedef struct Marks {
        ARRAY(Mark) list;       /* by track and then by time, once they are finished */
        ARRAY(uint64_t) tracks; /* by thread, as the output's grouping has them; once they are finished */
        Buffer text;
        Span span;

        ARRAY(MarkKind *) kinds; /* by the id of the record type */
        Decoder decoder;
        Frames frames;
        GcHistory collections;
        uint64_t left_out;
} Marks;

void marks_deinit(Marks *marks);
int marks_add(Marks *marks, const Writer *writer, const Event *event, Error *error);

/* Adds the pauses, and warns of what was left out. */
int marks_finish(Marks *marks, const Writer *writer);
