#include "convert/write/formats/read-back.h"

#include "common/base/text.h"

static void append_member(Buffer *out, const char *key, Bytes text) {
        if (text.size == 0)
                return;
        buffer_printf(out, ",\"%s\":", key);
        text_append_json(out, text);
}

void read_back_append_value_type(Writer *writer) {
        Buffer *out = &writer->output.pending;
        ValueType type = writer_value_type(writer);

        buffer_append_text(out, "\"valueType\":{\"name\":");
        text_append_json(out, bytes_of_text(type.name));
        append_member(out, "unit", bytes_of_text(type.unit));
        buffer_append_u8(out, '}');
}

void read_back_append_owner(FlameWriter *owner, const Lane *lane) {
        const Catalog *catalog = owner->writer.catalog;
        const Thread *thread = lane->thread != NO_THREAD ? catalog_thread(catalog, lane->thread) : NULL;
        const Process *process = thread ? catalog_process(catalog, thread->process) : NULL;
        Buffer *out = &owner->writer.output.pending;
        Grouping by = owner->writer.options.by;
        bool is_one = process &&
                      (by == BY_PROCESS || by == BY_THREAD || (by == BY_PROGRAM && lane->process_count <= 1));
        ContainerName room;

        buffer_printf(out, ",\"owner\":{\"pid\":%" PRIu32, is_one ? process->pid : 0);
        if (is_one) {
                append_member(out, "process", catalog_bytes(catalog, process->name));
                append_member(out, "cgroup", catalog_bytes(catalog, process->cgroup));
                append_member(out, "host", catalog_bytes(catalog, process->host));
        } else if (by != BY_ALL)
                append_member(out, "process",
                              process ? group_label(catalog, process, by, &room)
                                      : flame_lane_name(&owner->flame, lane));
        if (is_one && by == BY_THREAD) {
                buffer_printf(out, ",\"tid\":%" PRIu32, thread->tid);
                append_member(out, "thread", catalog_bytes(catalog, thread->name));
        }
        buffer_append_u8(out, '}');
}
