#include "daemon/base/cpus.h"

#include <fcntl.h>

#include "common/base/io.h"

#define MAX_CPUS 8192

/* 0-3,8,10-11 */
static int read_list(const char *path, CpuList *cpus) {
        _cleanup_free_ char *text = NULL;
        int r = read_text_file(AT_FDCWD, path, 64 * KIB, &text);
        if (r < 0)
                return r;

        for (char *rest = text; *rest >= '0' && *rest <= '9'; rest += *rest == ',') {
                unsigned long first = strtoul(rest, &rest, 10);
                unsigned long last = *rest == '-' ? strtoul(rest + 1, &rest, 10) : first;
                for (unsigned long cpu = first; cpu <= last && cpu < MAX_CPUS; cpu++)
                        if (ARRAY_APPEND(cpus, (unsigned) cpu) < 0)
                                return -ENOMEM;
        }
        return cpus->count > 0 ? 0 : -EBADMSG;
}

int cpus_list_online(CpuList *cpus) {
        return read_list("/sys/devices/system/cpu/online", cpus);
}

int cpus_count_possible(unsigned *ret) {
        CpuList cpus = { 0 };
        int r = read_list("/sys/devices/system/cpu/possible", &cpus);
        if (r >= 0)
                *ret = cpus.items[cpus.count - 1] + 1;
        free(cpus.items);
        return r;
}
