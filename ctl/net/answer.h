/* What a server's answer to an upload means. */
#pragma once

#include "ctl/net/http.h"

typedef enum Outcome {
        OUTCOME_TAKEN,
        OUTCOME_TROUBLE,   /* it may pass, or the user can mend it */
        OUTCOME_OVER_RATE, /* for now; or for ever, if the body is over the burst limit */
        OUTCOME_TOO_BIG,
        OUTCOME_REFUSED, /* sending it again would change nothing */
} Outcome;

typedef struct Reason {
        char text[768];
} Reason;

Outcome answer_outcome(int status, const HttpAnswer *answer);

/* "status 429: " and the server's own words, on one line. */
Reason answer_reason(int status, const HttpAnswer *answer);
