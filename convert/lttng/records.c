#include "convert/lttng/records.h"

#include "common/base/text.h"
#include "convert/lttng/fields.h"
#include "convert/lttng/protocol.h"

#define RUNTIME_PREFIX "DotNETRuntime:"
#define RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define OTHER_PROVIDER "LTTng"
/* LTTng takes ten fields at most. For an event with more, the runtime puts its EventPipe payload in this. */
#define PACKED_FIELD "__data__"

/* A value of Records.types is the type's number, shifted, and these bits. */
enum {
        TYPE_KNOWN = 1,
        TYPE_OF_RUNTIME = 2,
        TYPE_SHIFT = 2
};

typedef struct RuntimeEvent {
        const char *name;
        uint32_t id;
} RuntimeEvent;

static const RuntimeEvent runtime_events[] = {
        { "GCStart", 1 },
        { "GCEnd", 2 },
        { "GCRestartEEEnd", 3 },
        { "GCHeapStats", 4 },
        { "GCRestartEEBegin", 7 },
        { "GCSuspendEEEnd", 8 },
        { "GCSuspendEEBegin", 9 },
        { "GCAllocationTick", 10 },
        { "GCTriggered", 35 },
        { "ExceptionThrown", 80 },
        { "ContentionStart", 81 },
        { "ContentionStop", 91 },
        { "MethodLoad", 141 },
        { "MethodUnload", 142 },
        { "MethodLoadVerbose", 143 },
        { "MethodUnloadVerbose", 144 },
        { "MethodJittingStarted", 145 },
        { "DomainModuleLoad", 151 },
        { "ModuleLoad", 152 },
        { "ModuleUnload", 153 },
        { "AssemblyLoad", 154 },
        { "AssemblyUnload", 155 },
        { "RuntimeInformationStart", 187 },
};

static const RuntimeEvent *find_runtime_event(const char *ctf_name, uint64_t *ret_version) {
        const char *name = startswith(ctf_name, RUNTIME_PREFIX);
        if (!name)
                return NULL;

        FOREACH_ARRAY(event, runtime_events, ELEMENTSOF(runtime_events)) {
                const char *rest = startswith(name, event->name);
                const char *version = rest ? startswith(rest, "_V") : NULL;
                if (rest &&
                    (!rest[0] || (version && parse_unsigned(version, 0, UINT16_MAX, ret_version) == 0)))
                        return event;
        }
        return NULL;
}

static uint8_t pointer_bytes(const bt_event *event) {
        const bt_trace *trace = bt_stream_borrow_trace_const(bt_event_borrow_stream_const(event));
        const bt_value *bits =
                bt_trace_borrow_environment_entry_value_by_name_const(trace, "architecture_bit_width");
        return bits && bt_value_is_signed_integer(bits) && bt_value_integer_signed_get(bits) == 32 ? 4 : 8;
}

/* Returns whether it is one of the runtime's. */
static bool add_type(Buffer *out, const bt_event *event) {
        const bt_event_class *class = bt_event_borrow_class_const(event);
        const bt_field_class *fields = bt_event_class_borrow_payload_field_class_const(class);
        const char *name = bt_event_class_get_name(class) ? bt_event_class_get_name(class) : "";
        uint64_t version = 0;
        const RuntimeEvent *known = find_runtime_event(name, &version);

        size_t start = lttng_frame_begin(out, LTTNG_TYPE);
        buffer_append_u32(out, known ? known->id : (uint32_t) bt_event_class_get_id(class));
        buffer_append_u16(out, (uint16_t) version);
        buffer_append_u8(out, pointer_bytes(event));
        lttng_frame_add_text(out, known ? RUNTIME_PROVIDER : OTHER_PROVIDER);
        lttng_frame_add_text(out, known ? "" : name);
        if (!known && fields)
                fields_describe(fields, out);
        lttng_frame_end(out, start);
        return known;
}

static const bt_field *find_member(const bt_field *structure, const char *name, bt_field_class_type type) {
        const bt_field *member =
                structure ? bt_field_structure_borrow_member_field_by_name_const(structure, name) : NULL;
        return member && bt_field_class_type_is(bt_field_get_class_type(member), type) ? member : NULL;
}

/* User-space traces have the id within the process's namespace, and kernel traces the host's. */
static uint32_t find_id(const bt_field *context, const char *inner_name, const char *host_name) {
        const bt_field *id = find_member(context, inner_name, BT_FIELD_CLASS_TYPE_INTEGER);
        id = id ? id : find_member(context, host_name, BT_FIELD_CLASS_TYPE_INTEGER);
        return id ? (uint32_t) field_integer(id) : 0;
}

static void add_payload(Buffer *out, const bt_field *payload, bool of_runtime) {
        const bt_field *packed =
                of_runtime ? find_member(payload, PACKED_FIELD, BT_FIELD_CLASS_TYPE_ARRAY) : NULL;

        if (packed)
                fields_append_elements(packed, bt_field_array_get_length(packed), out);
        else if (payload)
                fields_append(payload, out);
}

static bool find_time(const bt_message *message, int64_t *ret_ns) {
        return bt_message_event_borrow_stream_class_default_clock_class_const(message) &&
               bt_clock_snapshot_get_ns_from_origin(
                       bt_message_event_borrow_default_clock_snapshot_const(message), ret_ns) == 0 &&
               *ret_ns >= 0 && *ret_ns < INT64_MAX;
}

int records_add(Records *records, const bt_message *message, Error *error) {
        const bt_event *event = bt_message_event_borrow_event_const(message);
        const bt_field *context = bt_event_borrow_common_context_field_const(event);
        const bt_field *thread_name = find_member(context, "procname", BT_FIELD_CLASS_TYPE_STRING);
        Buffer *out = &records->out;
        int64_t time_ns;
        if (!find_time(message, &time_ns))
                return error_set(error, -EBADMSG, "an event has no valid time");

        uintptr_t key = (uintptr_t) bt_event_borrow_class_const(event);
        uint64_t type = id_map_get_number(&records->types, key);
        if (type == 0) {
                type = records->types.count << TYPE_SHIFT | TYPE_KNOWN |
                       (add_type(out, event) ? TYPE_OF_RUNTIME : 0);
                if (id_map_put_number(&records->types, key, type) < 0)
                        return -ENOMEM;
                /* So that no later class gets its address. */
                bt_event_class_get_ref(bt_event_borrow_class_const(event));
        }

        size_t start = lttng_frame_begin(out, LTTNG_EVENT);
        buffer_append_u64(out, (uint64_t) time_ns);
        buffer_append_u32(out, (uint32_t) (type >> TYPE_SHIFT));
        buffer_append_u32(out, find_id(context, "vpid", "pid"));
        buffer_append_u32(out, find_id(context, "vtid", "tid"));
        lttng_frame_add_text(out, thread_name ? bt_field_string_get_value(thread_name) : "");
        add_payload(out, bt_event_borrow_payload_field_const(event), type & TYPE_OF_RUNTIME);
        lttng_frame_end(out, start);
        if (out->size - start > LTTNG_MAX_FRAME_BYTES)
                return error_set(error, -EBADMSG, "an event is over %zu MiB", LTTNG_MAX_FRAME_BYTES / MIB);
        return buffer_status(out);
}
