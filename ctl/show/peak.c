#include "ctl/show/peak.h"

#include "common/base/array.h"
#include "ctl/cli/times.h"

/* Above the usual load, by both. */
#define MIN_RATIO 1.3
#define MIN_EXCESS_CPUS 0.05

double bucket_cpus(const cJSON *bucket, int64_t cpu_ns) {
        return (double) cpu_ns / (double) MAX(json_member_integer(bucket, "heldNs"), 1);
}

static int compare_doubles(const void *a, const void *b) {
        return CMP(*(const double *) a, *(const double *) b);
}

/* The one whose share of the stretch is furthest above its share of the whole. */
static const char *name_culprit(const cJSON *result, int first, int last) {
        const cJSON *list = json_member(result, "series"), *series;
        const char *name = NULL;
        double most_ns = 0;

        cJSON_ArrayForEach(series, list) {
                const cJSON *values = json_member(series, "cpuNs");
                double excess_ns = -(double) json_member_integer(series, "totalNs") * (last - first + 1) /
                                   cJSON_GetArraySize(values);
                for (int i = first; i <= last; i++)
                        excess_ns += (double) json_array_number(values, i);
                if (excess_ns > most_ns) {
                        most_ns = excess_ns;
                        name = json_member_text(series, "name");
                }
        }
        return name;
}

int peak_add(cJSON *result) {
        const cJSON *buckets = json_member(result, "buckets"), *bucket;
        int64_t step_ns = json_member_integer(result, "stepNs");
        int count = cJSON_GetArraySize(buckets), held_count = 0, top = 0, index = 0;
        _cleanup_free_ double *cpus = calloc(2 * (size_t) count + 1, sizeof *cpus);
        if (!cpus)
                return -ENOMEM;

        /* A sliver of a bucket says little. */
        double *sorted = cpus + count;
        cJSON_ArrayForEach(bucket, buckets) {
                if (2 * json_member_integer(bucket, "heldNs") >= step_ns)
                        sorted[held_count++] = cpus[index] =
                                bucket_cpus(bucket, json_member_integer(bucket, "cpuNs"));
                top = cpus[index] > cpus[top] ? index : top;
                index++;
        }
        qsort(sorted, (size_t) held_count, sizeof *sorted, compare_doubles);

        double usual = sorted[held_count / 2];
        if (cpus[top] < usual * MIN_RATIO ||
            cpus[top] <= usual + (json_member(result, "time") ? MIN_EXCESS_CPUS : 0))
                return json_add_text(result, "peak", NULL) ? 0 : -ENOMEM;

        /* It takes the buckets that the rise begins and ends in. */
        int first = top, last = top;
        double edge = usual + (cpus[top] - usual) / 4;
        while (first > 0 && cpus[first - 1] > edge)
                first--;
        while (last + 1 < count && cpus[last + 1] > edge)
                last++;

        cJSON *peak = cJSON_AddObjectToObject(result, "peak");
        int64_t start_ns = member_time_ns(buckets->child, "time");
        bool built = json_add_time(peak, "since", start_ns + first * step_ns) &&
                     json_add_time(peak, "until", start_ns + (last + 1) * step_ns) &&
                     json_add(peak, "cpus", cJSON_CreateNumber(cpus[top])) &&
                     json_add(peak, "usualCpus", cJSON_CreateNumber(usual)) &&
                     json_add_text(peak, "name", name_culprit(result, first, last));
        return built ? 0 : -ENOMEM;
}
