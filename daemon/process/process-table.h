/* The processes in scope, as they were at the time of the last record that was applied. */
#pragma once

#include "common/base/id-map.h"
#include "daemon/records/record.h"

typedef struct LiveProcess {
        uint32_t pid;
        uint32_t namespace_pid;
        /* Never used twice. It changes whenever a chunk has to describe the process afresh. */
        uint64_t serial;
        int64_t started_ns; /* 0 unless its start was seen */
        /* It could not be read when it may have executed another program, or been moved. Its next sample
         * tells. */
        bool program_is_doubtful, cgroup_is_doubtful;
        Comm name;
        char *cgroup;  /* or NULL */
        IdMap threads; /* the living ones: tid → Comm */
        int64_t last_seen_ns;
        LiveAddressSpace address_space;
        size_t inherited_mappings; /* its part of the table's */
} LiveProcess;

typedef struct ProcessTable {
        IdMap processes; /* pid → LiveProcess */
        uint64_t last_serial;
        size_t inherited_mappings;
        MemoryBudget *budget;
        /* Called when a process has had to give up its mappings, which should then be read again. */
        void (*on_evicted)(const LiveProcess *process, void *userdata);
        /* Called just before a process is dropped. */
        void (*on_end)(const LiveProcess *process, void *userdata);
        void *userdata;
} ProcessTable;

void process_table_deinit(ProcessTable *table);

/* For any record but a sample. It may take parts of the record. */
int process_table_apply(ProcessTable *table, CapturedRecord *record);

/* Makes an empty one if the process was gone before it could be read. */
int process_table_get_sampled(ProcessTable *table, const CapturedRecord *sample, LiveProcess **ret);

/* Drops the processes that have exited and can give no more samples; then, while the table is over its
 * budget, the mappings of others. */
void process_table_sweep(ProcessTable *table, int64_t now_ns);

const char *process_thread_name(const LiveProcess *process, const CapturedRecord *sample);
