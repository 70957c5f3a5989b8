#include "daemon/base/governor.h"

#include "common/base/clock.h"

/* Savings, in seconds of the budget. Each thing is given up below its mark, and comes back well above it. */
#define MAX_SAVED_SEC 180
#define THRIFT_SEC 60
#define THRIFT_ENDS_SEC 75
#define READING_SEC 30
#define READING_RESUMES_SEC 35
#define WAITS_SEC 15
/* Taking them up again costs a new recording. */
#define WAITS_RESUME_SEC 75
#define MAX_DEBT_SEC 60
#define MAX_SPARE_SEC 180
#define PARDON_LASTS_NS (60 * NS_PER_SEC)
#define PARDON_INTERVAL_NS NS_PER_DAY

/* Long enough to hold a few flushes. */
#define WINDOW_NS (2500 * NS_PER_MS)
/* So many in a row over the budget are no burst, and the savings are kept for one. */
#define MAX_WINDOWS_OVER 4
#define STORM_PROCESSES_PER_SEC 50
/* It aims below the budget, so that the savings grow back, and the rate does not change with every ripple. */
#define AIMED_SHARE 0.8
/* When something else takes all of the budget, having no samples would save little. */
#define LEAST_SAMPLING_SHARE 0.25
/* A few samples say little about what many will cost. */
#define MAX_SPEEDUP 4
/* Time for the reading of a file to end, and for a lower rate to tell. */
#define UPDATES_OVER_BEFORE_REST 4
/* For a budget that even a resting daemon exceeds. */
#define MAX_REST_NS (150 * NS_PER_SEC)

const char *shedding_describe(Shedding what) {
        switch (what) {
        case SHED_PROMPTNESS:
                return "new processes are looked at later, so those that live only a moment may lack names";
        case SHED_READING:
                return "no further files are read for names, and programs' events are counted as lost";
        case SHED_WAITS:
                return "waits are not recorded";
        default:
                return "recording rests in turns, and the samples of each rest are counted as lost";
        }
}

Governor governor_make(CpuUse use) {
        return (Governor){ .slowdown = 1,
                           .last = use,
                           .window = use,
                           .saved_sec = MAX_SAVED_SEC,
                           .spare_sec = MAX_SPARE_SEC };
}

void governor_refill(Governor *governor) {
        governor->saved_sec = MAX_SAVED_SEC;
        governor->spare_sec = MAX_SPARE_SEC;
        governor->rest_owed_sec = 0;
        governor->rest_deadline_ns = 0;
}

void governor_restart(Governor *governor, CpuUse use) {
        governor->slowdown = 1;
        governor->window = use;
}

int64_t governor_spare_ns(const Governor *governor, double budget_cpus) {
        return (int64_t) (MAX(governor->spare_sec, 0) * budget_cpus * NS_PER_SEC);
}

static void pace(Governor *governor, CpuUse use, double budget_cpus, unsigned max_slowdown) {
        const CpuUse last = TAKE_GENERIC(governor->window, use);
        double elapsed_ns = (double) (use.time_ns - last.time_ns), budget_ns = budget_cpus * elapsed_ns,
               total_ns = (double) (use.total_ns - last.total_ns),
               sampling_ns = (double) (use.sampling_ns - last.sampling_ns);
        bool is_over = total_ns > budget_ns;

        governor->windows_over = is_over ? governor->windows_over + 1 : 0;
        governor->is_storm = (is_over || governor->is_storm) &&
                             (double) (use.brief_processes - last.brief_processes) * NS_PER_SEC >=
                                     STORM_PROCESSES_PER_SEC * elapsed_ns;

        double allowed_ns =
                MAX(AIMED_SHARE * budget_ns - (total_ns - sampling_ns), LEAST_SAMPLING_SHARE * budget_ns);
        unsigned before = governor->slowdown;
        unsigned needed = (unsigned) MIN(before * sampling_ns / allowed_ns + 1, max_slowdown);
        bool must_save = governor->saved_sec < THRIFT_SEC || governor->windows_over >= MAX_WINDOWS_OVER;

        if (needed > before && is_over && must_save)
                governor->slowdown = needed;
        else if (needed < before)
                governor->slowdown = MAX(needed, before / MAX_SPEEDUP);
}

static Shedding shed_below(const Governor *governor, Shedding what, double mark_sec, double end_mark_sec) {
        return governor->saved_sec < (governor->shedding & what ? end_mark_sec : mark_sec) ? what : 0;
}

/* The last resort: once nothing else has helped, a rest makes up for each moment over the budget. */
static bool must_rest(Governor *governor, double change_sec, int64_t now_ns) {
        if (governor->shedding & SHED_ALL) {
                governor->rest_owed_sec -= change_sec;
                return governor->rest_owed_sec > 0 && now_ns < governor->rest_deadline_ns;
        }
        if (governor->saved_sec >= 0)
                governor->updates_over = 0;
        if (governor->saved_sec >= 0 || change_sec >= 0 ||
            ++governor->updates_over <= UPDATES_OVER_BEFORE_REST)
                return false;

        governor->rest_owed_sec = -change_sec;
        governor->rest_deadline_ns = now_ns + MAX_REST_NS;
        return true;
}

/* Nothing stops a file that is being read, and one huge file must not cost an hour's names. Any debt that is
 * cut down is time over the budget, though, so it is rare. */
static void pardon(Governor *governor, int64_t now_ns) {
        if (governor->saved_sec >= -MAX_DEBT_SEC)
                return;
        if (governor->pardoned_ns == 0 || now_ns - governor->pardoned_ns >= PARDON_INTERVAL_NS)
                governor->pardoned_ns = now_ns;
        if (now_ns - governor->pardoned_ns < PARDON_LASTS_NS)
                governor->saved_sec = -MAX_DEBT_SEC;
}

void governor_update(Governor *governor, CpuUse use, double budget_cpus, unsigned max_slowdown) {
        const CpuUse last = TAKE_GENERIC(governor->last, use);
        double left_ns =
                (double) (use.time_ns - last.time_ns) - (double) (use.total_ns - last.total_ns) / budget_cpus;
        double saved_sec = governor->saved_sec + left_ns / NS_PER_SEC;
        double lines_sec = (double) (use.lines_ns - last.lines_ns) / budget_cpus / NS_PER_SEC;

        governor->saved_sec = MIN(saved_sec, MAX_SAVED_SEC);
        governor->spare_sec =
                MIN(governor->spare_sec + saved_sec - governor->saved_sec - lines_sec, MAX_SPARE_SEC);
        pardon(governor, use.time_ns);
        if (governor->shedding & SHED_ALL) { /* which says nothing of what samples cost */
                governor->window.time_ns += use.time_ns - last.time_ns;
                governor->window.total_ns += use.total_ns - last.total_ns;
                governor->window.sampling_ns += use.sampling_ns - last.sampling_ns;
        } else if (use.time_ns - governor->window.time_ns >= WINDOW_NS)
                pace(governor, use, budget_cpus, max_slowdown);

        governor->shedding = (governor->is_storm ? SHED_PROMPTNESS : 0) |
                             shed_below(governor, SHED_PROMPTNESS, THRIFT_SEC, THRIFT_ENDS_SEC) |
                             shed_below(governor, SHED_READING, READING_SEC, READING_RESUMES_SEC) |
                             shed_below(governor, SHED_WAITS, WAITS_SEC, WAITS_RESUME_SEC) |
                             (must_rest(governor, left_ns / NS_PER_SEC, use.time_ns) ? SHED_ALL : 0);
}
