#include "convert/write/reports/chart-marks.h"

#include <inttypes.h>

#include "common/base/time-format.h"
#include "common/nettrace/mark-event.h"
#include "common/store/layout.h"

/* The amount is the time that was not recorded. */
static void label_gap(const ChartMark *mark, const char *subject, Buffer *text) {
        buffer_printf(text, "nothing recorded for %s", format_span((int64_t) mark->amount).text);
        if (mark->count > 1)
                buffer_printf(text, ", in %" PRIu64 " gaps", mark->count);
}

/* The amount is of samples, and the subject is the reason. */
static void label_loss(const ChartMark *mark, const char *subject, Buffer *text) {
        if (subject && streq(subject, PROBE_GUARD_LOSS)) {
                buffer_append_text(text, "the guard ended --allocations");
                return;
        }
        if (mark->amount > 0)
                buffer_printf(text, "%" PRIu64 " sample%s lost", mark->amount, mark->amount == 1 ? "" : "s");
        else
                buffer_append_text(text, "records lost");
        if (subject)
                buffer_printf(text, " (%.100s)", subject);
}

/* The amount is the time of the pauses, and the subject is the program. */
static void label_collection(const ChartMark *mark, const char *subject, Buffer *text) {
        ShortText length = format_span((int64_t) mark->amount);

        if (mark->count == 1)
                buffer_printf(text, "GC pause of %s", length.text);
        else
                buffer_printf(text, "%" PRIu64 " GC pauses of %s in all", mark->count, length.text);
        if (subject)
                buffer_printf(text, " in %.100s", subject);
}

/* The subject is the program. */
static void label_oom_kill(const ChartMark *mark, const char *subject, Buffer *text) {
        if (mark->count == 1)
                buffer_append_text(text, "OOM kill");
        else
                buffer_printf(text, "%" PRIu64 " OOM kills", mark->count);
        if (subject)
                buffer_printf(text, " of %.100s", subject);
}

/* Likewise. */
static void label_starvation(const ChartMark *mark, const char *subject, Buffer *text) {
        buffer_append_text(text, "thread pool starved");
        if (mark->count > 1)
                buffer_printf(text, " %" PRIu64 " times", mark->count);
        if (subject)
                buffer_printf(text, " in %.100s", subject);
}

static const MarkStyle styles[MARK_KIND_COUNT] = {
        [MARK_GAP] = { .kind = "gap", .label = label_gap },
        [MARK_LOSS] = { .kind = "loss", .label = label_loss },
        [MARK_COLLECTION] = { .kind = MARK_OF_COLLECTIONS, .label = label_collection },
        [MARK_OOM_KILL] = { .kind = MARK_OF_OOM_KILL,
                            .label = label_oom_kill,
                            .flag = "only",
                            .prefix = "program=" },
        [MARK_STARVATION] = { .kind = MARK_OF_STARVATION, .label = label_starvation },
};

void chart_marks_deinit(ChartMarks *marks) {
        FOREACH_ARRAY(list, marks->lists, MARK_KIND_COUNT)
                mark_list_deinit(list);
        gc_pauses_deinit(&marks->pauses);
}

static int add_loss(ChartMarks *marks, const Catalog *catalog, const Event *event, int64_t first_ns) {
        const char *reason = catalog_text(catalog, event->loss.reason);

        /* These take nothing from what is charted. */
        if (streq(reason, SOURCE_LINES_LOSS) || streq(reason, STREAM_CUT_LOSS) ||
            streq(reason, NOT_ENABLED_LOSS) || streq(reason, UNPROBED_LOSS))
                return 0;
        return mark_list_add(
                &marks->lists[MARK_LOSS],
                (ChartMark){ .span = { .start_ns = MAX(event->time_ns - event->loss.duration_ns, first_ns),
                                       .end_ns = event->time_ns },
                             .count = 1,
                             .amount = event->loss.samples,
                             .subject = event->loss.reason });
}

static int add_pause(ChartMarks *marks, const Catalog *catalog, const Event *event) {
        const Thread *thread = catalog_thread(catalog, event->record.thread);
        const GcPauseEvent edge = { .id = catalog_record_type(catalog, event->record.type)->id,
                                    .process = thread->process,
                                    .tid = thread->tid,
                                    .time_ns = event->time_ns,
                                    .payload = event->record.payload };
        ChartMark mark = { .span.end_ns = event->time_ns,
                           .count = 1,
                           .subject = catalog_process(catalog, thread->process)->name };

        int r = gc_pauses_add(&marks->pauses, &edge, &mark.span.start_ns);
        if (r <= 0)
                return r;
        mark.amount = (uint64_t) (mark.span.end_ns - mark.span.start_ns);
        return mark_list_add(&marks->lists[MARK_COLLECTION], mark);
}

/* A kind that only a later version knows is passed over, as is any event that it does not know. */
static int add_stored(ChartMarks *marks, const Catalog *catalog, const Event *event, int64_t first_ns) {
        Cursor payload = cursor_make(event->record.payload.data, event->record.payload.size, 0);
        NettracedMark stored = nettraced_read_mark(&payload);
        uint64_t start_age_ns = MIN(stored.start_age_ns, (uint64_t) MAX(event->time_ns - first_ns, 0));
        const ChartMark mark = {
                .span = { .start_ns = event->time_ns - (int64_t) start_age_ns,
                          .end_ns = event->time_ns - (int64_t) MIN(stored.end_age_ns, start_age_ns) },
                .count = stored.count,
                .amount = stored.value,
                .subject = catalog_process(catalog, catalog_thread(catalog, event->record.thread)->process)
                                   ->name,
        };

        for (ChartMarkKind kind = 0; kind < MARK_KIND_COUNT && !payload.failed && mark.count > 0; kind++)
                if (bytes_equal_text(stored.kind, styles[kind].kind))
                        return mark_list_add(&marks->lists[kind], mark);
        return 0;
}

int chart_marks_add(ChartMarks *marks, const Catalog *catalog, const Event *event, int64_t first_ns) {
        if (event->kind == EVENT_LOSS)
                return add_loss(marks, catalog, event, first_ns);

        const RecordType *type = catalog_record_type(catalog, event->record.type);
        return gc_pauses_take(catalog_text(catalog, type->provider), type->id)
                       ? add_pause(marks, catalog, event)
                       : add_stored(marks, catalog, event, first_ns);
}

static int add_gap(ChartMarks *marks, Span gap) {
        if (gap.end_ns - gap.start_ns < MIN_GAP_NS)
                return 0;
        return mark_list_add(
                &marks->lists[MARK_GAP],
                (ChartMark){ .span = gap, .count = 1, .amount = (uint64_t) (gap.end_ns - gap.start_ns) });
}

static int add_gaps(ChartMarks *marks, const Spans *held, Span window) {
        ARRAY_FOREACH(span, held) {
                if (add_gap(marks, (Span){ .start_ns = window.start_ns, .end_ns = span->start_ns }) < 0)
                        return -ENOMEM;
                window.start_ns = span->end_ns;
        }
        return add_gap(marks, window);
}

static const char *name_subject(const void *catalog, uint32_t text) {
        return catalog_text(catalog, text);
}

int chart_marks_to_json(ChartMarks *marks, const Writer *writer, cJSON *result) {
        Span window;

        if (json_member_time(result, "since", &window.start_ns) &&
            json_member_time(result, "until", &window.end_ns) &&
            add_gaps(marks, &writer->coverage.held, window) < 0)
                return -ENOMEM;
        for (ChartMarkKind kind = 0; kind < MARK_KIND_COUNT; kind++)
                if (mark_list_to_json(&marks->lists[kind], &styles[kind], name_subject, writer->catalog,
                                      result) < 0)
                        return -ENOMEM;
        return 0;
}
