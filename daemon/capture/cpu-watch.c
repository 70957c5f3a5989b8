#include "daemon/capture/cpu-watch.h"

#include <stdio.h>
#include <sys/stat.h>

#include "daemon/capture/cpus.h"

#define CPUS_IN_TURN 16

/* Never 0. The kernel makes this folder anew, with another inode, each time that the CPU comes online. Its
 * own notices are no use: they do not reach a service that has no network. */
static uint64_t life_of(unsigned cpu) {
        char path[64];
        struct stat status = { 0 };

        (void) snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u/topology", cpu);
        (void) stat(path, &status);
        return status.st_ino + 1;
}

void cpu_watch_deinit(CpuWatch *watch) {
        id_map_deinit(&watch->life_by_cpu);
}

CpuWatch cpu_watch_make(void) {
        CpuWatch watch = { 0 };
        CpuList cpus = { 0 };

        (void) cpus_list_online(&cpus);
        ARRAY_FOREACH(cpu, &cpus)
                (void) id_map_put_number(&watch.life_by_cpu, *cpu, life_of(*cpu));
        ARRAY_DEINIT(&cpus);
        return watch;
}

bool cpu_watch_has_news(CpuWatch *watch) {
        CpuList cpus = { 0 };
        bool has_news = false;

        (void) cpus_list_online(&cpus);
        ARRAY_FOREACH(cpu, &cpus)
                has_news |= !id_map_get_number(&watch->life_by_cpu, *cpu);
        for (size_t i = 0; i < MIN(cpus.count, CPUS_IN_TURN) && !has_news; i++) {
                unsigned cpu = cpus.items[watch->turn++ % cpus.count];
                has_news = id_map_get_number(&watch->life_by_cpu, cpu) != life_of(cpu);
        }
        ARRAY_DEINIT(&cpus);
        return has_news;
}
