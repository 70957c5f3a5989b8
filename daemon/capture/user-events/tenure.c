#include "daemon/capture/user-events/tenure.h"

#include "common/base/clock.h"

/* The kernel removes a tracepoint a little after its last user has gone. */
#define REMOVAL_NS (50 * NS_PER_MS)
/* On a busy host that takes longer. So one that is taken this soon after a close may have no producer, and is
 * let go of once more unless somebody writes to it. */
#define DOUBT_NS (500 * NS_PER_MS)
#define DOUBT_LASTS_NS (2 * NS_PER_SEC)

void tenure_begin(Tenure *tenure, int64_t now_ns, int64_t closed_ns) {
        bool is_in_doubt = closed_ns != 0 && now_ns - closed_ns < DOUBT_NS;
        *tenure =
                (Tenure){ .state = TENURE_NEW, .due_ns = is_in_doubt ? now_ns + DOUBT_LASTS_NS : INT64_MAX };
}

void tenure_deinit(Tenure *tenure) {
        producers_deinit(&tenure->producers);
}

void tenure_note_close(Tenure *tenure) {
        if (tenure->state == TENURE_NEW || tenure->state == TENURE_SETTLED)
                tenure->state = TENURE_QUESTIONED;
}

bool tenure_wants_census(const Tenure *tenure, int64_t now_ns) {
        return tenure->state == TENURE_NEW || tenure->state == TENURE_QUESTIONED ||
               (tenure->state == TENURE_SETTLED && now_ns >= tenure->due_ns);
}

void tenure_judge(Tenure *tenure, const Census *census, bool saw_close, int64_t now_ns) {
        bool only_in_doubt = tenure->state == TENURE_SETTLED;

        if (tenure->state == TENURE_NEW) {
                if (!saw_close)
                        producers_suspect(&tenure->producers, census);
                tenure->state = TENURE_SETTLED;
                return;
        }
        if (now_ns >= tenure->due_ns) {
                tenure->producers.suspects.count = 0;
                tenure->due_ns = INT64_MAX;
        }
        tenure->state = producers_remain(&tenure->producers, census) ? TENURE_SETTLED : TENURE_ENDING;
        tenure->ended_by_doubt = only_in_doubt && tenure->state == TENURE_ENDING;
}

void tenure_note_let_go(Tenure *tenure, int64_t now_ns) {
        tenure->state = TENURE_LET_GO;
        tenure->due_ns = now_ns + REMOVAL_NS;
}

bool tenure_is_over(const Tenure *tenure, int64_t now_ns) {
        return tenure->state == TENURE_LET_GO && now_ns >= tenure->due_ns;
}

int64_t tenure_next_ns(const Tenure *tenure, int64_t now_ns, int64_t census_ns) {
        switch (tenure->state) {
        case TENURE_NEW:
        case TENURE_QUESTIONED:
                return MAX(now_ns, census_ns);
        case TENURE_SETTLED:
                return MAX(tenure->due_ns, census_ns);
        case TENURE_ENDING:
                return now_ns;
        case TENURE_LET_GO:
                return tenure->due_ns;
        default:
                return INT64_MAX;
        }
}
