#include "convert/write/base/grouping.h"

#include <stdio.h>

#include "common/base/text.h"

#define NAMELESS "(none)"
#define REPLACEMENT_CHARACTER 0xfffd

const char *const grouping_names[GROUPING_COUNT] = {
        [BY_PROCESS] = "process", [BY_THREAD] = "thread",       [BY_ALL] = "all",   [BY_PROGRAM] = "program",
        [BY_UNIT] = "unit",       [BY_CONTAINER] = "container", [BY_HOST] = "host",
};

Bytes group_name(const Catalog *catalog, const Process *process, Grouping by, ContainerName *room) {
        switch (by) {
        case BY_UNIT:
                return cgroup_path_unit(catalog_text(catalog, process->cgroup));
        case BY_CONTAINER:
                return cgroup_path_container_in(catalog_text(catalog, process->cgroup), room);
        case BY_HOST:
                return catalog_bytes(catalog, process->host);
        default:
                return bytes_of_text(process_is_none(process) ? "" : catalog_process_name(catalog, process));
        }
}

bool group_has_name(const Catalog *catalog, const Process *process, Grouping by, const char *name) {
        ContainerName room;
        Bytes bytes = group_name(catalog, process, by, &room);
        Cursor own = cursor_make(bytes.data, bytes.size, 0), wanted = cursor_make(name, strlen(name), 0);

        while (cursor_remaining(&own) > 0)
                if ((text_read_character(&own) ?: REPLACEMENT_CHARACTER) != text_read_character(&wanted))
                        return false;
        return cursor_remaining(&wanted) == 0;
}

int group_put_name(const Catalog *catalog, const Process *process, Grouping by, Interner *names,
                   uint32_t *ret_id) {
        _cleanup_(buffer_deinit) Buffer name = { 0 };
        ContainerName room;

        text_append_utf8(&name, group_name(catalog, process, by, &room));
        const char *text = buffer_text(&name);
        return text ? interner_put(names, text, name.size, ret_id) : -ENOMEM;
}

bool group_to_json(cJSON *object, Grouping by, const char *name) {
        _cleanup_(buffer_deinit) Buffer value = { 0 };

        buffer_printf(&value, "%s=%s", grouping_names[grouping_is_by_name(by) ? by : BY_PROGRAM], name);
        return json_add_text(object, "name", *name ? name : NAMELESS) && buffer_text(&value) &&
               select_to_json(object, "only", (const char *) value.data);
}

bool select_to_json(cJSON *object, const char *flag, const char *value) {
        if (!flag)
                return json_add_text(object, "select", NULL);

        cJSON *select = cJSON_AddObjectToObject(object, "select");
        return json_add_text(select, "flag", flag) && json_add_text(select, "value", value);
}

Bytes group_label(const Catalog *catalog, const Process *process, Grouping by, ContainerName *room) {
        Bytes name = group_name(catalog, process, by, room);
        if (name.size > 0)
                return name;

        (void) snprintf(room->text, sizeof room->text, "[no %s]", grouping_names[by]);
        return bytes_of_text(room->text);
}
