#include "daemon/base/errands.h"

#include "common/base/clock.h"
#include "daemon/base/watched-thread.h"

/* Well within what the rings hold. */
#define PATIENCE_NS (80 * NS_PER_MS)
#define LOOK_INTERVAL_NS (20 * NS_PER_MS)
/* Each keeps a thread. */
#define MAX_HUNG 64

typedef struct Runner {
        WatchedThread thread;
        pthread_mutex_t mutex;
        pthread_cond_t changed;
        Errand *errand; /* until it has run */
        bool dismissed; /* it discards its errand, and ends */
        bool is_orphan; /* and frees itself */
        Obstacle obstacle;
        uint64_t obstacle_id;
} Runner;

struct Errands {
        Runner *runner; /* or NULL */
        Runner *hung[MAX_HUNG];
        size_t hung_count;
};

typedef struct Closing {
        Errand errand;
        int fd;
} Closing;

static void serve(void *userdata) {
        Runner *runner = userdata;

        for (bool dismissed = false; !dismissed;) {
                pthread_mutex_lock(&runner->mutex);
                while (!runner->errand && !runner->dismissed)
                        pthread_cond_wait(&runner->changed, &runner->mutex);
                Errand *errand = runner->errand;
                pthread_mutex_unlock(&runner->mutex);
                if (!errand)
                        return;

                errand->run(errand);
                pthread_mutex_lock(&runner->mutex);
                runner->errand = NULL;
                dismissed = runner->dismissed;
                bool is_orphan = runner->is_orphan;
                pthread_mutex_unlock(&runner->mutex);
                pthread_cond_signal(&runner->changed);
                if (dismissed)
                        errand->discard(errand);
                if (is_orphan) {
                        free(runner);
                        return;
                }
        }
}

static Runner *runner_new(void) {
        _cleanup_free_ Runner *runner = malloc(sizeof *runner);
        if (!runner)
                return NULL;

        *runner = (Runner){ .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };
        return watched_thread_start(&runner->thread, serve, runner) < 0 ? NULL : TAKE_PTR(runner);
}

int errands_new(Errands **ret) {
        Errands *errands = calloc(1, sizeof *errands);
        if (!errands)
                return -ENOMEM;
        *ret = errands;
        return 0;
}

size_t errands_count_hung(Errands *errands) {
        size_t kept = 0;

        FOREACH_ARRAY(runner, errands->hung, errands->hung_count) {
                if (pthread_tryjoin_np((*runner)->thread.handle, NULL) == 0)
                        free(*runner);
                else
                        errands->hung[kept++] = *runner;
        }
        return errands->hung_count = kept;
}

/* A thread that hangs keeps its runner until it goes on, or the process ends. */
static void let_go(Runner *runner) {
        const struct timespec deadline = clock_deadline(clock_now_ns(CLOCK_MONOTONIC) + PATIENCE_NS);
        pthread_t handle = runner->thread.handle;

        pthread_mutex_lock(&runner->mutex);
        bool is_orphan = runner->is_orphan = runner->errand;
        pthread_mutex_unlock(&runner->mutex);
        if (is_orphan)
                pthread_detach(handle);
        else if (pthread_clockjoin_np(handle, NULL, CLOCK_MONOTONIC, &deadline) == 0)
                free(runner);
}

void errands_free(Errands *errands) {
        if (!errands)
                return;

        Runner *runner = errands->runner;
        if (runner) {
                pthread_mutex_lock(&runner->mutex);
                runner->dismissed = true;
                pthread_mutex_unlock(&runner->mutex);
                pthread_cond_signal(&runner->changed);
                pthread_join(runner->thread.handle, NULL);
                free(runner);
        }
        FOREACH_ARRAY(hung, errands->hung, errands->hung_count)
                let_go(*hung);
        free(errands);
}

bool errands_are_held_up(Errands *errands, Obstacle obstacle, uint64_t id) {
        if (errands_count_hung(errands) == MAX_HUNG)
                return true;

        FOREACH_ARRAY(runner, errands->hung, obstacle == OBSTACLE_NONE ? 0 : errands->hung_count)
                if ((*runner)->obstacle == obstacle && (*runner)->obstacle_id == id)
                        return true;
        return false;
}

/* Returns whether it has run. If not, the runner is dismissed. */
static bool hand_over_and_wait(Runner *runner, Obstacle obstacle, Errand *errand) {
        int64_t asleep_ns = 0;

        pthread_mutex_lock(&runner->mutex);
        runner->errand = errand;
        pthread_mutex_unlock(&runner->mutex);
        pthread_cond_signal(&runner->changed);

        for (bool gives_up = false;;) {
                const struct timespec look = clock_deadline(clock_now_ns(CLOCK_MONOTONIC) + LOOK_INTERVAL_NS);

                pthread_mutex_lock(&runner->mutex);
                while (runner->errand && !gives_up &&
                       pthread_cond_clockwait(&runner->changed, &runner->mutex, CLOCK_MONOTONIC, &look) == 0)
                        ;
                bool has_run = !runner->errand;
                runner->dismissed = gives_up && !has_run;
                pthread_mutex_unlock(&runner->mutex);
                if (has_run || gives_up)
                        return has_run;

                /* Memory that is swapped out, or that a server provides, can make each of many reads slow. */
                if (obstacle == OBSTACLE_THREAD && !watched_thread_is_runnable(&runner->thread))
                        asleep_ns += LOOK_INTERVAL_NS;
                gives_up =
                        watched_thread_blocked_ns(&runner->thread) >= PATIENCE_NS || asleep_ns > PATIENCE_NS;
        }
}

int errands_run(Errands *errands, Obstacle obstacle, uint64_t id, Errand *errand) {
        if (errands_are_held_up(errands, obstacle, id) ||
            (!errands->runner && !(errands->runner = runner_new()))) {
                errand->discard(errand);
                return -EWOULDBLOCK;
        }
        if (hand_over_and_wait(errands->runner, obstacle, errand))
                return 0;

        errands->runner->obstacle = obstacle;
        errands->runner->obstacle_id = id;
        errands->hung[errands->hung_count++] = TAKE_PTR(errands->runner);
        return -EWOULDBLOCK;
}

static void run_closing(Errand *errand) {
        Closing *closing = (Closing *) errand;
        close(TAKE_FD(closing->fd));
}

static void discard_closing(Errand *errand) {
        closep(&((Closing *) errand)->fd);
        free(errand);
}

void errands_close(Errands *errands, int fd) {
        Closing *closing = fd >= 0 ? malloc(sizeof *closing) : NULL;
        if (!closing) {
                closep(&fd);
                return;
        }

        *closing = (Closing){ .errand = { .run = run_closing, .discard = discard_closing }, .fd = fd };
        if (errands_run(errands, OBSTACLE_NONE, 0, &closing->errand) >= 0)
                free(closing);
}
