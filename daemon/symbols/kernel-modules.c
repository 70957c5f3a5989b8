#include "daemon/symbols/kernel-modules.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/io.h"
#include "common/elf/kallsyms.h"

/* A distribution has some thousands of modules in all. */
#define MAX_LIST_BYTES MIB

static uint64_t name_key(const char *name) {
        return hash_bytes(name, strlen(name), hash_seed());
}

/* Another build may get the same address and size, but its folder in sysfs is a new inode. */
static uint64_t instance_key(const char *name, uint64_t address_key) {
        char path[sizeof "/sys/module/" + KERNEL_MODULE_NAME_BYTES];
        struct stat status;

        (void) snprintf(path, sizeof path, "/sys/module/%s", name);
        const uint64_t parts[] = { name_key(name), address_key,
                                   stat(path, &status) == 0 ? status.st_ino : 0 };
        return hash_bytes(parts, sizeof parts, hash_seed()) ?: 1;
}

/* NAME SIZE USES USERS STATE ADDRESS. One that is still loading has code that is about to be freed. */
static void read_list(KernelModules *modules) {
        _cleanup_(id_map_deinit) IdMap earlier = TAKE_STRUCT(modules->seen_ns_by_instance);
        _cleanup_free_ char *text = NULL;

        (void) read_text_file(AT_FDCWD, "/proc/modules", MAX_LIST_BYTES, &text);
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        id_map_clear(&modules->instance_by_name);

        for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
                const char *name = strsep(&line, " "), *state = line ? strstr(line, " Live ") : NULL;
                if (!state)
                        continue;

                uint64_t instance = instance_key(name, name_key(state));
                uint64_t seen_ns = id_map_get_number(&earlier, instance);
                if (seen_ns == 0)
                        seen_ns = (uint64_t) (modules->changed_ns = modules->grown_ns = now_ns);
                if (id_map_put_number(&modules->seen_ns_by_instance, instance, seen_ns) >= 0)
                        (void) id_map_put_number(&modules->instance_by_name, name_key(name), instance);
        }
        if (modules->seen_ns_by_instance.count != earlier.count)
                modules->changed_ns = now_ns;
}

void kernel_modules_init(KernelModules *modules) {
        *modules =
                (KernelModules){ .uevent_count_fd = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC),
                                 .uevent_count = UINT64_MAX };
        kernel_modules_refresh(modules);
}

void kernel_modules_deinit(KernelModules *modules) {
        closep(&modules->uevent_count_fd);
        id_map_deinit(&modules->seen_ns_by_instance);
        id_map_deinit(&modules->instance_by_name);
}

void kernel_modules_refresh(KernelModules *modules) {
        char text[32] = "";

        if (pread(modules->uevent_count_fd, text, sizeof text - 1, 0) > 0) {
                uint64_t count = strtoull(text, NULL, 10);
                if (count == modules->uevent_count)
                        return;
                modules->uevent_count = count;
        }
        read_list(modules);
}

int64_t kernel_modules_seen_ns(const KernelModules *modules, const char *name) {
        uint64_t instance = id_map_get_number(&modules->instance_by_name, name_key(name));
        return (int64_t) id_map_get_number(&modules->seen_ns_by_instance, instance) ?: INT64_MAX;
}
