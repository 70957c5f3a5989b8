#include "ctl/show/climb.h"

#include "ctl/cli/times.h"

/* By both of these. */
#define MIN_RISE_BYTES ((double) MIB)
#define MIN_RATIO 1.05
/* A reading tells of what grew since the one before, and a new process may miss its first. */
#define LEAD_NS (2 * NS_PER_SEC)

typedef struct Climb {
        const cJSON *series;
        int64_t first, last; /* buckets */
        double from, to;
} Climb;

static const cJSON *first_figure(const cJSON *series, const char *key) {
        const cJSON *list = json_member(series, key);
        return list ? list->child : NULL;
}

/* From the last of the lowest means before it, to a peak. */
static void find_in_series(const cJSON *series, Climb *best) {
        const cJSON *mean = first_figure(series, "values"), *peak = first_figure(series, "peaks"),
                    *held = first_figure(series, "heldNs");
        Climb climb = { .series = series, .first = -1 };

        for (; mean && peak && held; mean = mean->next, peak = peak->next, held = held->next, climb.last++) {
                if (held->valuedouble <= 0)
                        continue;
                if (climb.first < 0 || mean->valuedouble <= climb.from) {
                        climb.first = climb.last;
                        climb.from = mean->valuedouble;
                }
                climb.to = peak->valuedouble;
                if (climb.to - climb.from > MAX(best->to - best->from, MIN_RISE_BYTES) &&
                    climb.to >= climb.from * MIN_RATIO)
                        *best = climb;
        }
}

int climb_add(cJSON *result) {
        const cJSON *list = json_member(result, "series"), *series;
        Climb best = { 0 };

        cJSON_ArrayForEach(series, list)
                if (json_member(series, "select"))
                        find_in_series(series, &best);
        if (!json_add_text(result, "peak", NULL))
                return -ENOMEM;
        if (!best.series)
                return json_add_text(result, "climb", NULL) ? 0 : -ENOMEM;

        cJSON *climb = cJSON_AddObjectToObject(result, "climb");
        int64_t start_ns = member_time_ns(first_figure(result, "buckets"), "time"),
                step_ns = json_member_integer(result, "stepNs");
        int64_t since_ns = member_time_ns(result, "since"), until_ns = member_time_ns(result, "until");
        bool built =
                json_add_time(climb, "since", MAX(start_ns + best.first * step_ns - LEAD_NS, since_ns)) &&
                json_add_time(climb, "until", MIN(start_ns + (best.last + 1) * step_ns, until_ns)) &&
                json_add_text(climb, "name", json_member_text(best.series, "name")) &&
                json_add(climb, "select", cJSON_Duplicate(json_member(best.series, "select"), true)) &&
                json_add(climb, "from", cJSON_CreateNumber(best.from)) &&
                json_add(climb, "to", cJSON_CreateNumber(best.to));
        return built ? 0 : -ENOMEM;
}
