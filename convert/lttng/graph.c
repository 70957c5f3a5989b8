#include "convert/lttng/graph.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/time.h>

#include "common/base/io.h"
#include "convert/lttng/protocol.h"
#include "convert/lttng/records.h"

#define FLUSH_BYTES (64 * KIB)
/* Of CPU time. Indexing the largest traces that are allowed takes less. */
#define MAX_SECONDS_WITHOUT_EVENTS 60

typedef struct Sink {
        Records records;
        bool only_checks;
        uint64_t discarded_events, discarded_packets;
        int status;
        Error *error;
} Sink;

static void expect_progress(void) {
        (void) setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_sec = MAX_SECONDS_WITHOUT_EVENTS },
                         NULL);
}

static int flush(Sink *sink) {
        Buffer *out = &sink->records.out;

        int r = buffer_status(out);
        if (r == 0 && !sink->only_checks)
                r = write_all(LTTNG_SOCKET_FD, out->data, out->size);
        buffer_clear(out);
        expect_progress();
        return r;
}

static int take_message(Sink *sink, const bt_message *message) {
        uint64_t count = 1; /* at least, where the trace does not tell */

        switch (bt_message_get_type(message)) {
        case BT_MESSAGE_TYPE_EVENT:
                return records_add(&sink->records, message, sink->error);
        case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
                (void) bt_message_discarded_events_get_count(message, &count);
                sink->discarded_events += MAX(count, 1);
                return 0;
        case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
                (void) bt_message_discarded_packets_get_count(message, &count);
                sink->discarded_packets += MAX(count, 1);
                return 0;
        default:
                return 0;
        }
}

static bt_graph_simple_sink_component_consume_func_status consume(bt_message_iterator *iterator,
                                                                  void *userdata) {
        Sink *sink = userdata;
        bt_message_array_const messages;
        uint64_t count;

        bt_message_iterator_next_status status = bt_message_iterator_next(iterator, &messages, &count);
        if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_END)
                return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_END;
        if (status != BT_MESSAGE_ITERATOR_NEXT_STATUS_OK)
                return BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR;

        for (uint64_t i = 0; i < count; i++) {
                if (sink->status == 0)
                        sink->status = take_message(sink, messages[i]);
                bt_message_put_ref(messages[i]);
        }
        if (sink->status == 0 && sink->records.out.size >= FLUSH_BYTES)
                sink->status = flush(sink);
        return sink->status == 0 ? BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_OK
                                 : BT_GRAPH_SIMPLE_SINK_COMPONENT_CONSUME_FUNC_STATUS_ERROR;
}

/* Only those that came with the library: none from the user's folders or the environment. */
static const bt_plugin *find_plugin(const char *name) {
        const bt_plugin *plugin = NULL;
        (void) bt_plugin_find(name, BT_FALSE, BT_FALSE, BT_TRUE, BT_TRUE, BT_FALSE, &plugin);
        return plugin;
}

static bool add_trace(bt_graph *graph, const bt_component_class_source *class, uint32_t trace,
                      const bt_component_filter *muxer) {
        bt_value *parameters = bt_value_map_create(), *inputs;
        const bt_component_source *source;
        char name[16];

        (void) snprintf(name, sizeof name, "%" PRIu32, trace);
        bool added = parameters &&
                     bt_value_map_insert_empty_array_entry(parameters, "inputs", &inputs) == 0 &&
                     bt_value_array_append_string_element(inputs, name) == 0 &&
                     bt_graph_add_source_component(graph, class, name, parameters, BT_LOGGING_LEVEL_NONE,
                                                   &source) == 0;
        bt_value_put_ref(parameters);

        for (uint64_t i = 0; added && i < bt_component_source_get_output_port_count(source); i++) {
                /* The muxer adds a port whenever its last one is connected. */
                uint64_t last = bt_component_filter_get_input_port_count(muxer) - 1;
                added = bt_graph_connect_ports(
                                graph, bt_component_source_borrow_output_port_by_index_const(source, i),
                                bt_component_filter_borrow_input_port_by_index_const(muxer, last), NULL) == 0;
        }
        return added;
}

static bool run_graph(const bt_plugin *ctf, const bt_plugin *utils, const uint32_t *traces, size_t count,
                      Sink *sink) {
        const bt_component_class_source *source_class =
                bt_plugin_borrow_source_component_class_by_name_const(ctf, "fs");
        const bt_component_class_filter *muxer_class =
                bt_plugin_borrow_filter_component_class_by_name_const(utils, "muxer");
        const bt_component_filter *muxer;
        const bt_component_sink *end;
        bt_graph *graph = bt_graph_create(0);

        if (!graph || !source_class || !muxer_class ||
            bt_graph_add_filter_component(graph, muxer_class, "muxer", NULL, BT_LOGGING_LEVEL_NONE, &muxer) !=
                    0)
                return false;
        FOREACH_ARRAY(trace, traces, count)
                if (!add_trace(graph, source_class, *trace, muxer))
                        return false;
        return bt_graph_add_simple_sink_component(graph, "sink", NULL, consume, NULL, sink, &end) == 0 &&
               bt_graph_connect_ports(graph, bt_component_filter_borrow_output_port_by_index_const(muxer, 0),
                                      bt_component_sink_borrow_input_port_by_index_const(end, 0),
                                      NULL) == 0 &&
               bt_graph_run(graph) == BT_GRAPH_RUN_STATUS_OK;
}

static int explain_failure(Error *error) {
        const bt_error *failure = bt_current_thread_take_error();
        const char *reason = failure && bt_error_get_cause_count(failure) > 0
                                     ? bt_error_cause_get_message(bt_error_borrow_cause_by_index(failure, 0))
                                     : "unknown error";

        /* After a colon come the addresses of its own objects, and in quotes our temporary paths. */
        const char *path = strstr(reason, " '/") ?: strstr(reason, " `/");
        size_t length = MIN(strcspn(reason, ":\n"), path ? (size_t) (path - reason) : SIZE_MAX);
        return error_set(error, -EBADMSG, "babeltrace2 says \"%.*s\"", (int) length, reason);
}

static int read_events(const Reading *reading, Sink *sink, Error *error) {
        expect_progress();
        (void) setenv("LIBBABELTRACE2_DISABLE_PYTHON_PLUGINS", "1", true);
        const bt_plugin *ctf = find_plugin("ctf"), *utils = find_plugin("utils");
        if (!ctf || !utils)
                return error_set(
                        error, -ENOPKG,
                        "holds LTTng events, which need babeltrace2's plugins ctf and utils. Install "
                        "libbabeltrace2-0");
        if (run_graph(ctf, utils, reading->traces, reading->count, sink))
                return 0;
        return sink->status ?: flush(sink) ?: explain_failure(error);
}

int graph_read(const Reading *reading, Error *error) {
        Sink sink = { .only_checks = reading->only_checks, .error = error };
        Buffer *out = &sink.records.out;

        int r = reading->count > 0 ? read_events(reading, &sink, error) : 0;
        if (r < 0)
                return r;

        size_t start = lttng_frame_begin(out, LTTNG_END);
        buffer_append_u64(out, sink.discarded_events);
        buffer_append_u64(out, sink.discarded_packets);
        buffer_append_u32(out, reading->traces_without_metadata);
        lttng_frame_end(out, start);
        return flush(&sink);
}
