#include "common/nettrace/universal.h"

#include "common/base/cgroup-path.h"
#include "common/base/text.h"
#include "common/nettrace/mark-event.h"
#include "common/nettrace/payload.h"

// clang-format off
#define EVENT_TYPE(provider, id, name, fields) { provider, id, name, fields, ELEMENTSOF(fields) }
// clang-format on

/* It bears no process itself: TraceEvent would take it for the end of an earlier one with that pid. */
static int write_process_cgroup(NettraceWriter *writer, const NettraceOrigin *origin, const char *cgroup) {
        static const NettraceField fields[] = { NUMBER("ProcessId"), TEXT("Cgroup"), TEXT("Unit"),
                                                TEXT("ContainerId") };
        static const NettraceEventType type =
                EVENT_TYPE(NETTRACED_PROVIDER, NETTRACED_PROCESS_CGROUP, "ProcessCgroup", fields);

        Buffer *payload = nettrace_writer_payload(writer);
        buffer_append_uleb(payload, origin->pid);
        payload_append_text(payload, bytes_of_text(cgroup));
        payload_append_text(payload, cgroup_path_unit(cgroup));
        payload_append_text(payload, cgroup_path_container(cgroup));
        return payload_add_event(
                writer, &type, &(NettraceOrigin){ .timestamp_ns = origin->timestamp_ns, .cpu = origin->cpu },
                payload);
}

int universal_write_process(NettraceWriter *writer, const NettraceOrigin *origin,
                            const UniversalProcess *process) {
        static const NettraceField fields[] = { NUMBER("NamespaceId"), TEXT("Name"), TEXT("NamespaceName") };
        static const NettraceEventType existing =
                EVENT_TYPE(UNIVERSAL_SYSTEM_PROVIDER, UNIVERSAL_EXISTING_PROCESS, "ExistingProcess", fields);
        static const NettraceEventType created =
                EVENT_TYPE(UNIVERSAL_SYSTEM_PROVIDER, UNIVERSAL_PROCESS_CREATE, "ProcessCreate", fields);

        int r = process->cgroup && process->cgroup[0] ? write_process_cgroup(writer, origin, process->cgroup)
                                                      : 0;
        if (r < 0)
                return r;

        Buffer *payload = nettrace_writer_payload(writer);
        buffer_append_uleb(payload, process->namespace_pid);
        payload_append_text(payload, process->name);
        payload_append_text(payload, bytes_of_text(""));
        return payload_add_event(writer, process->created ? &created : &existing, origin, payload);
}

int universal_write_process_exit(NettraceWriter *writer, const NettraceOrigin *origin) {
        static const NettraceEventType type = { .provider = UNIVERSAL_SYSTEM_PROVIDER,
                                                .id = UNIVERSAL_PROCESS_EXIT,
                                                .name = "ProcessExit",
                                                .fields = NULL,
                                                .field_count = 0 };

        return payload_add_event(writer, &type, origin, nettrace_writer_payload(writer));
}

int universal_write_mapping(NettraceWriter *writer, const NettraceOrigin *origin,
                            const UniversalMapping *mapping) {
        static const NettraceField fields[] = { NUMBER("Id"),         NUMBER("StartAddress"),
                                                NUMBER("EndAddress"), NUMBER("FileOffset"),
                                                TEXT("FileName"),     NUMBER("MetadataId") };
        static const NettraceEventType type =
                EVENT_TYPE(UNIVERSAL_SYSTEM_PROVIDER, UNIVERSAL_PROCESS_MAPPING, "ProcessMapping", fields);

        Buffer *payload = nettrace_writer_payload(writer);
        buffer_append_uleb(payload, mapping->id);
        buffer_append_uleb(payload, mapping->start);
        buffer_append_uleb(payload, mapping->end);
        buffer_append_uleb(payload, mapping->file_offset);
        payload_append_text(payload, mapping->file_name);
        buffer_append_uleb(payload, mapping->metadata_id);
        return payload_add_event(writer, &type, origin, payload);
}

int universal_write_mapping_metadata(NettraceWriter *writer, const NettraceOrigin *origin,
                                     const UniversalMappingMetadata *metadata) {
        static const NettraceField fields[] = { NUMBER("Id"), TEXT("SymbolMetadata"),
                                                TEXT("VersionMetadata") };
        static const NettraceEventType type = EVENT_TYPE(
                UNIVERSAL_SYSTEM_PROVIDER, UNIVERSAL_MAPPING_METADATA, "ProcessMappingMetadata", fields);

        Buffer *payload = nettrace_writer_payload(writer);
        buffer_append_uleb(payload, metadata->id);
        payload_append_text(payload, metadata->symbol_json);
        payload_append_text(payload, bytes_of_text(""));
        return payload_add_event(writer, &type, origin, payload);
}

int universal_write_symbol(NettraceWriter *writer, const NettraceOrigin *origin,
                           const UniversalSymbol *symbol) {
        static const NettraceField fields[] = { NUMBER("Id"), NUMBER("MappingId"), NUMBER("StartAddress"),
                                                NUMBER("EndAddress"), TEXT("Name") };
        static const NettraceEventType type =
                EVENT_TYPE(UNIVERSAL_SYSTEM_PROVIDER, UNIVERSAL_PROCESS_SYMBOL, "ProcessSymbol", fields);

        Buffer *payload = nettrace_writer_payload(writer);
        buffer_append_uleb(payload, symbol->id);
        buffer_append_uleb(payload, symbol->mapping_id);
        buffer_append_uleb(payload, symbol->start);
        buffer_append_uleb(payload, symbol->end - 1);
        Bytes pieces[MAX_SYMBOL_NAME_PIECES];
        payload_append_pieces(payload, pieces, symbol_name_spell(&symbol->name, pieces));
        return payload_add_event(writer, &type, origin, payload);
}

int universal_write_cpu(NettraceWriter *writer, const NettraceOrigin *origin, uint64_t samples) {
        static const NettraceField fields[] = { NUMBER("Value") };
        static const NettraceEventType type =
                EVENT_TYPE(UNIVERSAL_EVENTS_PROVIDER, UNIVERSAL_CPU_EVENT_ID, UNIVERSAL_CPU_EVENT, fields);

        Buffer *payload = nettrace_writer_payload(writer);
        buffer_append_uleb(payload, samples);
        return payload_add_event(writer, &type, origin, payload);
}

int universal_write_cswitch(NettraceWriter *writer, const NettraceOrigin *origin, uint64_t blocked_ns) {
        static const NettraceField fields[] = { NUMBER("Value") };
        static const NettraceEventType type = EVENT_TYPE(
                UNIVERSAL_EVENTS_PROVIDER, UNIVERSAL_CSWITCH_EVENT_ID, UNIVERSAL_CSWITCH_EVENT, fields);

        Buffer *payload = nettrace_writer_payload(writer);
        buffer_append_uleb(payload, blocked_ns);
        return payload_add_event(writer, &type, origin, payload);
}

int nettraced_write_thread_time(NettraceWriter *writer, const NettraceOrigin *origin, bool is_thread_time) {
        static const NettraceField fields[] = { NUMBER("IsThreadTime") };
        static const NettraceEventType type =
                EVENT_TYPE(NETTRACED_PROVIDER, NETTRACED_THREAD_TIME, "ThreadTime", fields);

        Buffer *payload = nettrace_writer_payload(writer);
        buffer_append_uleb(payload, is_thread_time);
        return payload_add_event(writer, &type, origin, payload);
}

int nettraced_write_loss(NettraceWriter *writer, const NettraceOrigin *origin, const NettracedLoss *loss) {
        static const NettraceField fields[] = { TEXT("Reason"), NUMBER("Samples"), NUMBER("OtherRecords"),
                                                NUMBER("DurationNs") };
        static const NettraceEventType type = EVENT_TYPE(NETTRACED_PROVIDER, NETTRACED_LOSS, "Loss", fields);

        Buffer *payload = nettrace_writer_payload(writer);
        payload_append_text(payload, loss->reason);
        buffer_append_uleb(payload, loss->samples);
        buffer_append_uleb(payload, loss->other_records);
        buffer_append_uleb(payload, loss->duration_ns);
        return payload_add_event(writer, &type, origin, payload);
}

static const NettraceField mark_fields[] = { TEXT("Kind"), NUMBER("Count"), NUMBER("Value"),
                                             NUMBER("StartAgeNs"), NUMBER("EndAgeNs") };
const NettraceEventType mark_event_type = EVENT_TYPE(NETTRACED_PROVIDER, NETTRACED_MARK, "Mark", mark_fields);

void mark_append(Buffer *payload, const NettracedMark *mark) {
        payload_append_text(payload, mark->kind);
        buffer_append_uleb(payload, mark->count);
        buffer_append_uleb(payload, mark->value);
        buffer_append_uleb(payload, mark->start_age_ns);
        buffer_append_uleb(payload, mark->end_age_ns);
}

int nettraced_write_mark(NettraceWriter *writer, const NettraceOrigin *origin, const NettracedMark *mark) {
        Buffer *payload = nettrace_writer_payload(writer);

        mark_append(payload, mark);
        return payload_add_event(writer, &mark_event_type, origin, payload);
}

int nettraced_write_sampling_period(NettraceWriter *writer, const NettraceOrigin *origin,
                                    uint64_t period_ns) {
        static const NettraceField fields[] = { NUMBER("PeriodNs") };
        static const NettraceEventType type =
                EVENT_TYPE(NETTRACED_PROVIDER, NETTRACED_SAMPLING_PERIOD, "SamplingPeriod", fields);

        Buffer *payload = nettrace_writer_payload(writer);
        buffer_append_uleb(payload, period_ns);
        return payload_add_event(writer, &type, origin, payload);
}

int nettraced_write_location(NettraceWriter *writer, const NettraceOrigin *origin,
                             const NettracedLocation *location) {
        static const NettraceField fields[] = { NUMBER("MappingId"), NUMBER("Address"), NUMBER("Callers"),
                                                TEXT("Module"),      TEXT("Function"),  TEXT("File"),
                                                NUMBER("Line") };
        static const NettraceEventType type =
                EVENT_TYPE(NETTRACED_PROVIDER, NETTRACED_LOCATION, "Location", fields);

        Buffer *payload = nettrace_writer_payload(writer);
        buffer_append_uleb(payload, location->mapping_id);
        buffer_append_uleb(payload, location->address);
        buffer_append_uleb(payload, location->callers);
        payload_append_text(payload, location->module);
        payload_append_text(payload, location->function);
        payload_append_text(payload, location->file);
        buffer_append_uleb(payload, location->line);
        return payload_add_event(writer, &type, origin, payload);
}

int nettraced_write_value_type(NettraceWriter *writer, const NettraceOrigin *origin,
                               const NettracedValueType *value_type) {
        static const NettraceField fields[] = { NUMBER("Id"), TEXT("Name"), TEXT("Unit") };
        static const NettraceEventType type =
                EVENT_TYPE(NETTRACED_PROVIDER, NETTRACED_VALUE_TYPE, "ValueType", fields);

        Buffer *payload = nettrace_writer_payload(writer);
        buffer_append_uleb(payload, value_type->id);
        payload_append_text(payload, value_type->name);
        payload_append_text(payload, value_type->unit);
        return payload_add_event(writer, &type, origin, payload);
}

int nettraced_write_value(NettraceWriter *writer, const NettraceOrigin *origin, uint64_t type_id,
                          uint64_t value) {
        static const NettraceField fields[] = { NUMBER("TypeId"), NUMBER("Value") };
        static const NettraceEventType type =
                EVENT_TYPE(NETTRACED_PROVIDER, NETTRACED_VALUE, "Value", fields);

        Buffer *payload = nettrace_writer_payload(writer);
        buffer_append_uleb(payload, type_id);
        buffer_append_uleb(payload, value);
        return payload_add_event(writer, &type, origin, payload);
}
