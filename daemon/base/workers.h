/* Threads for work that may be slow or may hang, such as reading a file that a traced process chose. */
#pragma once

#include "common/base/macro.h"

typedef struct Workers Workers;

/* Embedded in the job's own struct. `run` is called on a worker and must touch nothing that the main thread
 * uses; `finish` is called on the main thread afterwards, exactly once, and frees the job. At shutdown it is
 * called without `run` for a job that was waiting, and not at all for one that hangs. */
typedef struct Job {
        void (*run)(struct Job *job);
        void (*finish)(struct Job *job);
        /* Jobs that would hang together have the same lane, and only a few of them run at once. 0 for none.
         */
        uint64_t lane;
        struct Job *next;
} Job;

int workers_new(Workers **ret);
/* Returns false if a job still hangs: what that uses must then be left in place. */
bool workers_free(Workers *workers);

void workers_submit(Workers *workers, Job *job);

/* To be called a few times a second while jobs are waited for. It finds those that hang, and lets others run
 * in their place. */
void workers_tend(Workers *workers);

/* Whether the job, or those ahead of it in its lane, seemed to hang at the last look. */
bool workers_job_hangs(Workers *workers, const Job *job);

/* While they are rationed for the sake of MaxCPU, work that can be done without should not be submitted. */
void workers_ration(Workers *workers, bool is_rationed);
bool workers_are_rationed(const Workers *workers);

/* Readable when there are jobs to finish. */
int workers_fd(const Workers *workers);
void workers_finish_jobs(Workers *workers);
