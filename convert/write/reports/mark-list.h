/* The marks of one kind on a timeline: things that happened at a time, beside what is charted. However many
 * are added, few come out, as those that are near each other are merged. A zeroed list is empty. */
#pragma once

#include "common/base/array.h"
#include "common/base/buffer.h"
#include "common/base/json.h"
#include "convert/stream/event.h"

/* The subject of a merged mark whose parts differ in theirs. */
#define NO_SUBJECT 0

typedef struct ChartMark {
        Span span;       /* may have no length */
        uint64_t count;  /* of the things that it stands for */
        uint64_t amount; /* these two mean what the kind says */
        uint32_t subject;
} ChartMark;

typedef struct MarkList {
        ARRAY(ChartMark) marks;
        int64_t grain_ns; /* marks that start in the same such span are one; 0 while none are merged */
} MarkList;

typedef struct MarkStyle {
        const char *kind;
        /* `subject` is NULL for none. */
        void (*label)(const ChartMark *mark, const char *subject, Buffer *text);
        const char *flag;   /* that selects a mark by its subject; or NULL */
        const char *prefix; /* of that flag's value; or NULL */
} MarkStyle;

typedef const char *(*NameSubject)(const void *userdata, uint32_t subject);

void mark_list_deinit(MarkList *list);
int mark_list_add(MarkList *list, ChartMark mark);

/* Puts them among the `marks` of a Timeline's result, which stay in the order of their starts. */
int mark_list_to_json(MarkList *list, const MarkStyle *style, NameSubject name, const void *userdata,
                      cJSON *result);
