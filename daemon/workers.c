#include "daemon/workers.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "common/base/clock.h"

/* Enough that one big file and one hung file system leave the rest moving. */
#define MAX_THREADS 4
#define SHUTDOWN_PATIENCE_SEC 2

typedef struct JobList {
        Job *first, *last;
} JobList;

struct Workers {
        pthread_mutex_t mutex;
        pthread_cond_t wake;
        JobList waiting, done;
        size_t unfinished_count; /* waiting or running */
        bool stopping;
        pthread_t threads[MAX_THREADS];
        size_t thread_count;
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

/* Called with the mutex held, which it releases while the job runs. */
static void run_next(Workers *workers) {
        Job *job = list_pop(&workers->waiting);

        pthread_mutex_unlock(&workers->mutex);
        job->run(job);
        pthread_mutex_lock(&workers->mutex);
        workers->unfinished_count--;
        list_push(&workers->done, job);
        (void) eventfd_write(workers->event_fd, 1);
}

static void *work(void *userdata) {
        Workers *workers = userdata;

        pthread_mutex_lock(&workers->mutex);
        while (!workers->stopping) {
                if (workers->waiting.first)
                        run_next(workers);
                else
                        pthread_cond_wait(&workers->wake, &workers->mutex);
        }
        pthread_mutex_unlock(&workers->mutex);
        return NULL;
}

static void add_thread(Workers *workers) {
        sigset_t all, before;

        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &before);
        if (pthread_create(&workers->threads[workers->thread_count], NULL, work, workers) == 0)
                workers->thread_count++;
        pthread_sigmask(SIG_SETMASK, &before, NULL);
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

void workers_free(Workers *workers) {
        if (!workers)
                return;

        pthread_mutex_lock(&workers->mutex);
        workers->stopping = true;
        for (Job *job; (job = list_pop(&workers->waiting));)
                list_push(&workers->done, job);
        pthread_cond_broadcast(&workers->wake);
        pthread_mutex_unlock(&workers->mutex);

        bool all_joined = true;
        struct timespec deadline = { .tv_sec = time(NULL) + SHUTDOWN_PATIENCE_SEC };
        FOREACH_ARRAY(thread, workers->threads, workers->thread_count)
                all_joined &= pthread_timedjoin_np(*thread, NULL, &deadline) == 0;
        workers_finish_jobs(workers);

        /* A hung thread may still come back to this memory before the process ends. */
        if (all_joined) {
                close(workers->event_fd);
                free(workers);
        }
}

void workers_submit(Workers *workers, Job *job) {
        pthread_mutex_lock(&workers->mutex);
        list_push(&workers->waiting, job);
        if (++workers->unfinished_count > workers->thread_count && workers->thread_count < MAX_THREADS)
                add_thread(workers);
        if (workers->thread_count == 0) /* no thread is to be had: slow is better than never */
                run_next(workers);
        pthread_cond_signal(&workers->wake);
        pthread_mutex_unlock(&workers->mutex);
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
