#include <inttypes.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "convert/write/formats/formats.h"
#include "ctl/cli/output-file.h"
#include "ctl/cli/times.h"
#include "ctl/jobs/call.h"

typedef enum MetricKind {
        AS_IT_IS,
        FROM_NANOSECONDS,
        FROM_TIME,
} MetricKind;

typedef struct Metric {
        const char *name; /* a counter's ends in _total */
        const char *key;
        MetricKind kind;
        const char *help;
        const char *list, *label, *label_key; /* for one with a line for each item of that list */
} Metric;

// clang-format off
static const Metric metrics[] = {
        { "recording", "recording", AS_IT_IS, "Whether it is recording." },
        { "frequency_hertz", "frequency", AS_IT_IS, "The sampling rate in force." },
        { "samples_total", "samples", AS_IT_IS, "CPU samples stored." },
        { "lost_samples_total", "samples", AS_IT_IS, "CPU samples lost.", "losses", "reason", "reason" },
        { "lost_records_total", "otherRecords", AS_IT_IS, "Events and other records lost.", "losses", "reason", "reason" },
        { "oom_kills_total", "oomKills", AS_IT_IS, "Processes in scope that the kernel killed for lack of memory." },
        { "store_bytes", "storeBytes", AS_IT_IS, "The size of the store, with what is pinned." },
        { "store_limit_bytes", "maxUseBytes", AS_IT_IS, "MaxUse." },
        { "store_pinned_bytes", "pinnedBytes", AS_IT_IS, "What pins keep." },
        { "store_chunks", "chunks", AS_IT_IS, "Chunks in the store." },
        { "store_held_seconds", "heldNs", FROM_NANOSECONDS, "The time that the store covers." },
        { "store_oldest_timestamp_seconds", "oldest", FROM_TIME, "Where the history begins." },
        { "store_newest_timestamp_seconds", "newest", FROM_TIME, "Where the history ends." },
        { "cpu_seconds_total", "cpuNs", FROM_NANOSECONDS, "The daemon's CPU time, with its BPF programs'." },
        { "memory_bytes", "memoryBytes", AS_IT_IS, "The daemon's own memory." },
        { "kernel_buffer_bytes", "kernelBufferBytes", AS_IT_IS, "Its rings and maps in the kernel." },
        { "push_lag_seconds", "lagNs", FROM_NANOSECONDS, "How long the oldest closed chunk has waited to be taken.",
          "followers", "follower", "name" },
        { "push_pending_chunks", "chunks", AS_IT_IS, "Closed chunks that wait to be taken.", "followers", "follower", "name" },
};
// clang-format on

static void append_label(Buffer *out, const char *name, const char *value) {
        _cleanup_(buffer_deinit) Buffer printable = { 0 };

        text_append_printable(&printable, bytes_of_text(value));
        buffer_printf(out, "{%s=\"", name);
        FOREACH_ARRAY(letter, printable.data, printable.size)
                buffer_printf(out, "%s%c", *letter == '\\' || *letter == '"' ? "\\" : "", *letter);
        buffer_append_text(out, "\"}");
        out->failed |= printable.failed;
}

static void append_line(Buffer *out, const Metric *metric, const cJSON *object) {
        const cJSON *item = json_member(object, metric->key);
        size_t start = out->size;
        if (!item)
                return;

        buffer_printf(out, "nettraced_%s", metric->name);
        if (metric->label) {
                append_label(out, metric->label, json_member_text(object, metric->label_key) ?: "");
                /* Two names may read alike once they are escaped, and collectors refuse a repeated series. */
                if (!out->failed && memmem(out->data, start, out->data + start, out->size - start)) {
                        out->size = start;
                        return;
                }
        }

        int64_t value = metric->kind == FROM_TIME ? member_time_ns(object, metric->key)
                                                  : json_member_integer(object, metric->key);
        if (metric->kind == AS_IT_IS)
                buffer_printf(out, " %" PRId64 "\n", value + cJSON_IsTrue(item));
        else
                buffer_printf(out, " %" PRId64 ".%03d\n", value / NS_PER_SEC,
                              (int) (value % NS_PER_SEC / NS_PER_MS));
}

static void append_metric(Buffer *out, const Metric *metric, const cJSON *state) {
        const cJSON *list = metric->list ? json_member(state, metric->list) : NULL, *item;

        buffer_printf(out, "# HELP nettraced_%s %s\n# TYPE nettraced_%s %s\n", metric->name, metric->help,
                      metric->name, endswith(metric->name, "_total") ? "counter" : "gauge");
        if (!metric->list)
                append_line(out, metric, state);
        cJSON_ArrayForEach(item, list)
                append_line(out, metric, item);
}

static int run(Invocation *invocation, Error *error) {
        _cleanup_(output_file_deinit) OutputFile file = OUTPUT_FILE_NONE;
        _cleanup_(buffer_deinit) Buffer text = { 0 };
        _cleanup_json_ cJSON *state = NULL;
        const char *path = invocation->output_path ?: "-";

        if (invocation->json)
                return error_set(error, ERROR_USAGE,
                                 "metrics are text. `tracectl status --json` has the same figures.");
        if (output_format_by_path(path) || !output_path_suits(path, "text") || endswith(path, ".json"))
                return error_set(error, ERROR_USAGE,
                                 "metrics are Prometheus text, which is not what the name %s promises. "
                                 "Choose one that ends in .prom.",
                                 path);
        int r = output_file_open(path, error, &file);
        if (r < 0)
                return r;
        r = call_daemon(invocation->socket_path, "Status", NULL, -1, error, &state);
        if (r < 0)
                return r;

        FOREACH_ARRAY(metric, metrics, ELEMENTSOF(metrics))
                append_metric(&text, metric, state);
        r = buffer_status(&text) ?: write_all(file.fd, text.data, text.size);
        if (r < 0)
                return error_set(
                        error, r,
                        "cannot write the metrics: %m. Free some space, or name another file with -o.");
        return output_file_commit(&file, path, error);
}

const Verb metrics_verb = {
        .name = "metrics",
        .synopsis = "[-o FILE]",
        .summary = "Print the daemon's figures as Prometheus text",
        .details = "Samples, losses, the store, its own cost and the lag of `push`. FILE is replaced in one "
                   "step.",
        .examples = "  tracectl metrics -o /var/lib/prometheus/node-exporter/nettraced.prom\n",
        .flags = FLAGS_FILE,
        .run = run,
};
