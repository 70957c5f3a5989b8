#include "ctl/show/status.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"
#include "ctl/cli/hints.h"
#include "ctl/cli/print.h"
#include "ctl/cli/times.h"
#include "ctl/show/cells.h"
#include "ctl/show/quality.h"

/* Of a list, and of the changed settings, on one screen. */
#define BRIEF_ITEMS 4
#define BRIEF_SETTINGS_BYTES 100

static void append_items(Buffer *out, const cJSON *list, bool full) {
        int count = cJSON_GetArraySize(list), shown = 0;

        for (const cJSON *item = list->child; item && (full || shown < BRIEF_ITEMS); item = item->next) {
                buffer_append_text(out, shown++ > 0 ? ", " : " ");
                if (cJSON_IsString(item))
                        buffer_append_text(out, item->valuestring);
                else
                        buffer_printf(out, "%d", item->valueint);
        }
        if (shown < count)
                buffer_printf(out, " and %d more", count - shown);
}

static void append_extras(Buffer *out, const cJSON *state, bool full) {
        static const struct {
                const char *key, *noun;
        } lists[] = { { "userEvents", "user events" }, { "dotnet", ".NET events" } };

        if (cJSON_IsTrue(json_member(state, "offCpu")))
                buffer_append_text(out, "; waits");
        FOREACH_ARRAY(list, lists, ELEMENTSOF(lists))
                if (cJSON_GetArraySize(json_member(state, list->key)) > 0) {
                        buffer_printf(out, "; %s", list->noun);
                        append_items(out, json_member(state, list->key), full);
                }
}

static void append_scope(Buffer *out, const cJSON *state, bool full) {
        static const struct {
                const char *key, *noun, *after;
        } parts[] = {
                { "pids", "pid", " and descendants" },
                { "units", "unit", "" },
                { "cgroups", "cgroup", "" },
                { "containers", "container", "" },
        };
        bool whole_host = true;

        FOREACH_ARRAY(part, parts, ELEMENTSOF(parts)) {
                const cJSON *list = json_member(state, part->key);
                if (cJSON_GetArraySize(list) == 0)
                        continue;

                buffer_printf(out, "%s%s", whole_host ? "" : "; ",
                              cJSON_GetArraySize(list) > 1 ? part->key : part->noun);
                append_items(out, list, full);
                buffer_append_text(out, part->after);
                whole_host = false;
        }
        if (whole_host)
                buffer_append_text(out, "the whole host");
}

static void append_boost(Buffer *out, const cJSON *state, bool full) {
        const cJSON *boost = json_member(state, "boost");
        if (!boost)
                return;

        bool is_faster = json_member_integer(boost, "frequency") != json_member_integer(state, "frequency");
        bool has_allocations = cJSON_IsTrue(json_member(boost, "allocations"));
        if (is_faster || has_allocations) {
                buffer_append_text(out, is_faster ? "; " : "; allocations of ");
                append_scope(out, boost, full);
        }
        if (is_faster)
                buffer_printf(out, " at %" PRId64 " Hz%s", json_member_integer(boost, "frequency"),
                              has_allocations ? " and with allocations" : "");
        buffer_printf(out, ", as a boost until %s", member_local_time(boost, "until").text);
}

static void append_activity(Buffer *out, const cJSON *state, bool full) {
        if (!cJSON_IsTrue(json_member(state, "recording"))) {
                buffer_append_text(out, "stopped");
                return;
        }
        buffer_append_text(out, "recording ");
        append_scope(out, state, full);
        buffer_printf(out, " at %" PRId64 " Hz, with the %s back end",
                      json_member_integer(state, "frequency"), cell_word(state, "backend").text);
        append_extras(out, state, full);
        append_boost(out, state, full);
        if (json_member_integer(state, "slowdown") > 1)
                buffer_printf(out, "; slowed %" PRId64 " times to keep within MaxCPU",
                              json_member_integer(state, "slowdown"));
}

int status_print_activity(const cJSON *state) {
        _cleanup_(buffer_deinit) Buffer activity = { 0 };

        append_activity(&activity, state, true);
        if (!buffer_text(&activity))
                return -ENOMEM;
        print_text((const char *) activity.data);
        printf("\n");
        return 0;
}

static void add_state(Fields *fields, const cJSON *state, bool full) {
        _cleanup_(buffer_deinit) Buffer activity = { 0 }, note = { 0 };

        append_activity(&activity, state, full);
        fields_add(fields, "State", "%s", buffer_text(&activity) ?: "");
        if (!cJSON_IsTrue(json_member(state, "recording")))
                fields_add_command(fields, "", "To record from now on: sudo ", "start");
        else if (streq(json_member_text(state, "backend") ?: "", "perf"))
                fields_add(fields, "", "without the growth of memory by stack, which needs the bpf back end");
        hints_append_message(&note, json_member_text(state, "note") ?: "");
        if (note.size > 0)
                fields_add(fields, "Note", "%s", buffer_text(&note) ?: "");
        fields->text.failed |= activity.failed || note.failed;
}

static ShortText format_bound(const cJSON *state, const char *key, bool full) {
        int64_t time_ns = member_time_ns(state, key);
        return format_local_time(full ? time_ns : time_ns - time_ns % NS_PER_SEC);
}

static void add_store(Fields *fields, const cJSON *state, bool full) {
        const cJSON *followers = json_member(state, "followers"), *follower;
        int64_t chunks = json_member_integer(state, "chunks");

        fields_add(fields, "Store", "%s, %s of %s in %" PRId64 " chunk%s",
                   json_member_text(state, "store") ?: "?", cell_size(state, "storeBytes").text,
                   cell_size(state, "maxUseBytes").text, chunks, chunks == 1 ? "" : "s");
        if (json_member(state, "bytesPerDay"))
                fields_add(fields, "", "at %s a day, it keeps %s", cell_size(state, "bytesPerDay").text,
                           format_span(json_member_integer(state, "projectedNs")).text);
        if (json_member(state, "oldest"))
                fields_add(fields, "Holds", "%s, from %s to %s",
                           format_span(json_member_integer(state, "heldNs")).text,
                           format_bound(state, "oldest", full).text,
                           format_bound(state, "newest", full).text);
        else
                fields_add(fields, "Holds", "nothing yet");
        if (!full)
                return;

        if (json_member_integer(state, "pinnedBytes") > 0)
                fields_add(fields, "Pinned", "%s", cell_size(state, "pinnedBytes").text);
        cJSON_ArrayForEach(follower, followers)
                if (json_member_integer(follower, "chunks") > 0)
                        fields_add(fields, "Follower", "%s is %s behind; chunks to take: %" PRId64,
                                   json_member_text(follower, "name") ?: "?",
                                   format_span(json_member_integer(follower, "lagNs")).text,
                                   json_member_integer(follower, "chunks"));
                else
                        fields_add(fields, "Follower", "%s has all closed chunks",
                                   json_member_text(follower, "name") ?: "?");
}

static void add_samples(Fields *fields, const cJSON *state) {
        const cJSON *losses = json_member(state, "losses"), *loss;

        fields_add(fields, "Samples", "%" PRId64 " taken, %" PRId64 " lost",
                   json_member_integer(state, "samples"), json_member_integer(state, "lost"));
        cJSON_ArrayForEach(loss, losses) {
                int64_t samples = json_member_integer(loss, "samples"),
                        others = json_member_integer(loss, "otherRecords");
                if (samples > 0 || others > 0)
                        fields_add(fields, "Lost", "%" PRId64 " samples and %" PRId64 " other records: %s",
                                   samples, others, json_member_text(loss, "reason") ?: "?");
        }
}

static void add_cost(Fields *fields, const cJSON *state) {
        int64_t cpu_ns = json_member_integer(state, "cpuNs"),
                uptime_ns = json_member_integer(state, "uptimeNs");
        int64_t used_bytes =
                json_member_integer(state, "memoryBytes") + json_member_integer(state, "kernelBufferBytes");

        fields_add(fields, "Own cost", "%s of CPU in %s (%.2f%% of one CPU)", format_span(cpu_ns).text,
                   format_span(uptime_ns).text, 100.0 * (double) cpu_ns / (double) MAX(uptime_ns, 1));
        fields_add(fields, "Memory", "%s of %s, with %s of kernel buffers",
                   format_size((uint64_t) used_bytes).text, cell_size(state, "maxMemoryBytes").text,
                   cell_size(state, "kernelBufferBytes").text);
}

/* As the config takes it. A 0 that turns something off is no amount, so it gets its meaning and no unit. */
static void append_setting(Buffer *out, const cJSON *setting) {
        static const struct {
                const char *name, *zero, *meaning;
        } zeros[] = { { "MaxRetentionSec", "0ms", "no limit" }, { "TriggerFrequency", "0", "no boost" } };
        const char *name = json_member_text(setting, "name") ?: "?",
                   *value = json_member_text(setting, "value") ?: "";

        FOREACH_ARRAY(row, zeros, ELEMENTSOF(zeros))
                if (streq(name, row->name) && streq(value, row->zero)) {
                        buffer_printf(out, "%s=0 (%s; %s)", name, row->meaning,
                                      cell_word(setting, "source").text);
                        return;
                }
        buffer_printf(out, "%s=%s (%s)", name, value, cell_word(setting, "source").text);
}

static void add_all_settings(Fields *fields, const cJSON *settings) {
        const cJSON *setting;

        cJSON_ArrayForEach(setting, settings) {
                _cleanup_(buffer_deinit) Buffer line = { 0 };
                append_setting(&line, setting);
                fields_add(fields, setting == settings->child ? "Settings" : "", "%s",
                           buffer_text(&line) ?: "");
                fields->text.failed |= line.failed;
        }
}

static void add_changed_settings(Fields *fields, const cJSON *settings) {
        _cleanup_(buffer_deinit) Buffer line = { 0 };
        const cJSON *setting;
        size_t left_out = 0;

        cJSON_ArrayForEach(setting, settings) {
                size_t before = line.size;
                /* Every list is empty by default. */
                if (streq(cell_word(setting, "source").text, "default") || !*cell_word(setting, "value").text)
                        continue;
                buffer_append_text(&line, before > 0 ? ", " : "");
                append_setting(&line, setting);
                if (line.size > BRIEF_SETTINGS_BYTES) {
                        line.size = before;
                        left_out++;
                }
        }
        if (left_out > 0)
                buffer_printf(&line, "%s%zu%s not the default", line.size > 0 ? ", and " : "", left_out,
                              line.size > 0 ? " more" : "");
        fields_add(fields, "Settings", "%s",
                   line.size > 0 ? buffer_text(&line) ?: "" : "all are the default");
        fields->text.failed |= line.failed;
}

static void add_all(Fields *fields, const cJSON *state, bool full, size_t with_advice) {
        char window[128];

        (void) snprintf(window, sizeof window, " --last " QUALITY_SPAN " --until %s",
                        format_moment(member_time_ns(state, "newest")).text);
        add_state(fields, state, full);
        add_store(fields, state, full);
        add_samples(fields, state);
        if (json_member(state, "quality"))
                quality_add(fields, json_member(state, "quality"),
                            (QualityDetail){ .hints = full ? SIZE_MAX : USUAL_HINTS,
                                             .with_advice = with_advice,
                                             .window = window });
        add_cost(fields, state);
        (full ? add_all_settings : add_changed_settings)(fields, json_member(state, "settings"));
        if (!full)
                fields_add_command(fields, "More", "", "status --full");
}

int status_print(const cJSON *state, bool full) {
        for (size_t with_advice = full ? SIZE_MAX : USUAL_HINTS;; with_advice--) {
                _cleanup_(fields_deinit) Fields fields = { 0 };

                add_all(&fields, state, full, with_advice);
                /* The prompt takes a row. */
                if (full || fields.rows < SCREEN_ROWS || with_advice == 0)
                        return fields_print(&fields);
        }
}
