#include "convert/read/sources/read-ahead.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/stat.h>

/* A minute's window seldom lies in one chunk, and gains nothing. */
#define MIN_CHUNKS 4
/* The job's own thread has about a fifth of the work, so more would only wait for it. */
#define MAX_WORKERS 4
#define TASKS_PER_WORKER 2
/* No further chunk is begun while files of this size wait for their turn. Decoded, they take about 25
 * times as much. */
#define MAX_PACKED_BYTES (8 * MIB)

typedef struct Task {
        const Source *source;
        int fd; /* until a worker takes it */
        uint64_t size_bytes;
        bool done;
        DecodedChunk *chunk;
} Task;

struct ReadAhead {
        Sources *sources;
        Span window;
        size_t next_source;
        uint64_t packed_bytes;
        pthread_t workers[MAX_WORKERS];
        size_t worker_count;

        pthread_mutex_t mutex; /* for all below */
        pthread_cond_t was_added, was_done;
        Task tasks[MAX_WORKERS * TASKS_PER_WORKER]; /* a ring */
        size_t taken, begun, added;                 /* how many tasks were; each is at most the next */
        _Atomic bool stop;
};

static Task *task_at(ReadAhead *ahead, size_t number) {
        return &ahead->tasks[number % ELEMENTSOF(ahead->tasks)];
}

static void *work(void *userdata) {
        ReadAhead *ahead = userdata;

        pthread_mutex_lock(&ahead->mutex);
        while (!ahead->stop) {
                if (ahead->begun == ahead->added) {
                        pthread_cond_wait(&ahead->was_added, &ahead->mutex);
                        continue;
                }
                Task *task = task_at(ahead, ahead->begun++);
                pthread_mutex_unlock(&ahead->mutex);
                DecodedChunk *chunk = decoded_chunk_new(TAKE_FD(task->fd), task->size_bytes,
                                                        &ahead->sources->options, &ahead->stop);
                pthread_mutex_lock(&ahead->mutex);
                task->chunk = chunk;
                task->done = true;
                pthread_cond_signal(&ahead->was_done);
        }
        pthread_mutex_unlock(&ahead->mutex);
        return NULL;
}

static bool is_closed_chunk_in(const Source *source, Span window) {
        return source->end_known && !source->growing && source_may_overlap(source, window);
}

/* A chunk that can't be opened now is tried again at its turn. */
static void add_task(ReadAhead *ahead, Source *source) {
        struct stat status;
        uint64_t max_bytes;
        _cleanup_close_ int fd = -1;
        if (sources_open(ahead->sources, source, ahead->window, &(Error){ 0 }, &fd, &max_bytes) < 0 ||
            source->growing || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
                return;

        Task task = { .source = source,
                      .fd = TAKE_FD(fd),
                      .size_bytes = MIN(max_bytes, (uint64_t) status.st_size) };
        ahead->packed_bytes += task.size_bytes;
        pthread_mutex_lock(&ahead->mutex);
        *task_at(ahead, ahead->added++) = task;
        pthread_cond_signal(&ahead->was_added);
        pthread_mutex_unlock(&ahead->mutex);
}

static void add_tasks(ReadAhead *ahead) {
        while (ahead->next_source < ahead->sources->list.count && ahead->packed_bytes < MAX_PACKED_BYTES &&
               ahead->added - ahead->taken < ahead->worker_count * TASKS_PER_WORKER) {
                Source *source = &ahead->sources->list.items[ahead->next_source++];
                if (is_closed_chunk_in(source, ahead->window))
                        add_task(ahead, source);
        }
}

DecodedChunk *read_ahead_take(ReadAhead *ahead, const Source *source) {
        Task *task = task_at(ahead, ahead->taken);
        if (ahead->taken == ahead->added || task->source != source)
                return NULL;

        pthread_mutex_lock(&ahead->mutex);
        while (!task->done)
                pthread_cond_wait(&ahead->was_done, &ahead->mutex);
        ahead->taken++;
        pthread_mutex_unlock(&ahead->mutex);

        DecodedChunk *chunk = task->chunk;
        ahead->packed_bytes -= task->size_bytes;
        add_tasks(ahead);
        return chunk;
}

static size_t count_workers(const Sources *sources, Span window) {
        size_t chunks = 0;
        cpu_set_t cpus;

        ARRAY_FOREACH(source, &sources->list)
                chunks += is_closed_chunk_in(source, window);
        if (chunks < MIN_CHUNKS)
                return 0;
        /* It fails where there are more CPUs than a set holds. */
        int count = sched_getaffinity(0, sizeof cpus, &cpus) < 0 ? MAX_WORKERS : CPU_COUNT(&cpus);
        return count > 1 ? (size_t) MIN(count, MAX_WORKERS) : 0;
}

ReadAhead *read_ahead_start(Sources *sources, Span window) {
        size_t wanted = count_workers(sources, window);
        ReadAhead *ahead = wanted > 0 ? malloc(sizeof *ahead) : NULL;
        if (!ahead)
                return NULL;
        *ahead = (ReadAhead){ .sources = sources,
                              .window = window,
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .was_added = PTHREAD_COND_INITIALIZER,
                              .was_done = PTHREAD_COND_INITIALIZER };

        while (ahead->worker_count < wanted &&
               pthread_create(&ahead->workers[ahead->worker_count], NULL, work, ahead) == 0)
                ahead->worker_count++;
        if (ahead->worker_count == 0) {
                free(ahead);
                return NULL;
        }
        add_tasks(ahead);
        return ahead;
}

void read_ahead_free(ReadAhead *ahead) {
        if (!ahead)
                return;

        pthread_mutex_lock(&ahead->mutex);
        ahead->stop = true;
        pthread_cond_broadcast(&ahead->was_added);
        pthread_mutex_unlock(&ahead->mutex);
        FOREACH_ARRAY(worker, ahead->workers, ahead->worker_count)
                pthread_join(*worker, NULL);

        for (; ahead->taken < ahead->added; ahead->taken++) {
                Task *task = task_at(ahead, ahead->taken);
                closep(&task->fd);
                decoded_chunk_free(task->chunk);
        }
        free(ahead);
}
