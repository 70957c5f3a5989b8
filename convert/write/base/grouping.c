#include "convert/write/base/grouping.h"

#include <stdio.h>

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

Bytes group_label(const Catalog *catalog, const Process *process, Grouping by, ContainerName *room) {
        Bytes name = group_name(catalog, process, by, room);
        if (name.size > 0)
                return name;

        (void) snprintf(room->text, sizeof room->text, "[no %s]", grouping_names[by]);
        return bytes_of_text(room->text);
}
