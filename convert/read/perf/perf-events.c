#include "convert/read/perf/perf-events.h"

#include <inttypes.h>

#include "convert/read/perf/perf-syntax.h"
#include "convert/read/text/text-scan.h"

/* About 5 MB. A kind that first shows after so many samples of another is not waited for. */
#define MAX_QUEUED_EVENTS 100000
#define MAX_LISTED_KINDS 12
#define MAX_LISTED_NAME_BYTES 80

/* One field, `details`: an array (19) of UTF-8 code units (23). */
static const uint8_t record_fields[] = { 1, 0, 10, 0, 7, 'd', 'e', 't', 'a', 'i', 'l', 's', 19, 23 };

enum {
        RANK_CYCLES = 1,
        RANK_TASK_CLOCK,
        RANK_BASE_NAME,
        RANK_BEST,
};

void perf_events_deinit(PerfEvents *events) {
        interner_deinit(&events->names);
        buffer_deinit(&events->joint_name);
        buffer_deinit(&events->payload);
        ARRAY_DEINIT(&events->kinds);
        ARRAY_DEINIT(&events->queue);
}

static int rank_as_cpu_time(Bytes name) {
        Bytes base = perf_event_base(name);
        if (name.size == 0 || bytes_equal_text(base, "cpu-clock"))
                return RANK_BEST;
        if (bytes_equal_text(base, "task-clock"))
                return RANK_TASK_CLOCK;
        return bytes_equal_text(base, "cycles") || bytes_equal_text(base, "cpu-cycles") ? RANK_CYCLES : 0;
}

bool perf_event_is_cpu_time(Bytes name) {
        return name.size > 0 && rank_as_cpu_time(name) > 0;
}

int perf_events_put_kind(PerfEvents *events, Bytes name, uint32_t *ret_kind) {
        const ReadOptions *options = events->context->options;
        const char *wanted = options->event_name;

        if (wanted && startswith(wanted, PERF_PROVIDER "/"))
                wanted += strlen(PERF_PROVIDER "/");
        bool is_named = wanted && bytes_equal_text(name, wanted);
        if (!perf_gives_records(options) && !is_named)
                name = perf_event_on_all_cores(name, &events->joint_name);
        if (events->joint_name.failed)
                return -ENOMEM;

        *ret_kind = events->latest;
        if (events->kinds.count > 0 && scan_equals(name, interner_get(&events->names, events->latest)))
                return 0;
        int r = interner_put(&events->names, name.data, name.size, &events->latest);
        *ret_kind = events->latest;
        if (r <= 0)
                return r;

        Bytes base = perf_event_base(name);
        int rank = rank_as_cpu_time(name);
        PerfKind kind = { .is_cpu = rank > 0,
                          .is_clock = rank > RANK_CYCLES && name.size > 0,
                          .is_switch = bytes_equal_text(base, "sched:sched_switch"),
                          .is_tracepoint = scan_contains(base, ":") };
        if (wanted)
                rank = bytes_equal_text(name, wanted)   ? RANK_BEST
                       : bytes_equal_text(base, wanted) ? RANK_BASE_NAME
                                                        : 0;
        /* Beside blocked time, other samples only tell that their thread runs. */
        if (options->blocked && !kind.is_cpu)
                rank = 0;

        /* Of two that are otherwise alike, the one that counts in both the program and the kernel wins. */
        bool is_wide = is_named || !perf_event_is_narrowed(name);
        kind.rank = rank > 0 ? 2 * rank + is_wide : 0;
        kind.is_best = rank == RANK_BEST && is_wide;
        return ARRAY_APPEND(&events->kinds, kind);
}

bool perf_events_wants(const PerfEvents *events, uint32_t kind) {
        int best_rank = events->best > 0 ? events->kinds.items[events->best - 1].rank : 0;
        return kind + 1 == events->best || (!events->settled && events->kinds.items[kind].rank > best_rank);
}

/* Empty for nanoseconds. A time is given only where the text states one. */
static Bytes unit_of_best(const PerfEvents *events) {
        const PerfKind *kind = &events->kinds.items[events->best - 1];
        Bytes base = perf_event_base(interner_get(&events->names, events->best - 1));

        if (kind->period == 0 && !kind->is_tracepoint) /* a tracepoint is recorded every time */
                return bytes_of_text(UNIT_SAMPLES);
        if (base.size == 0)
                return bytes_of_text(UNIT_UNNAMED);
        return kind->is_cpu ? bytes_of_text(kind->is_clock ? "" : "cycles") : base;
}

static int settle(PerfEvents *events, Error *error) {
        ReadContext *context = events->context;
        Bytes unit = unit_of_best(events);

        events->settled = true;
        if (unit.size == 0)
                return 0;
        if (!context->options->blocked)
                return catalog_put_counted(context->catalog, unit, false, &events->value_type);
        return error_set(
                error, -EDOM,
                "counts %.*s, which can't be added to blocked time. Use --time blocked or --time cpu; "
                "or record with `-e cpu-clock`%s",
                (int) unit.size, unit.data,
                events->is_binary ? "" : ", and give `perf script` -F +event,+period");
}

int perf_events_add_sample(PerfEvents *events, uint32_t kind, const Event *event) {
        events->best = kind + 1;
        return ARRAY_APPEND(&events->queue, (QueuedEvent){ .event = *event, .kind = kind + 1 });
}

int perf_events_add_other(PerfEvents *events, const Event *event) {
        return ARRAY_APPEND(&events->queue, (QueuedEvent){ .event = *event, .kind = 0 });
}

int perf_events_add_loss(PerfEvents *events, int64_t time_ns, uint64_t samples) {
        Event event = { .kind = EVENT_LOSS, .time_ns = time_ns, .loss.samples = samples };

        if (catalog_put_text(events->context->catalog, bytes_of_text("perf's buffer was full"),
                             &event.loss.reason) < 0)
                return -ENOMEM;
        return perf_events_add_other(events, &event);
}

int perf_events_add_record(PerfEvents *events, uint32_t kind_id, int64_t time_ns, Record record) {
        Catalog *catalog = events->context->catalog;
        PerfKind *kind = &events->kinds.items[kind_id];
        Bytes details = scan_before(record.payload, UINT16_MAX);

        if (kind->record_type == 0) {
                RecordType type = { .pointer_bytes = sizeof(uint64_t) };
                if (catalog_put_text(catalog, bytes_of_text(PERF_PROVIDER), &type.provider) < 0 ||
                    catalog_put_text(catalog, interner_get(&events->names, kind_id), &type.name) < 0 ||
                    catalog_put_text(catalog, (Bytes){ record_fields, sizeof record_fields }, &type.fields) <
                            0 ||
                    catalog_put_record_type(catalog, &type, &kind->record_type) < 0)
                        return -ENOMEM;
                kind->record_type++;
        }

        buffer_clear(&events->payload);
        buffer_append_u16(&events->payload, (uint16_t) details.size);
        buffer_append(&events->payload, details.data, details.size);
        record.type = kind->record_type - 1;
        record.is_only_summed = !events->context->options->records;
        catalog->recording.seeks_value |= record.is_only_summed;
        record.payload = (Bytes){ events->payload.data, events->payload.size };
        return buffer_status(&events->payload)
                       ?: perf_events_add_other(
                                  events,
                                  &(Event){ .kind = EVENT_RECORD, .time_ns = time_ns, .record = record });
}

int perf_events_settle_if_due(PerfEvents *events, Error *error) {
        if (events->settled || events->best == 0)
                return 0;

        bool due = events->kinds.items[events->best - 1].is_best || events->queue.count >= MAX_QUEUED_EVENTS;
        return due ? settle(events, error) : 0;
}

bool perf_events_take(PerfEvents *events, Event *ret) {
        if (events->best > 0 && !events->settled)
                return false;

        while (events->first_queued < events->queue.count) {
                const QueuedEvent *queued = &events->queue.items[events->first_queued++];
                if (queued->kind != 0 && queued->kind != events->best)
                        continue;
                *ret = queued->event;
                if (queued->kind != 0)
                        ret->sample.type = events->value_type;
                return true;
        }
        events->first_queued = events->queue.count = 0;
        return false;
}

static const char *list_unused_kinds(const PerfEvents *events, Buffer *text) {
        size_t count = 0;

        for (uint32_t id = 0; id < events->kinds.count; id++) {
                const PerfKind *kind = &events->kinds.items[id];
                const char *name = interner_get_text(&events->names, id);
                if (id + 1 == events->best || kind->records == 0 ||
                    (kind->is_switch && events->context->options->blocked) || ++count > MAX_LISTED_KINDS)
                        continue;
                buffer_printf(text, "%s%.*s (%" PRIu64 ")", count > 1 ? ", " : "", MAX_LISTED_NAME_BYTES,
                              *name ? name : "records with no event's name", kind->records);
        }
        if (count > MAX_LISTED_KINDS)
                buffer_printf(text, " and %zu more", count - MAX_LISTED_KINDS);
        return buffer_text(text);
}

static int offer_kinds(const PerfEvents *events) {
        Catalog *catalog = events->context->catalog;
        size_t count = 0;

        ARRAY_FOREACH(kind, &events->kinds) {
                count += kind->records > 0;
                catalog->recording.has_waits |= kind->records > 0 && kind->is_switch;
        }
        for (uint32_t id = 0; id < events->kinds.count && count > 1; id++)
                if (events->kinds.items[id].records > 0 &&
                    catalog_offer_event(catalog, interner_get(&events->names, id)) < 0)
                        return -ENOMEM;
        return 0;
}

int perf_events_end(PerfEvents *events, bool excused, Error *error) {
        _cleanup_(buffer_deinit) Buffer text = { 0 };
        const ReadOptions *options = events->context->options;
        const char *unused = list_unused_kinds(events, &text), *wanted = options->event_name;

        if (!unused || offer_kinds(events) < 0)
                return -ENOMEM;
        if (options->memory && !excused)
                return refuse_event_name(options, error);
        if (events->best > 0) {
                if (*unused && !wanted)
                        warnings_add(
                                &events->context->warnings,
                                "has several kinds of event, and only %.*s is used. --event picks one of "
                                "the others: %s",
                                MAX_LISTED_NAME_BYTES, interner_get_text(&events->names, events->best - 1),
                                unused);
                return events->settled ? 0 : settle(events, error);
        }

        if (wanted && options->blocked && !streq(wanted, "sched:sched_switch") &&
            !perf_event_is_cpu_time(bytes_of_text(wanted)))
                return error_set(
                        error, -EDOM,
                        "can't give blocked time for --event %.*s, which is no time. Leave out --event "
                        "or --time",
                        MAX_LISTED_NAME_BYTES, wanted);
        if (wanted && *unused && !(options->blocked && streq(wanted, "sched:sched_switch")))
                return error_set(error, -ENOMSG, "has no event called %.*s. Give --event one of these: %s",
                                 MAX_LISTED_NAME_BYTES, wanted, unused);
        if (excused)
                return 0;

        const char *noun = events->is_binary ? "a perf recording" : "`perf script` text";
        if (!*unused)
                return error_set(error, -ENOMSG, "is %s with no samples in it", noun);
        return error_set(error, -ENOMSG,
                         "is %s with no samples of CPU time. Give --event one of its events: %s", noun,
                         unused);
}
