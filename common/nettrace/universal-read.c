#include "common/nettrace/universal.h"

#include "common/nettrace/payload.h"

void universal_correct_fields(Bytes fields, Buffer *corrected) {
        Cursor list = cursor_make(fields.data, fields.size, 0);
        if (fields.size > 0)
                buffer_append_u16(corrected, cursor_u16(&list));

        while (cursor_remaining(&list) > 0) {
                Cursor field = cursor_split(&list, cursor_u16(&list)), ahead = field;
                cursor_skip(&ahead, cursor_uleb(&ahead));
                Bytes name = cursor_bytes(&field, ahead.position);
                Bytes type = cursor_bytes(&field, cursor_remaining(&field));
                bool is_bare = cursor_u8(&ahead) == NETTRACE_TYPE_UTF8_UNIT;

                buffer_append_u16(corrected, (uint16_t) (field.size + is_bare));
                buffer_append(corrected, name.data, name.size);
                if (is_bare)
                        buffer_append_u8(corrected, NETTRACE_TYPE_ARRAY);
                buffer_append(corrected, type.data, type.size);
        }
}

UniversalProcess universal_read_process(Cursor *payload, bool created) {
        UniversalProcess process = { .created = created };
        process.namespace_pid = (uint32_t) cursor_uleb(payload);
        process.name = payload_read_text(payload);
        return process;
}

UniversalMapping universal_read_mapping(Cursor *payload) {
        UniversalMapping mapping;
        mapping.id = cursor_uleb(payload);
        mapping.start = cursor_uleb(payload);
        mapping.end = cursor_uleb(payload);
        mapping.file_offset = cursor_uleb(payload);
        mapping.file_name = payload_read_text(payload);
        mapping.metadata_id = cursor_uleb(payload);
        return mapping;
}

UniversalMappingMetadata universal_read_mapping_metadata(Cursor *payload) {
        UniversalMappingMetadata metadata;
        metadata.id = cursor_uleb(payload);
        metadata.symbol_json = payload_read_text(payload);
        return metadata;
}

UniversalSymbol universal_read_symbol(Cursor *payload, Buffer *scratch) {
        UniversalSymbol symbol;
        symbol.id = cursor_uleb(payload);
        symbol.mapping_id = cursor_uleb(payload);
        symbol.start = cursor_uleb(payload);
        uint64_t last = cursor_uleb(payload);
        symbol.end = last == UINT64_MAX ? last : last + 1;

        Bytes text = payload_read_text(payload);
        buffer_clear(scratch);
        buffer_append(scratch, text.data, text.size);
        size_t size =
                buffer_text(scratch) ? method_name_drop_addresses((char *) scratch->data, scratch->size) : 0;
        symbol.name = symbol_name_parse((Bytes){ scratch->data, size });
        return symbol;
}

NettracedLoss nettraced_read_loss(Cursor *payload) {
        NettracedLoss loss;
        loss.reason = payload_read_text(payload);
        loss.samples = cursor_uleb(payload);
        loss.other_records = cursor_uleb(payload);
        loss.duration_ns = cursor_uleb(payload);
        return loss;
}

NettracedMark nettraced_read_mark(Cursor *payload) {
        NettracedMark mark;
        mark.kind = payload_read_text(payload);
        mark.count = cursor_uleb(payload);
        mark.value = cursor_uleb(payload);
        mark.start_age_ns = cursor_uleb(payload);
        mark.end_age_ns = cursor_uleb(payload);
        return mark;
}

NettracedProcessCgroup nettraced_read_process_cgroup(Cursor *payload) {
        NettracedProcessCgroup event;
        event.pid = (uint32_t) cursor_uleb(payload);
        event.cgroup = payload_read_text(payload);
        return event;
}

NettracedLocation nettraced_read_location(Cursor *payload) {
        NettracedLocation location;
        location.mapping_id = cursor_uleb(payload);
        location.address = cursor_uleb(payload);
        location.callers = cursor_uleb(payload);
        location.module = payload_read_text(payload);
        location.function = payload_read_text(payload);
        location.file = payload_read_text(payload);
        location.line = cursor_uleb(payload);
        return location;
}

NettracedValueType nettraced_read_value_type(Cursor *payload) {
        NettracedValueType type;
        type.id = cursor_uleb(payload);
        type.name = payload_read_text(payload);
        type.unit = payload_read_text(payload);
        return type;
}
