#include "ctl/net/answer.h"

#include <stdio.h>

#include "common/base/json.h"
#include "common/base/text.h"

/* Pyroscope says 422 for a bad profile, a big one, and when it is going down; before version 2.2 also for its
 * rate limit. Only its message tells them apart. */
Outcome answer_outcome(int status, const HttpAnswer *answer) {
        const char *text = answer->text;

        if (status / 100 == 2)
                return OUTCOME_TAKEN;
        if ((status == 422 || status == 429) && strstr(text, "push rate limit"))
                return OUTCOME_OVER_RATE;
        if (status != 400 && status != 413 && status != 415 && status != 422)
                return OUTCOME_TROUBLE;
        if (status == 413 || strstr(text, "max_profile_size_byte") ||
            strstr(text, "max_profile_stacktrace_samples") || strstr(text, "decompressed size exceeds"))
                return OUTCOME_TOO_BIG;
        return status == 422 && strstr(text, "pushing IngestInput") && !strstr(text, "invalid_argument") &&
                               !strstr(text, "InvalidArgument")
                       ? OUTCOME_TROUBLE
                       : OUTCOME_REFUSED;
}

Reason answer_reason(int status, const HttpAnswer *answer) {
        _cleanup_json_ cJSON *json = cJSON_Parse(answer->text);
        const char *words = json_member_text(json, "message") ?: answer->text;
        Reason reason;

        (void) snprintf(reason.text, sizeof reason.text, "status %d%s%.700s", status, *words ? ": " : "",
                        words);
        for (char *c = reason.text; (c = strpbrk(c, "\r\n"));)
                *c = ' ';
        (void) text_trim(reason.text);
        return reason;
}
