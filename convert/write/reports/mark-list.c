#include "convert/write/reports/mark-list.h"

#include "common/base/clock.h"
#include "convert/write/base/grouping.h"

#define MAX_SHOWN 100
#define MAX_KEPT 4096
/* A JSON number is exact up to here. */
#define MAX_SUM (UINT64_C(1) << 53)

void mark_list_deinit(MarkList *list) {
        ARRAY_DEINIT(&list->marks);
}

static int compare_marks(const void *a, const void *b) {
        const ChartMark *x = a, *y = b;
        return CMP(x->span.start_ns, y->span.start_ns) ?: CMP(x->span.end_ns, y->span.end_ns);
}

static void merge_near(MarkList *list) {
        ChartMark *kept = list->marks.items;

        ARRAY_FOREACH(mark, &list->marks) {
                if (mark->span.start_ns / list->grain_ns != kept->span.start_ns / list->grain_ns)
                        *++kept = *mark;
                else if (mark != kept)
                        *kept = (ChartMark){ .span = span_union(kept->span, mark->span),
                                             .count = MIN(kept->count + mark->count, MAX_SUM),
                                             .amount = MIN(kept->amount + mark->amount, MAX_SUM),
                                             .subject = kept->subject == mark->subject ? kept->subject
                                                                                       : NO_SUBJECT };
        }
        list->marks.count = (size_t) (kept - list->marks.items) + 1;
}

static void thin_out(MarkList *list) {
        ARRAY_SORT(&list->marks, compare_marks);
        if (list->grain_ns > 0)
                merge_near(list);
        while (list->marks.count > MAX_SHOWN) {
                list->grain_ns = 2 * list->grain_ns ?: NS_PER_MS;
                merge_near(list);
        }
}

int mark_list_add(MarkList *list, ChartMark mark) {
        if (list->marks.count == MAX_KEPT)
                thin_out(list);
        mark.count = MIN(mark.count, MAX_SUM);
        mark.amount = MIN(mark.amount, MAX_SUM);
        return ARRAY_APPEND(&list->marks, mark);
}

static bool add_mark(cJSON *array, const ChartMark *mark, const MarkStyle *style, const char *subject) {
        _cleanup_(buffer_deinit) Buffer label = { 0 }, value = { 0 };
        cJSON *object = cJSON_CreateObject();

        style->label(mark, subject, &label);
        buffer_printf(&value, "%s%s", style->prefix ?: "", subject ?: "");
        return json_add(array, NULL, object) && json_add_text(object, "kind", style->kind) &&
               json_add_time(object, "since", mark->span.start_ns) &&
               json_add_time(object, "until", mark->span.end_ns) && buffer_text(&label) &&
               json_add_text(object, "label", (const char *) label.data) &&
               json_add_integer(object, "count", (int64_t) mark->count) && buffer_text(&value) &&
               select_to_json(object, subject ? style->flag : NULL, (const char *) value.data);
}

static void move_those_until(cJSON *from, int64_t until_ns, cJSON *to) {
        for (int64_t since_ns; json_member_time(from->child, "since", &since_ns) && since_ns <= until_ns;)
                cJSON_AddItemToArray(to, cJSON_DetachItemFromArray(from, 0));
}

int mark_list_to_json(MarkList *list, const MarkStyle *style, NameSubject name, const void *userdata,
                      cJSON *result) {
        _cleanup_json_ cJSON *others =
                cJSON_DetachItemFromObjectCaseSensitive(result, "marks") ?: cJSON_CreateArray();
        cJSON *array = cJSON_AddArrayToObject(result, "marks");
        if (!others || !array)
                return -ENOMEM;

        thin_out(list);
        ARRAY_FOREACH(mark, &list->marks) {
                move_those_until(others, mark->span.start_ns, array);
                if (!add_mark(array, mark, style,
                              mark->subject != NO_SUBJECT ? name(userdata, mark->subject) : NULL))
                        return -ENOMEM;
        }
        move_those_until(others, INT64_MAX, array);
        return 0;
}
