#include "daemon/store/disk.h"

#include <sys/eventfd.h>

#include "common/base/clock.h"
#include "common/base/thread.h"

struct Disk {
        pthread_t thread;
        pthread_mutex_t mutex;
        pthread_cond_t wake;
        /* One list. The jobs before `next_to_run` wait to be finished. */
        DiskJob *first, *next_to_run, *last;
        bool stopping;
        int event_fd;
};

static void *work(void *userdata) {
        Disk *disk = userdata;

        pthread_mutex_lock(&disk->mutex);
        while (!disk->stopping) {
                DiskJob *job = disk->next_to_run;
                if (!job) {
                        pthread_cond_wait(&disk->wake, &disk->mutex);
                        continue;
                }
                pthread_mutex_unlock(&disk->mutex);
                job->run(job);
                pthread_mutex_lock(&disk->mutex);
                disk->next_to_run = job->next;
                (void) eventfd_write(disk->event_fd, 1);
        }
        pthread_mutex_unlock(&disk->mutex);
        return NULL;
}

int disk_new(int event_fd, Disk **ret) {
        _cleanup_free_ Disk *disk = malloc(sizeof *disk);
        if (!disk)
                return -ENOMEM;

        *disk = (Disk){ .mutex = PTHREAD_MUTEX_INITIALIZER,
                        .wake = PTHREAD_COND_INITIALIZER,
                        .event_fd = event_fd };
        int r = thread_start(work, disk, &disk->thread);
        if (r < 0)
                return r;
        *ret = TAKE_PTR(disk);
        return 0;
}

void disk_free(Disk *disk) {
        if (!disk)
                return;

        pthread_mutex_lock(&disk->mutex);
        disk->stopping = true;
        pthread_mutex_unlock(&disk->mutex);
        pthread_cond_signal(&disk->wake);
        pthread_join(disk->thread, NULL);
        free(disk);
}

void disk_submit(Disk *disk, DiskJob *job) {
        job->submitted_ns = clock_now_ns(CLOCK_MONOTONIC_COARSE);
        job->next = NULL;

        pthread_mutex_lock(&disk->mutex);
        *(disk->first ? &disk->last->next : &disk->first) = job;
        disk->last = job;
        disk->next_to_run = disk->next_to_run ?: job;
        pthread_mutex_unlock(&disk->mutex);
        pthread_cond_signal(&disk->wake);
}

static DiskJob *take_done(Disk *disk) {
        pthread_mutex_lock(&disk->mutex);
        DiskJob *job = disk->first != disk->next_to_run ? disk->first : NULL;
        if (job)
                disk->first = job->next;
        pthread_mutex_unlock(&disk->mutex);
        return job;
}

void disk_finish_jobs(Disk *disk) {
        for (DiskJob *job; (job = take_done(disk));)
                job->finish(job);
}

bool disk_is_idle(const Disk *disk) {
        return !disk || !disk->first;
}

int64_t disk_delay_ns(Disk *disk) {
        pthread_mutex_lock(&disk->mutex);
        int64_t delay_ns = disk->next_to_run
                                   ? clock_now_ns(CLOCK_MONOTONIC_COARSE) - disk->next_to_run->submitted_ns
                                   : 0;
        pthread_mutex_unlock(&disk->mutex);
        return delay_ns;
}

int64_t disk_cpu_ns(const Disk *disk) {
        clockid_t clock;
        return pthread_getcpuclockid(disk->thread, &clock) == 0 ? clock_now_ns(clock) : 0;
}
