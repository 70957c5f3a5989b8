/* Says when to let go of a tracepoint. While the daemon holds it, the kernel refuses other fields under its
 * name. Only letting go shows for certain whether anybody else holds it, and that disables it meanwhile.
 * A zeroed tenure never ends. Times are monotonic. */
#pragma once

#include "daemon/capture/user-events/producers.h"

typedef enum TenureState {
        TENURE_FOR_GOOD,
        TENURE_NEW, /* it has no suspects yet */
        TENURE_SETTLED,
        TENURE_QUESTIONED, /* a producer may have gone */
        TENURE_ENDING,     /* none is known to remain */
        TENURE_LET_GO,
} TenureState;

typedef struct Tenure {
        TenureState state;
        Producers producers;
        int64_t due_ns; /* of a doubt, or of the removal after letting go; INT64_MAX for neither */
        bool ended_by_doubt;
} Tenure;

/* `closed_ns` is when the tracepoint may last have lost a user, or 0. */
void tenure_begin(Tenure *tenure, int64_t now_ns, int64_t closed_ns);
void tenure_deinit(Tenure *tenure);

/* Somebody has closed user_events_data. */
void tenure_note_close(Tenure *tenure);

bool tenure_wants_census(const Tenure *tenure, int64_t now_ns);
/* `saw_close` is set if a close may have come before the census, and was not noted yet. */
void tenure_judge(Tenure *tenure, const Census *census, bool saw_close, int64_t now_ns);

void tenure_note_let_go(Tenure *tenure, int64_t now_ns);
/* Whether the kernel has had the time to remove a tracepoint that was let go of. */
bool tenure_is_over(const Tenure *tenure, int64_t now_ns);

/* When it next wants something done, if no census can be had before `census_ns`; or INT64_MAX. */
int64_t tenure_next_ns(const Tenure *tenure, int64_t now_ns, int64_t census_ns);
