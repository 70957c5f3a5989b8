/* A thread that does jobs on the store's file system, one by one and in order, so that the event loop never
 * waits for a disk. */
#pragma once

#include "common/base/macro.h"

typedef struct Disk Disk;

/* Embedded in the job's own struct. `run` is called on the thread; `finish` on the main thread afterwards. */
typedef struct DiskJob {
        void (*run)(struct DiskJob *job);
        void (*finish)(struct DiskJob *job);
        int64_t submitted_ns;
        struct DiskJob *next;
} DiskJob;

/* The eventfd is only lent. It is written to when there is a job to finish. */
int disk_new(int event_fd, Disk **ret);
/* It must be idle. */
void disk_free(Disk *disk);

void disk_submit(Disk *disk, DiskJob *job);
void disk_finish_jobs(Disk *disk);

bool disk_is_idle(const Disk *disk);

/* For how long the oldest job has waited to be done. */
int64_t disk_delay_ns(Disk *disk);

int64_t disk_cpu_ns(const Disk *disk);
