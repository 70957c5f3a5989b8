#include "daemon/capture/sampler/cpu-watch.h"

#include <stdio.h>
#include <sys/stat.h>

#define CPUS_IN_TURN 16
#define OFFLINE 1

/* Never 0. The kernel makes this folder anew, with another inode, each time that the CPU comes online. Its
 * own notices are no use: they do not reach a service that has no network. */
static uint64_t life_of(unsigned cpu) {
        char path[64];
        struct stat status = { 0 };

        (void) snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%u/topology", cpu);
        (void) stat(path, &status);
        return status.st_ino + OFFLINE;
}

void cpu_watch_deinit(CpuWatch *watch) {
        id_map_deinit(&watch->life_by_cpu);
        ARRAY_DEINIT(&watch->known);
}

CpuWatch cpu_watch_make(void) {
        CpuWatch watch = { 0 };
        unsigned possible_count;

        (void) cpus_list_online(&watch.known);
        ARRAY_FOREACH(cpu, &watch.known)
                (void) id_map_put_number(&watch.life_by_cpu, *cpu, life_of(*cpu));
        watch.knows_all = cpus_count_possible(&possible_count) >= 0 && possible_count == watch.known.count;
        return watch;
}

static bool unknown_cpu_is_online(const CpuWatch *watch) {
        CpuList cpus = { 0 };
        bool is_online = false;

        (void) cpus_list_online(&cpus);
        ARRAY_FOREACH(cpu, &cpus)
                is_online |= !id_map_get_number(&watch->life_by_cpu, *cpu);
        ARRAY_DEINIT(&cpus);
        return is_online;
}

bool cpu_watch_has_news(CpuWatch *watch) {
        for (size_t i = 0; i < MIN(watch->known.count, CPUS_IN_TURN); i++) {
                unsigned cpu = watch->known.items[watch->turn++ % watch->known.count];
                uint64_t life = life_of(cpu);
                if (life != OFFLINE && life != id_map_get_number(&watch->life_by_cpu, cpu))
                        return true;
        }
        return !watch->knows_all && unknown_cpu_is_online(watch);
}
