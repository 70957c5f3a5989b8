/* The marks that a recording itself tells of: gaps, losses, garbage collections, OOM kills and starved
 * thread pools. Zeroed, it is empty. */
#pragma once

#include "common/nettrace/gc-pauses.h"
#include "convert/write/base/writer.h"
#include "convert/write/reports/mark-list.h"

typedef enum ChartMarkKind {
        MARK_GAP,
        MARK_LOSS,
        MARK_COLLECTION,
        MARK_OOM_KILL,
        MARK_STARVATION,
        MARK_KIND_COUNT,
} ChartMarkKind;

typedef struct ChartMarks {
        MarkList lists[MARK_KIND_COUNT];
        GcPauses pauses;
} ChartMarks;

void chart_marks_deinit(ChartMarks *marks);

/* Takes losses, and the records that `takes_marks` asks for. None begins before `first_ns`. */
int chart_marks_add(ChartMarks *marks, const Catalog *catalog, const Event *event, int64_t first_ns);

/* The result already has the window that was asked for. */
int chart_marks_to_json(ChartMarks *marks, const Writer *writer, cJSON *result);
