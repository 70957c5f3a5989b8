#include "ctl/jobs/state.h"

#include <inttypes.h>
#include <stdio.h>

#include "ctl/cli/print.h"
#include "ctl/cli/times.h"
#include "ctl/jobs/call.h"
#include "ctl/show/quality.h"

static ShortText member_size(const cJSON *state, const char *key) {
        return format_size((uint64_t) json_member_integer(state, key));
}

static void print_items(const cJSON *list) {
        const cJSON *item;

        cJSON_ArrayForEach(item, list) {
                printf("%s ", item == list->child ? "" : ",");
                if (cJSON_IsString(item))
                        print_text(item->valuestring);
                else
                        printf("%d", item->valueint);
        }
}

static void print_extras(const cJSON *state) {
        static const struct {
                const char *key, *noun;
        } lists[] = { { "userEvents", "user events" }, { "dotnet", ".NET events" } };

        if (cJSON_IsTrue(json_member(state, "offCpu")))
                printf("; waits");
        FOREACH_ARRAY(list, lists, ELEMENTSOF(lists))
                if (cJSON_GetArraySize(json_member(state, list->key)) > 0) {
                        printf("; %s", list->noun);
                        print_items(json_member(state, list->key));
                }
}

static void print_scope(const cJSON *state) {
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

                printf("%s%s", whole_host ? "" : "; ", cJSON_GetArraySize(list) > 1 ? part->key : part->noun);
                print_items(list);
                printf("%s", part->after);
                whole_host = false;
        }
        if (whole_host)
                printf("the whole host");
}

static void print_boost(const cJSON *state) {
        const cJSON *boost = json_member(state, "boost");
        if (!boost)
                return;

        if (json_member_integer(boost, "frequency") != json_member_integer(state, "frequency")) {
                printf("; ");
                print_scope(boost);
                printf(" at %" PRId64 " Hz", json_member_integer(boost, "frequency"));
        }
        printf(", as a boost until %s", member_local_time(boost, "until").text);
}

static void print_activity(const cJSON *state) {
        if (!cJSON_IsTrue(json_member(state, "recording"))) {
                printf("stopped\n");
                return;
        }
        printf("recording ");
        print_scope(state);
        printf(" at %" PRId64 " Hz, with the ", json_member_integer(state, "frequency"));
        print_text(json_member_text(state, "backend"));
        printf(" back end");
        print_extras(state);
        print_boost(state);
        if (json_member_integer(state, "slowdown") > 1)
                printf("; slowed %" PRId64 " times to keep within MaxCPU",
                       json_member_integer(state, "slowdown"));
        printf("\n");
}

static void print_store(const cJSON *state) {
        print_label("Store");
        print_text(json_member_text(state, "store"));
        printf(", %s of %s in %" PRId64 " chunks", member_size(state, "storeBytes").text,
               member_size(state, "maxUseBytes").text, json_member_integer(state, "chunks"));
        if (json_member(state, "bytesPerDay"))
                printf("; at %s a day, it keeps %s", member_size(state, "bytesPerDay").text,
                       format_span(json_member_integer(state, "projectedNs")).text);
        printf("\n");

        print_label("Holds");
        if (json_member(state, "oldest"))
                printf("%s to %s (%s recorded)\n", member_local_time(state, "oldest").text,
                       member_local_time(state, "newest").text,
                       format_span(json_member_integer(state, "heldNs")).text);
        else
                printf("nothing yet\n");
}

static void print_samples(const cJSON *state) {
        const cJSON *losses = json_member(state, "losses"), *loss;

        print_label("Samples");
        printf("%" PRId64 " taken, %" PRId64 " lost\n", json_member_integer(state, "samples"),
               json_member_integer(state, "lost"));
        cJSON_ArrayForEach(loss, losses) {
                int64_t samples = json_member_integer(loss, "samples"),
                        others = json_member_integer(loss, "otherRecords");
                if (samples == 0 && others == 0)
                        continue;
                print_label("Lost");
                printf("%" PRId64 " samples and %" PRId64 " other records: ", samples, others);
                print_text(json_member_text(loss, "reason"));
                printf("\n");
        }
}

static void print_cost(const cJSON *state) {
        int64_t cpu_ns = json_member_integer(state, "cpuNs"),
                uptime_ns = json_member_integer(state, "uptimeNs");

        print_label("Own cost");
        printf("%s of CPU in %s (%.2f%% of one CPU)\n", format_span(cpu_ns).text, format_span(uptime_ns).text,
               100.0 * (double) cpu_ns / (double) MAX(uptime_ns, 1));

        int64_t used_bytes =
                json_member_integer(state, "memoryBytes") + json_member_integer(state, "kernelBufferBytes");
        print_label("Memory");
        printf("%s of %s, with %s of kernel buffers\n", format_size((uint64_t) used_bytes).text,
               member_size(state, "maxMemoryBytes").text, member_size(state, "kernelBufferBytes").text);
}

static void print_settings(const cJSON *state) {
        const cJSON *settings = json_member(state, "settings"), *setting;

        cJSON_ArrayForEach(setting, settings) {
                printf("%10s%s", setting == settings->child ? "Settings" : "",
                       setting == settings->child ? ": " : "  ");
                print_text(json_member_text(setting, "name"));
                printf("=");
                print_text(json_member_text(setting, "value"));
                printf(" (");
                print_text(json_member_text(setting, "source"));
                printf(")\n");
        }
}

void state_print(const cJSON *state) {
        print_label("State");
        print_activity(state);
        if (json_member_text(state, "note")) {
                print_label("Note");
                print_text(json_member_text(state, "note"));
                printf("\n");
        }
        print_store(state);
        print_samples(state);
        if (json_member(state, "quality"))
                quality_print(json_member(state, "quality"));
        print_cost(state);
        print_settings(state);
}

void state_warn_of_note(const cJSON *state) {
        const char *note = json_member_text(state, "note");
        if (note)
                print_message(LOG_WARNING, note);
}

int state_change(const Invocation *invocation, const char *method, const cJSON *parameters, Error *error) {
        _cleanup_json_ cJSON *result = NULL;
        int r = call_daemon(invocation->socket_path, method, parameters, -1, error, &result);
        if (r < 0)
                return r;

        const cJSON *state = json_member(result, "state");
        if (invocation->json)
                return print_json(state);
        state_warn_of_note(state);
        print_activity(state);
        return 0;
}
