#include "daemon/control/state.h"

#include <inttypes.h>

#include "daemon/base/governor.h"
#include "relay/client.h"

/* A shorter history is mostly names, and says little about a day. */
#define MIN_PROJECTION_NS (30 * NS_PER_SEC)
#define MAX_PROJECTED_NS (3650 * NS_PER_DAY)

static bool add_optional_integer(cJSON *object, const char *key, bool present, int64_t value) {
        return present ? json_add_integer(object, key, value) : json_add_text(object, key, NULL);
}

static bool add_optional_time(cJSON *object, const char *key, bool present, int64_t realtime_ns) {
        return present ? json_add_time(object, key, realtime_ns) : json_add_text(object, key, NULL);
}

static bool add_texts(cJSON *state, const char *key, const TextList *texts) {
        cJSON *list = cJSON_AddArrayToObject(state, key);
        bool built = list;

        ARRAY_FOREACH(text, texts)
                built &= json_add_text(list, NULL, *text);
        return built;
}

static bool add_extras(cJSON *state, const Extras *extras) {
        return json_add_bool(state, "offCpu", extras->off_cpu) &&
               add_texts(state, "userEvents", &extras->user_events) &&
               add_texts(state, "dotnet", &extras->dotnet);
}

static bool add_scope(cJSON *state, const Scope *scope) {
        static const char *const keys[] = {
                [CGROUP_BY_UNIT] = "units", [CGROUP_BY_PATH] = "cgroups", [CGROUP_BY_CONTAINER] = "containers"
        };
        cJSON *list = cJSON_AddArrayToObject(state, "pids");
        bool built = list;

        ARRAY_FOREACH(pid, &scope->pids)
                built &= json_add_integer(list, NULL, *pid);
        for (CgroupPatternKind kind = 0; kind < CGROUP_PATTERN_KIND_COUNT && built; kind++)
                built = add_texts(state, keys[kind], &scope->cgroups[kind]);
        return built;
}

static bool add_rate(cJSON *state, const RecorderStatus *status) {
        const Plan *plan = status->boost;
        if (!json_add_integer(state, "frequency",
                              slowed_frequency(status->settings->frequency, status->slowdown)) ||
            !json_add_integer(state, "slowdown", status->slowdown))
                return false;
        if (!plan)
                return json_add_text(state, "boost", NULL);

        const Scope *own = plan->fast_frequency > 0 ? &plan->fast_scope : &plan->settings.scope;
        cJSON *boost = cJSON_AddObjectToObject(state, "boost");
        return json_add_time(boost, "until", status->boost_end_ns) &&
               json_add_integer(boost, "frequency",
                                slowed_frequency(plan->fast_frequency ?: plan->settings.frequency,
                                                 status->slowdown)) &&
               json_add_bool(boost, "allocations", plan->settings.extras.allocations) &&
               add_scope(boost, plan_allocation_scope(plan) ?: own);
}

static bool add_totals(cJSON *state, const Totals *totals) {
        _cleanup_json_ cJSON *losses = cJSON_CreateArray();
        uint64_t lost = 0;
        bool built = true;

        for (LossReason reason = 0; reason < LOSS_REASON_COUNT; reason++) {
                const LossCount *count = &totals->losses.by_reason[reason];
                cJSON *item = cJSON_CreateObject();
                built &= json_add(losses, NULL, item) &&
                         json_add_text(item, "reason", loss_reason_name(reason)) &&
                         json_add_integer(item, "samples", (int64_t) count->samples) &&
                         json_add_integer(item, "otherRecords", (int64_t) count->other_records);
                lost += count->samples;
        }
        return built && json_add_integer(state, "samples", (int64_t) totals->samples) &&
               json_add_integer(state, "lost", (int64_t) lost) && json_add(state, "losses", TAKE_PTR(losses));
}

static bool add_store(cJSON *state, const Store *store, int64_t max_age_ns) {
        StoreSummary summary = store_summarize(store);
        bool projected = summary.held_ns >= MIN_PROJECTION_NS;
        double bytes_per_day =
                projected ? (double) summary.size_bytes * NS_PER_DAY / (double) summary.held_ns : 0;
        double projected_ns = (double) summary.budget.room_bytes / MAX(bytes_per_day, 1) * NS_PER_DAY;

        return json_add_text(state, "store", store_path(store)) &&
               json_add_integer(state, "storeBytes", (int64_t) summary.size_bytes) &&
               json_add_integer(state, "pinnedBytes", (int64_t) summary.pinned_bytes) &&
               json_add_integer(state, "chunks", (int64_t) summary.chunk_count) &&
               add_optional_time(state, "oldest", summary.chunk_count > 0, summary.oldest_ns) &&
               add_optional_time(state, "newest", summary.chunk_count > 0, summary.newest_ns) &&
               json_add_integer(state, "heldNs", summary.held_ns) &&
               add_optional_integer(state, "bytesPerDay", projected, (int64_t) bytes_per_day) &&
               json_add_integer(state, "maxUseBytes", (int64_t) summary.budget.max_use_bytes) &&
               add_optional_integer(state, "projectedNs", projected,
                                    (int64_t) MIN(projected_ns, (double) (max_age_ns ?: MAX_PROJECTED_NS)));
}

static void append_note(Buffer *notes, const char *note) {
        if (note)
                buffer_printf(notes, "%s%s", notes->size > 0 ? " Also, " : "", note);
}

static bool add_note(cJSON *state, const RecorderStatus *status, const Store *store) {
        _cleanup_(buffer_deinit) Buffer notes = { 0 };
        int64_t delay_ns = store_delay_ns(store, STORE_SYNCED);

        if (delay_ns >= STORE_SLOW_NS)
                buffer_printf(&notes,
                              "the disk of %s has not answered for %" PRId64
                              " s. Samples wait in memory, as far as there is room; check that disk.",
                              store_path(store), (int64_t) (delay_ns / NS_PER_SEC));
        append_note(&notes, status->capture.note);
        append_note(&notes, status->allocations_note);
        append_note(&notes, status->names_note);
        if (status->shedding != 0) {
                append_note(&notes, "to keep within MaxCPU,");
                for (Shedding what = 1; what <= SHED_ALL; what <<= 1)
                        if (status->shedding & what)
                                buffer_printf(&notes, " %s%c", shedding_describe(what),
                                              status->shedding >= what << 1 ? ';' : '.');
                buffer_append_text(&notes, " Raise MaxCPU, or record less.");
        }
        return buffer_text(&notes) && json_add_text(state, "allocationsNote", status->allocations_note) &&
               json_add_text(state, "note", notes.data[0] ? (const char *) notes.data : NULL);
}

static bool add_cost(cJSON *state, const RecorderStatus *status) {
        int64_t bpf_ns = status->capture.kernel_time_ns;
        RelayUse relay = relay_measure();

        return json_add_integer(state, "uptimeNs", status->uptime_ns) &&
               json_add_integer(state, "cpuNs",
                                clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) + MAX(bpf_ns, 0) + relay.cpu_ns +
                                        status->lines_cpu_ns) &&
               add_optional_integer(state, "bpfNs", bpf_ns >= 0, bpf_ns) &&
               json_add_integer(state, "memoryBytes",
                                (int64_t) (memory_resident_bytes(getpid()) +
                                           memory_resident_bytes(relay.pid) +
                                           status->lines_resident_bytes)) &&
               json_add_integer(state, "kernelBufferBytes", (int64_t) status->kernel_buffer_bytes) &&
               json_add_integer(state, "maxMemoryBytes", (int64_t) status->max_memory_bytes);
}

static bool add_settings(cJSON *state, const Settings *settings) {
        _cleanup_(buffer_deinit) Buffer value = { 0 };
        cJSON *list = cJSON_AddArrayToObject(state, "settings");
        bool built = true;

        for (SettingKey key = 0; key < SETTING_COUNT && built; key++) {
                cJSON *item = cJSON_CreateObject();
                buffer_clear(&value);
                settings_format(settings, key, &value);
                built = json_add(list, NULL, item) && buffer_text(&value) &&
                        json_add_text(item, "name", setting_name(key)) &&
                        json_add_text(item, "value", (const char *) value.data) &&
                        json_add_text(item, "source", setting_source_name(settings->sources[key]));
        }
        return built;
}

cJSON *state_to_json(const Recorder *recorder, const Followers *followers) {
        _cleanup_json_ cJSON *state = cJSON_CreateObject();
        const Settings *settings = recorder_settings(recorder);
        const RecorderStatus status = recorder_status(recorder);

        bool built = json_add_bool(state, "recording", status.recording) &&
                     json_add_text(state, "backend", status.capture.backend) &&
                     add_note(state, &status, recorder_store(recorder)) && add_rate(state, &status) &&
                     add_scope(state, &status.settings->scope) &&
                     add_extras(state, &status.settings->extras) && add_totals(state, &status.totals) &&
                     json_add_integer(state, "oomKills", (int64_t) status.oom_kills) &&
                     add_store(state, recorder_store(recorder), settings->retention.max_age_ns) &&
                     add_cost(state, &status) &&
                     json_add(state, "followers", followers_to_json(followers, recorder_store(recorder))) &&
                     add_settings(state, settings);
        return built ? TAKE_PTR(state) : NULL;
}
