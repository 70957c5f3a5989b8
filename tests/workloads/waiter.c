/* Waits in known places, and measures for how long. `waiter MODE` works for as many milliseconds of wall time
 * as it is asked to; then it appends lines of `FUNCTION NANOSECONDS` to the file that $WAITER_REPORT names.
 *
 *   thirds    computes for 30% of the time, sleeps for 50% and waits on a lock for 20%
 *   deadlock  two threads are deadlocked from the start
 *   pingpong  two threads pass a byte to and fro, and one of them takes a long nap now and then
 *   crowd     two threads compete for one CPU */

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

#define ROUND_NS (200 * NS_PER_MS)
#define NAP_NS (40 * NS_PER_MS)
#define TIME_BETWEEN_NAPS_NS (200 * NS_PER_MS)
#define TRIPS_BETWEEN_CLOCK_READS 100
#define SHORT_SPIN_STEPS 20000

static FILE *report;
static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static pthread_barrier_t meeting;
static int to_partner[2], from_partner[2];

static void check(bool holds) {
        if (!holds)
                abort();
}

static uint64_t now_ns(void) {
        struct timespec now;

        check(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
        return (uint64_t) now.tv_sec * 1000 * NS_PER_MS + (uint64_t) now.tv_nsec;
}

/* How long this thread has waited for a CPU, by the scheduler's own account. */
static uint64_t queued_ns(void) {
        FILE *file = fopen("/proc/thread-self/schedstat", "re");
        char line[96];

        check(file && fgets(line, sizeof line, file) && fclose(file) == 0);
        return strtoull(strchr(line, ' '), NULL, 10);
}

static void tell(const char *name, uint64_t value) {
        check(fprintf(report, "%s %" PRIu64 "\n", name, value) > 0);
}

static pthread_t start_thread(void *(*function)(void *argument), void *argument) {
        pthread_t thread;

        check(pthread_create(&thread, NULL, function, argument) == 0);
        return thread;
}

static void stay_on_this_cpu(void) {
        cpu_set_t cpus;

        CPU_ZERO(&cpus);
        CPU_SET((size_t) sched_getcpu(), &cpus);
        check(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

PROFILED static void compute(uint64_t duration_ns) {
        for (uint64_t deadline_ns = now_ns() + duration_ns; now_ns() < deadline_ns;)
                spin_steps(SHORT_SPIN_STEPS);
}

PROFILED static void take_nap(uint64_t duration_ns) {
        struct timespec rest = { .tv_nsec = (long) duration_ns };

        while (nanosleep(&rest, &rest) < 0 && errno == EINTR)
                ;
}

PROFILED static void take_lock(pthread_mutex_t *lock) {
        check(pthread_mutex_lock(lock) == 0);
}

/* Takes the lock as a round begins, and keeps it until a fifth of a round after the other asks for it. */
static void *hold_lock(void *rounds) {
        for (uint64_t round = 0; round < *(const uint64_t *) rounds; round++) {
                check(pthread_mutex_lock(&locks[0]) == 0);
                pthread_barrier_wait(&meeting);
                check(read(to_partner[0], &(char){ 0 }, 1) == 1);
                usleep(ROUND_NS / 5 / 1000);
                check(pthread_mutex_unlock(&locks[0]) == 0);
                pthread_barrier_wait(&meeting);
        }
        return NULL;
}

PROFILED static void run_thirds(uint64_t duration_ns) {
        uint64_t rounds = duration_ns / ROUND_NS;
        pthread_t holder = start_thread(hold_lock, &rounds);

        for (uint64_t round = 0; round < rounds; round++) {
                pthread_barrier_wait(&meeting);
                uint64_t queued_before_ns = queued_ns(), start_ns = now_ns();
                compute(ROUND_NS * 3 / 10);
                tell("queued", queued_ns() - queued_before_ns);
                uint64_t computed_ns = now_ns();
                take_nap(ROUND_NS / 2);
                uint64_t slept_ns = now_ns();
                check(write(to_partner[1], "", 1) == 1);
                uint64_t asked_ns = now_ns();
                take_lock(&locks[0]);
                tell("take_lock", now_ns() - asked_ns);
                tell("take_nap", slept_ns - computed_ns);
                tell("compute", computed_ns - start_ns);
                check(pthread_mutex_unlock(&locks[0]) == 0);
                pthread_barrier_wait(&meeting);
        }
        check(pthread_join(holder, NULL) == 0);
}

PROFILED static void *lock_forwards(void *unused) {
        take_lock(&locks[0]);
        pthread_barrier_wait(&meeting);
        take_lock(&locks[1]);
        return NULL;
}

PROFILED static void *lock_backwards(void *unused) {
        take_lock(&locks[1]);
        pthread_barrier_wait(&meeting);
        take_lock(&locks[0]);
        return NULL;
}

/* glibc's lock word is 2 once a thread waits for it, or is about to. */
static void make_deadlock(void) {
        check(pthread_detach(start_thread(lock_forwards, NULL)) == 0 &&
              pthread_detach(start_thread(lock_backwards, NULL)) == 0);
        for (size_t i = 0; i < 2; i++)
                while (__atomic_load_n(&locks[i].__data.__lock, __ATOMIC_RELAXED) != 2)
                        usleep(1000);
}

PROFILED static void ping(void) {
        check(write(to_partner[1], "x", 1) == 1 && read(from_partner[0], &(char){ 0 }, 1) == 1);
}

PROFILED static void *pong(void *unused) {
        uint64_t start_ns = now_ns();

        for (char byte; read(to_partner[0], &byte, 1) == 1 && byte != 0;)
                check(write(from_partner[1], &byte, 1) == 1);
        tell("pong", now_ns() - start_ns - thread_cpu_ns());
        tell("cpu", thread_cpu_ns());
        return NULL;
}

/* The times of `ping` and `pong` are those off the CPU. */
PROFILED static void run_pingpong(uint64_t duration_ns) {
        pthread_t partner = start_thread(pong, NULL);

        for (uint64_t spent_ns = 0; spent_ns < duration_ns;) {
                uint64_t start_ns = now_ns(), cpu_ns = thread_cpu_ns(), trips = 0, busy_ns;
                for (; (busy_ns = now_ns() - start_ns) < TIME_BETWEEN_NAPS_NS;
                     trips += TRIPS_BETWEEN_CLOCK_READS)
                        for (int trip = 0; trip < TRIPS_BETWEEN_CLOCK_READS; trip++)
                                ping();
                tell("ping", busy_ns - (thread_cpu_ns() - cpu_ns));
                tell("busy", busy_ns);
                tell("cpu", thread_cpu_ns() - cpu_ns);
                tell("trips", trips);
                spent_ns += busy_ns;

                start_ns = now_ns();
                take_nap(NAP_NS);
                tell("take_nap", now_ns() - start_ns);
        }
        check(write(to_partner[1], "", 1) == 1 && pthread_join(partner, NULL) == 0);
}

/* The time is that off the CPU. */
PROFILED static void *compete(void *duration_ns) {
        uint64_t before_ns = queued_ns();

        compute(*(const uint64_t *) duration_ns);
        tell("compete", queued_ns() - before_ns);
        return NULL;
}

static void run_crowd(uint64_t duration_ns) {
        pthread_t rival = start_thread(compete, &duration_ns);

        compete(&duration_ns);
        check(pthread_join(rival, NULL) == 0);
}

int main(int argc, char **argv) {
        const char *mode = argc > 1 ? argv[1] : "";

        report = fopen(getenv("WAITER_REPORT") ?: "/dev/null", "ae");
        check(report && pipe(to_partner) == 0 && pipe(from_partner) == 0 &&
              pthread_barrier_init(&meeting, NULL, 2) == 0);
        if (strcmp(mode, "deadlock") == 0)
                make_deadlock();
        else if (strcmp(mode, "thirds") != 0)
                stay_on_this_cpu();

        for (uint64_t duration_ns; await_request(&duration_ns);) {
                if (strcmp(mode, "thirds") == 0)
                        run_thirds(duration_ns);
                else if (strcmp(mode, "pingpong") == 0)
                        run_pingpong(duration_ns);
                else if (strcmp(mode, "crowd") == 0)
                        run_crowd(duration_ns);
                check(fflush(report) == 0);
        }
        return 0;
}
