#include "convert/select/process-totals.h"

#include "common/base/cgroup-path.h"
#include "convert/write/base/value-json.h"

/* The biggest; a busy host would otherwise outgrow a reply. */
#define MAX_LISTED_PROCESSES 1000
#define MAX_LISTED_PROGRAMS 100

void process_totals_deinit(ProcessTotals *totals) {
        ARRAY_DEINIT(&totals->processes);
        ARRAY_DEINIT(&totals->programs);
}

static int compare_identity(const void *a, const void *b) {
        const ProcessTotal *x = a, *y = b;
        int order = CMP(x->pid, y->pid) ?: strcmp(x->name, y->name);
        return order ?: strcmp(x->cgroup, y->cgroup) ?: CMP(x->host, y->host);
}

static int compare_processes(const void *a, const void *b) {
        const ProcessTotal *x = a, *y = b;
        return CMP(y->weight.value, x->weight.value) ?: compare_identity(a, b);
}

static int compare_programs(const void *a, const void *b) {
        const ProgramTotal *x = a, *y = b;
        return CMP(y->weight.value, x->weight.value) ?: compare_identity(x->biggest, y->biggest);
}

static int total_processes(ProcessTotals *totals, const Selector *selector, Verdict verdict) {
        const Catalog *catalog = &selector->sources->catalog;

        for (uint32_t id = 0; id < selector->threads.count; id++) {
                const ThreadTotal *thread = &selector->threads.items[id];
                const Process *process = catalog_process(catalog, catalog_thread(catalog, id)->process);
                ProcessTotal total = { .pid = process->pid,
                                       .name = catalog_process_name(catalog, process),
                                       .weight = thread->in_window,
                                       .cgroup = catalog_text(catalog, process->cgroup),
                                       .host = process->host };
                if (thread->verdict == verdict && total.weight.samples > 0 &&
                    ARRAY_APPEND(&totals->processes, total) < 0)
                        return -ENOMEM;
        }

        ARRAY_SORT(&totals->processes, compare_identity);
        ProcessTotal *kept = totals->processes.items;
        size_t count = 0;
        ARRAY_FOREACH(total, &totals->processes)
                if (count > 0 && compare_identity(total, &kept[count - 1]) == 0)
                        weight_add(&kept[count - 1].weight, total->weight);
                else
                        kept[count++] = *total;
        totals->processes.count = count;
        ARRAY_SORT(&totals->processes, compare_processes);
        return 0;
}

static int total_programs(ProcessTotals *totals) {
        _cleanup_(interner_deinit) Interner names = { 0 };

        ARRAY_FOREACH(process, &totals->processes) {
                uint32_t id;
                if (interner_put(&names, process->name, strlen(process->name), &id) < 0 ||
                    (id >= totals->programs.count &&
                     ARRAY_APPEND(&totals->programs, (ProgramTotal){ .biggest = process }) < 0))
                        return -ENOMEM;
                totals->programs.items[id].process_count++;
                weight_add(&totals->programs.items[id].weight, process->weight);
        }
        ARRAY_SORT(&totals->programs, compare_programs);
        return 0;
}

int process_totals_init(ProcessTotals *totals, const Selector *selector, Verdict verdict) {
        return total_processes(totals, selector, verdict) ?: total_programs(totals);
}

bool weight_to_json(const Catalog *catalog, Weight weight, cJSON *object) {
        return json_add_integer(object, "samples", (int64_t) weight.samples) &&
               value_to_json(catalog, weight.value, "total", "totalNs", object);
}

/* Null if it is empty. */
static bool add_part(cJSON *object, const char *key, Bytes part) {
        _cleanup_free_ char *text = strndup((const char *) part.data, part.size);
        return text && json_add_text(object, key, part.size > 0 ? text : NULL);
}

static bool add_cgroup(cJSON *object, const char *cgroup) {
        return add_part(object, "cgroup", bytes_of_text(cgroup)) &&
               add_part(object, "unit", cgroup_path_unit(cgroup)) &&
               add_part(object, "container", cgroup_path_container(cgroup));
}

bool process_totals_add_processes(const ProcessTotals *totals, const Catalog *catalog, cJSON *result) {
        cJSON *list = cJSON_AddArrayToObject(result, "processes");
        size_t count = MIN(totals->processes.count, (size_t) MAX_LISTED_PROCESSES);

        FOREACH_ARRAY(total, totals->processes.items, count) {
                cJSON *process = cJSON_CreateObject();
                if (!json_add(list, NULL, process) || !json_add_integer(process, "pid", total->pid) ||
                    !json_add_text(process, "name", total->name) || !add_cgroup(process, total->cgroup) ||
                    !add_part(process, "host", catalog_bytes(catalog, total->host)) ||
                    !weight_to_json(catalog, total->weight, process))
                        return false;
        }
        return list;
}

bool process_totals_add_programs(const ProcessTotals *totals, const Catalog *catalog, cJSON *result) {
        cJSON *list = cJSON_AddArrayToObject(result, "programs");
        size_t count = MIN(totals->programs.count, (size_t) MAX_LISTED_PROGRAMS);

        FOREACH_ARRAY(total, totals->programs.items, count) {
                cJSON *program = cJSON_CreateObject();
                if (!json_add(list, NULL, program) || !json_add_text(program, "name", total->biggest->name) ||
                    !json_add_integer(program, "processCount", (int64_t) total->process_count) ||
                    !weight_to_json(catalog, total->weight, program) ||
                    !json_add_integer(program, "biggestPid", total->biggest->pid) ||
                    !value_to_json(catalog, total->biggest->weight.value, "biggest", "biggestNs", program))
                        return false;
        }
        return list && json_add_integer(result, "programCount", (int64_t) totals->programs.count);
}
