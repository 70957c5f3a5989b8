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
        struct Job *next;
} Job;

int workers_new(Workers **ret);
void workers_free(Workers *workers);

void workers_submit(Workers *workers, Job *job);

/* Readable when there are jobs to finish. */
int workers_fd(const Workers *workers);
void workers_finish_jobs(Workers *workers);
