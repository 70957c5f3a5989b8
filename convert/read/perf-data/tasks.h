/* The processes and threads of a recording, as its records start, change and end them. Zero it, then set
 * `catalog`. What would hold more mappings than any real host has is -E2BIG. */
#pragma once

#include "convert/read/perf-data/images.h"

/* A thread is still sampled after the record of its exit, so it is kept until this many more have gone. */
#define DEPARTED_THREADS 1024

typedef struct TaskProcess {
        uint32_t pid;
        uint32_t name; /* a text: that of its main thread */
        size_t thread_count, running_count;
        int64_t started_ns;          /* or of its exec; 0 if it is not in the recording */
        ARRAY(CodeMapping) mappings; /* sorted and disjoint */
        IdMap locations;             /* the caller's, by address; emptied when a mapping is replaced */
} TaskProcess;

typedef struct Task {
        TaskProcess *process;
        uint32_t name; /* a text */
        bool has_exited;
        /* Its row in the catalog, plus one, and what that was made of. */
        uint32_t row, row_process_name, row_cgroup;
} Task;

typedef struct Tasks {
        Catalog *catalog;
        uint32_t host; /* the caller's: a text */
        IdMap processes, threads;
        size_t mapping_count;
        uint32_t departed[DEPARTED_THREADS];
        size_t departed_count;
} Tasks;

void tasks_deinit(Tasks *tasks);

/* Makes one that has not been met. It is valid until the next call. */
int tasks_get(Tasks *tasks, uint32_t pid, uint32_t tid, Task **ret);

/* `inherits` is false for the forks that perf makes up, for what ran before it. */
int tasks_fork(Tasks *tasks, uint32_t pid, uint32_t tid, uint32_t parent_pid, uint32_t parent_tid,
               bool inherits, int64_t time_ns);
int tasks_rename(Tasks *tasks, uint32_t pid, uint32_t tid, const char *name, bool is_exec, int64_t time_ns);
/* Returns its process if it was the last thread of that, or NULL. */
const TaskProcess *tasks_exit(Tasks *tasks, uint32_t tid);

/* What is no code only takes the place of what was there. */
int tasks_map(Tasks *tasks, uint32_t pid, uint32_t tid, const CodeMapping *mapping, bool is_code);

/* `cgroup` is a text. */
int tasks_put_thread(Tasks *tasks, Task *task, uint32_t tid, uint32_t cgroup, uint32_t *ret_thread);

static inline const CodeMapping *task_process_find(const TaskProcess *process, uint64_t address) {
        size_t count = ARRAY_COUNT_AT_OR_BELOW(&process->mappings, address);
        return count > 0 && address < process->mappings.items[count - 1].end
                       ? &process->mappings.items[count - 1]
                       : NULL;
}
