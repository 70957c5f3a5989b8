#include "convert/read/perf/perf-waits.h"

#include <inttypes.h>

#include "convert/stream/named-frames.h"

void perf_waits_deinit(PerfWaits *waits) {
        id_map_deinit(&waits->by_tid);
        id_map_deinit(&waits->blocked_stacks);
        ARRAY_DEINIT(&waits->list);
}

static int begin_wait(PerfWaits *waits, uint32_t tid, PerfWait wait) {
        uint32_t stack = (uint32_t) id_map_get_number(&waits->blocked_stacks, wait.stack);
        if (stack == CATALOG_NONE && (catalog_put_stack_with_leaf(waits->events->context->catalog, wait.stack,
                                                                  LEAF_BLOCKED_TIME, &stack) < 0 ||
                                      id_map_put_number(&waits->blocked_stacks, wait.stack, stack) < 0))
                return -ENOMEM;
        waits->has_stacks |= wait.stack != CATALOG_NONE;
        wait.stack = stack;
        wait.open = true;

        uint64_t number = id_map_get_number(&waits->by_tid, tid);
        if (number > 0) {
                waits->list.items[number - 1] = wait;
                return 0;
        }
        return ARRAY_APPEND(&waits->list, wait) < 0
                       ? -ENOMEM
                       : id_map_put_number(&waits->by_tid, tid, waits->list.count);
}

static PerfWait *find_open(const PerfWaits *waits, uint32_t tid) {
        uint64_t number = id_map_get_number(&waits->by_tid, tid);
        return number > 0 && waits->list.items[number - 1].open ? &waits->list.items[number - 1] : NULL;
}

static int close_wait(PerfWaits *waits, PerfWait *wait, int64_t now_ns) {
        uint64_t span_ns = (uint64_t) (now_ns - wait->since_ns);

        wait->open = false;
        if (span_ns == 0)
                return 0;
        waits->count++;
        return perf_events_add_other(waits->events, &(Event){ .kind = EVENT_SAMPLE,
                                                              .time_ns = now_ns,
                                                              .sample = { .thread = wait->thread,
                                                                          .stack = wait->stack,
                                                                          .cpu = wait->cpu,
                                                                          .count = 1,
                                                                          .value = span_ns,
                                                                          .type = VALUE_BLOCKED } });
}

int perf_waits_end(PerfWaits *waits, uint32_t tid, int64_t now_ns) {
        PerfWait *wait = find_open(waits, tid);
        return wait ? close_wait(waits, wait, now_ns) : 0;
}

void perf_waits_note_running(PerfWaits *waits, uint32_t tid) {
        PerfWait *wait = find_open(waits, tid);
        if (!wait)
                return;
        wait->open = false;
        waits->endless_count++;
}

int perf_waits_switch(PerfWaits *waits, PerfSwitch change, const Event *leaving) {
        const PerfWait wait = { .since_ns = leaving->time_ns,
                                .thread = leaving->sample.thread,
                                .stack = leaving->sample.stack,
                                .cpu = leaving->sample.cpu };

        perf_waits_note_running(waits, change.previous_tid);
        if (perf_waits_end(waits, change.next_tid, leaving->time_ns) < 0)
                return -ENOMEM;
        /* Thread 0 is the idle loop. */
        return change.previous_tid == 0 || change.previous_exits
                       ? 0
                       : begin_wait(waits, change.previous_tid, wait);
}

int perf_waits_end_all(PerfWaits *waits, int64_t now_ns, Error *error) {
        bool is_binary = waits->events->is_binary;
        const char *show_switches = is_binary ? "" : " and `perf script --show-switch-events`";
        Warnings *warnings = &waits->events->context->warnings;

        if (waits->endless_count > waits->count)
                return error_set(
                        error, -EDOM,
                        "shows when its threads leave a CPU, but not when they return. Use `perf record "
                        "--switch-events`%s",
                        show_switches);

        ARRAY_FOREACH(wait, &waits->list)
                if (wait->open && close_wait(waits, wait, now_ns) < 0)
                        return -ENOMEM;

        if (waits->count > 0 && !waits->has_stacks)
                warnings_add(warnings, "has no stacks for its waits. Use `perf record -g`%s",
                             is_binary ? "" : "; and if you give `perf script` -F, add +ip,+sym,+dso");
        if (waits->count == 0)
                warnings_add(warnings, "has no blocked time. Record it with `perf record -g -e cpu-clock -e "
                                       "sched:sched_switch`");
        else if (waits->endless_count > 0)
                warnings_add(warnings,
                             "does not show the end of %" PRIu64
                             " waits, which are left out. To have them, use `perf "
                             "record --switch-events`%s",
                             waits->endless_count, show_switches);
        return 0;
}
