#include "daemon/base/workers.h"

#include <assert.h>
#include <sys/eventfd.h>

#include "common/base/clock.h"
#include "daemon/base/watched-thread.h"

/* Enough that a few big files leave the rest moving. Jobs that are blocked do not count. */
#define MAX_ACTIVE_JOBS 4
#define MAX_JOBS_IN_LANE 3
#define MAX_THREADS 32
#define BLOCKED_NS (100 * NS_PER_MS)
/* A slow disk answers sooner. */
#define HUNG_NS NS_PER_SEC
#define LOOK_INTERVAL_NS (50 * NS_PER_MS)
#define SHUTDOWN_PATIENCE_SEC 2

typedef struct JobList {
        Job *first, *last;
} JobList;

typedef struct Worker {
        WatchedThread thread;
        Workers *workers;
        const Job *job; /* or NULL */
        uint64_t lane;
        int64_t blocked_ns;
} Worker;

struct Workers {
        pthread_mutex_t mutex;
        pthread_cond_t wake;
        JobList waiting, done;
        size_t unfinished_count; /* waiting or running */
        bool stopping;
        bool is_rationed; /* only the main thread looks */
        Worker threads[MAX_THREADS];
        size_t thread_count;
        int64_t looked_ns;
        int event_fd;
};

static void list_push(JobList *list, Job *job) {
        job->next = NULL;
        *(list->first ? &list->last->next : &list->first) = job;
        list->last = job;
}

static Job *list_pop(JobList *list) {
        Job *job = list->first;
        if (job)
                list->first = job->next;
        return job;
}

/* From here to workers_new(), all are called with the mutex held. */
static size_t count_running(const Workers *workers, uint64_t lane, int64_t min_blocked_ns) {
        size_t count = 0;

        FOREACH_ARRAY(worker, workers->threads, workers->thread_count)
                count += worker->job && (lane == 0 || worker->lane == lane) &&
                         worker->blocked_ns >= min_blocked_ns;
        return count;
}

static Job *take_next(Workers *workers) {
        JobList *list = &workers->waiting;
        if (count_running(workers, 0, 0) - count_running(workers, 0, BLOCKED_NS) >= MAX_ACTIVE_JOBS)
                return NULL;

        for (Job *job = list->first, *before = NULL; job; before = job, job = job->next) {
                if (job->lane != 0 && count_running(workers, job->lane, 0) >= MAX_JOBS_IN_LANE)
                        continue;
                *(before ? &before->next : &list->first) = job->next;
                if (list->last == job)
                        list->last = before;
                return job;
        }
        return NULL;
}

/* Releases the mutex while the job runs. */
static void run_job(Workers *workers, Job *job) {
        assert(workers->unfinished_count > 0);

        pthread_mutex_unlock(&workers->mutex);
        job->run(job);
        pthread_mutex_lock(&workers->mutex);
        workers->unfinished_count--;
        list_push(&workers->done, job);
        (void) eventfd_write(workers->event_fd, 1);
}

static void work(void *userdata) {
        Worker *worker = userdata;
        Workers *workers = worker->workers;

        pthread_mutex_lock(&workers->mutex);
        while (!workers->stopping) {
                Job *job = take_next(workers);
                if (!job) {
                        pthread_cond_wait(&workers->wake, &workers->mutex);
                        continue;
                }
                worker->job = job;
                worker->lane = job->lane;
                worker->blocked_ns = 0;
                run_job(workers, job);
                worker->job = NULL;
        }
        pthread_mutex_unlock(&workers->mutex);
}

static void add_threads(Workers *workers) {
        size_t allowed = MIN(MAX_ACTIVE_JOBS + count_running(workers, 0, BLOCKED_NS), (size_t) MAX_THREADS);

        while (workers->thread_count < MIN(workers->unfinished_count, allowed)) {
                Worker *worker = &workers->threads[workers->thread_count];
                worker->workers = workers;
                if (watched_thread_start(&worker->thread, work, worker) < 0)
                        return;
                workers->thread_count++;
        }
}

int workers_new(Workers **ret) {
        _cleanup_close_ int event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (event_fd < 0)
                return negative_errno();

        Workers *workers = malloc(sizeof *workers);
        if (!workers)
                return -ENOMEM;

        *workers = (Workers){ .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .wake = PTHREAD_COND_INITIALIZER,
                              .event_fd = TAKE_FD(event_fd) };
        *ret = workers;
        return 0;
}

bool workers_free(Workers *workers) {
        if (!workers)
                return true;

        pthread_mutex_lock(&workers->mutex);
        workers->stopping = true;
        for (Job *job; (job = list_pop(&workers->waiting));)
                list_push(&workers->done, job);
        pthread_cond_broadcast(&workers->wake);
        pthread_mutex_unlock(&workers->mutex);

        bool all_joined = true;
        struct timespec deadline = { .tv_sec = time(NULL) + SHUTDOWN_PATIENCE_SEC };
        FOREACH_ARRAY(worker, workers->threads, workers->thread_count)
                all_joined &= pthread_timedjoin_np(worker->thread.handle, NULL, &deadline) == 0;
        workers_finish_jobs(workers);

        /* A hung thread may still come back to this memory before the process ends. */
        if (all_joined) {
                close(workers->event_fd);
                free(workers);
        }
        return all_joined;
}

void workers_submit(Workers *workers, Job *job) {
        pthread_mutex_lock(&workers->mutex);
        list_push(&workers->waiting, job);
        workers->unfinished_count++;
        add_threads(workers);
        if (workers->thread_count == 0) /* no thread is to be had: slow is better than never */
                run_job(workers, list_pop(&workers->waiting));
        pthread_cond_signal(&workers->wake);
        pthread_mutex_unlock(&workers->mutex);
}

void workers_tend(Workers *workers) {
        int64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        if (now_ns - workers->looked_ns < LOOK_INTERVAL_NS)
                return;
        workers->looked_ns = now_ns;

        pthread_mutex_lock(&workers->mutex);
        FOREACH_ARRAY(worker, workers->threads, workers->thread_count)
                if (worker->job)
                        worker->blocked_ns = watched_thread_blocked_ns(&worker->thread);
        if (workers->waiting.first) {
                add_threads(workers);
                pthread_cond_broadcast(&workers->wake);
        }
        pthread_mutex_unlock(&workers->mutex);
}

bool workers_job_hangs(Workers *workers, const Job *job) {
        pthread_mutex_lock(&workers->mutex);
        bool hangs = count_running(workers, 0, HUNG_NS) == MAX_THREADS ||
                     (job->lane != 0 && count_running(workers, job->lane, HUNG_NS) == MAX_JOBS_IN_LANE);
        FOREACH_ARRAY(worker, workers->threads, workers->thread_count)
                hangs |= worker->job == job && worker->blocked_ns >= HUNG_NS;
        pthread_mutex_unlock(&workers->mutex);
        return hangs;
}

void workers_ration(Workers *workers, bool is_rationed) {
        workers->is_rationed = is_rationed;
}

bool workers_are_rationed(const Workers *workers) {
        return workers->is_rationed;
}

int workers_fd(const Workers *workers) {
        return workers->event_fd;
}

void workers_finish_jobs(Workers *workers) {
        eventfd_t ignored;
        (void) eventfd_read(workers->event_fd, &ignored);

        pthread_mutex_lock(&workers->mutex);
        JobList done = TAKE_STRUCT(workers->done);
        pthread_mutex_unlock(&workers->mutex);

        for (Job *job; (job = list_pop(&done));)
                job->finish(job);
}
