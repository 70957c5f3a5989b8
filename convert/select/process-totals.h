/* The weight of each process in the window, and of each program: the processes of one name together. */
#pragma once

#include "convert/select/selector.h"

typedef struct ProcessTotal {
        uint32_t pid;
        const char *name;
        Weight weight;
        const char *cgroup;
        uint32_t host;
} ProcessTotal;

typedef struct ProgramTotal {
        const ProcessTotal *biggest; /* of its processes */
        size_t process_count;
        Weight weight;
} ProgramTotal;

/* Both lists have the biggest first. Their texts are the catalog's. Zeroed, it is empty. */
typedef struct ProcessTotals {
        ARRAY(ProcessTotal) processes;
        ARRAY(ProgramTotal) programs;
} ProcessTotals;

/* Of the threads with that verdict. */
int process_totals_init(ProcessTotals *totals, const Selector *selector, Verdict verdict);
void process_totals_deinit(ProcessTotals *totals);

/* These add a list to a job's result. */
bool process_totals_add_processes(const ProcessTotals *totals, const Catalog *catalog, cJSON *result);
bool process_totals_add_programs(const ProcessTotals *totals, const Catalog *catalog, cJSON *result);

/* Adds `samples`, `total` and `totalNs`. */
bool weight_to_json(const Catalog *catalog, Weight weight, cJSON *object);
