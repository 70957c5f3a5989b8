#include "ctl/show/peak.h"

#include <math.h>

#include "common/base/array.h"
#include "ctl/cli/times.h"

/* Above the usual load, by all of these. */
#define MIN_RATIO 1.3
#define MIN_EXCESS_CPUS 0.05
#define MIN_SIGMAS 5
/* For a normal distribution. */
#define SIGMAS_PER_MEDIAN_DEVIATION 1.4826
/* With more other stretches of about its height, it is the load's rhythm. */
#define MAX_RIVALS 2
#define RIVAL_SHARE 0.7

typedef struct Loads {
        double *values;
        double *loads; /* 0 for a sliver of a bucket, which says little */
        double *held_ns;
        size_t count, top;
        double usual;     /* the median */
        double deviation; /* the median distance from that, outside the highest stretch */
} Loads;

typedef struct Stretch {
        size_t first, last;
} Stretch;

static void loads_deinit(Loads *loads) {
        free(loads->values);
        free(loads->loads);
        free(loads->held_ns);
}

double *timeline_values(const cJSON *result, const cJSON *series) {
        const cJSON *list = json_member(result, "series"), *each, *value;
        size_t count = (size_t) cJSON_GetArraySize(json_member(result, "buckets"));
        double *values = calloc(count + 1, sizeof *values);

        cJSON_ArrayForEach(each, list) {
                const cJSON *own = values && (!series || each == series) ? json_member(each, "values") : NULL;
                size_t index = 0;
                cJSON_ArrayForEach(value, own)
                        if (index < count)
                                values[index++] += value->valuedouble;
        }
        return values;
}

double timeline_load(const cJSON *result, double value, int64_t held_ns) {
        return value * (double) json_member_integer(json_member(result, "axis"), "scale") /
               (double) MAX(held_ns, 1);
}

static int compare_doubles(const void *a, const void *b) {
        return CMP(*(const double *) a, *(const double *) b);
}

static double median(double *numbers, size_t count) {
        qsort(numbers, count, sizeof *numbers, compare_doubles);
        return numbers[count / 2];
}

/* It takes the buckets that the rise begins and ends in. */
static Stretch stretch_around(const Loads *loads, size_t at) {
        double edge = loads->usual + (loads->loads[loads->top] - loads->usual) / 4;
        Stretch stretch = { .first = at, .last = at };

        while (stretch.first > 0 && loads->loads[stretch.first - 1] > edge)
                stretch.first--;
        while (stretch.last + 1 < loads->count && loads->loads[stretch.last + 1] > edge)
                stretch.last++;
        return stretch;
}

static int loads_init(Loads *loads, const cJSON *result) {
        const cJSON *buckets = json_member(result, "buckets"), *bucket;
        size_t room = (size_t) cJSON_GetArraySize(buckets) + 1, whole_count = 0;
        int64_t step_ns = json_member_integer(result, "stepNs");
        _cleanup_free_ double *whole = calloc(room, sizeof *whole);

        *loads = (Loads){ .values = timeline_values(result, NULL),
                          .loads = calloc(room, sizeof(double)),
                          .held_ns = calloc(room, sizeof(double)) };
        if (!whole || !loads->values || !loads->loads || !loads->held_ns)
                return -ENOMEM;

        cJSON_ArrayForEach(bucket, buckets) {
                int64_t held_ns = json_member_integer(bucket, "heldNs");
                size_t at = loads->count++;
                loads->held_ns[at] = (double) held_ns;
                if (loads->held_ns[at] * 2 >= (double) step_ns)
                        whole[whole_count++] = loads->loads[at] =
                                timeline_load(result, loads->values[at], held_ns);
                loads->top = loads->loads[at] > loads->loads[loads->top] ? at : loads->top;
        }
        loads->usual = median(whole, whole_count);

        Stretch highest = stretch_around(loads, loads->top);
        size_t other_count = 0;
        for (size_t at = 0; at < loads->count; at++)
                if (loads->held_ns[at] * 2 >= (double) step_ns && (at < highest.first || at > highest.last))
                        whole[other_count++] = fabs(loads->loads[at] - loads->usual);
        loads->deviation = median(whole, other_count);
        return 0;
}

/* The peak is one of them. */
static size_t count_high_stretches(const Loads *loads) {
        double high = loads->usual + (loads->loads[loads->top] - loads->usual) * RIVAL_SHARE;
        size_t count = 0;

        for (size_t at = 0; at < loads->count; at++)
                if (loads->loads[at] >= high) {
                        count++;
                        at = stretch_around(loads, at).last;
                }
        return count;
}

/* Whether sampling alone could have put so many samples there. The root of such a count has a sigma of a
 * half, whatever its mean. Where the usual count is below 1, the median tells only that. */
static bool may_be_chance(const cJSON *result, const Loads *loads, Stretch stretch) {
        double samples = (double) json_member_integer(result, "samples"),
               total = fmax(json_member(result, "total") ? json_member(result, "total")->valuedouble : 0, 1),
               found = 0, expected = 0;

        for (size_t at = stretch.first; at <= stretch.last; at++) {
                found += loads->values[at];
                expected += loads->usual * loads->held_ns[at] / timeline_load(result, 1, 1);
        }
        expected = fmax(expected * samples / total, 1);
        return 2 * (sqrt(found * samples / total) - sqrt(expected)) < MIN_SIGMAS;
}

static bool stands_out(const cJSON *result, const Loads *loads, Stretch stretch) {
        double top = loads->loads[loads->top], excess = top - loads->usual;

        return top >= loads->usual * MIN_RATIO &&
               excess > (json_member(result, "time") ? MIN_EXCESS_CPUS : 0) &&
               excess >= MIN_SIGMAS * SIGMAS_PER_MEDIAN_DEVIATION * loads->deviation &&
               !may_be_chance(result, loads, stretch) && count_high_stretches(loads) <= MAX_RIVALS + 1;
}

/* The one whose share of the stretch is furthest above its share of the whole. */
static const char *name_culprit(const cJSON *result, Stretch stretch, size_t count) {
        const cJSON *list = json_member(result, "series"), *series, *value;
        double share = (double) (stretch.last - stretch.first + 1) / (double) count, most = 0;
        const char *name = NULL;

        cJSON_ArrayForEach(series, list) {
                const cJSON *values = json_member(series, "values");
                double excess = 0;
                size_t at = 0;
                cJSON_ArrayForEach(value, values) {
                        excess += value->valuedouble * ((at >= stretch.first && at <= stretch.last) - share);
                        at++;
                }
                if (excess > most) {
                        most = excess;
                        name = json_member_text(series, "name");
                }
        }
        return name;
}

int peak_add(cJSON *result) {
        _cleanup_(loads_deinit) Loads loads = { 0 };
        if (loads_init(&loads, result) < 0)
                return -ENOMEM;

        Stretch stretch = stretch_around(&loads, loads.top);
        if (!stands_out(result, &loads, stretch))
                return json_add_text(result, "peak", NULL) ? 0 : -ENOMEM;

        cJSON *peak = cJSON_AddObjectToObject(result, "peak");
        int64_t start_ns = member_time_ns(json_member(result, "buckets")->child, "time"),
                step_ns = json_member_integer(result, "stepNs");
        double top = loads.loads[loads.top];
        bool is_time = json_member(result, "time");
        bool built = json_add_time(peak, "since", start_ns + (int64_t) stretch.first * step_ns) &&
                     json_add_time(peak, "until", start_ns + (int64_t) (stretch.last + 1) * step_ns) &&
                     json_add(peak, "load", cJSON_CreateNumber(top)) &&
                     json_add(peak, "usualLoad", cJSON_CreateNumber(loads.usual)) &&
                     json_add(peak, "cpus", cJSON_CreateNumber(is_time ? top : 0)) &&
                     json_add(peak, "usualCpus", cJSON_CreateNumber(is_time ? loads.usual : 0)) &&
                     json_add_text(peak, "name", name_culprit(result, stretch, loads.count));
        return built ? 0 : -ENOMEM;
}
