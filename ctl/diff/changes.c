#include "ctl/diff/changes.h"

#include <math.h>

#include "common/base/clock.h"
#include "common/base/interner.h"
#include "common/base/value-types.h"
#include "convert/stream/catalog.h"

/* The chance that two samplings of one load show any change at all. */
#define FALSE_ALARM_CHANCE 0.001
/* Memory's samplers take a big allocation as it is. So a sample that outweighs both of these, the second in
 * the quieter side's usual samples, is no luck of the draw. */
#define MAX_PERIOD_BYTES (16 * MIB)
#define MAX_USUAL_PERIODS 4

typedef struct Change {
        const char *name;
        Weight weights[SIDE_COUNT];
        double per_second;
} Change;

typedef struct Changes {
        Interner keys;
        ARRAY(Change) list;
        Buffer key;
} Changes;

static void changes_deinit(Changes *changes) {
        interner_deinit(&changes->keys);
        ARRAY_DEINIT(&changes->list);
        buffer_deinit(&changes->key);
}

DiffScale diff_scale(const cJSON *base, const cJSON *current) {
        int64_t base_ns = json_member_integer(base, "heldNs"), ns = json_member_integer(current, "heldNs");

        if (base_ns == 0 || ns == 0)
                return (DiffScale){ .base_seconds = 1, .seconds = 1 };
        return (DiffScale){ .base_seconds = (double) base_ns / NS_PER_SEC,
                            .seconds = (double) ns / NS_PER_SEC,
                            .is_rate = true };
}

bool diff_is_of_waits(const cJSON *report) {
        const char *time = json_member_text(report, "time") ?: "";
        return streq(time, "blocked") || streq(time, "wall");
}

bool diff_knows_noise(const cJSON *report) {
        const char *unit = json_member_text(report, "unit") ?: "";
        return !streq(unit, UNIT_UNNAMED) && !streq(unit, UNIT_MILLIONTHS) && !diff_is_of_waits(report) &&
               !json_member_text(report, "weight");
}

void diff_make_key(Bytes name, Buffer *key) {
        const uint8_t *end = name.data + name.size, *function = memchr(name.data, '!', name.size) ?: end,
                      *version = memmem(name.data, (size_t) (function - name.data), ".so.", strlen(".so.")),
                      *copy = memmem(function, (size_t) (end - function), ".llvm.", strlen(".llvm."));

        buffer_clear(key);
        buffer_append(key, name.data, (size_t) ((version ? version + strlen(".so") : function) - name.data));
        buffer_append(key, function, (size_t) ((copy ?: end) - function));
}

static int add_side(Changes *changes, const cJSON *report, int side, bool inclusive) {
        const cJSON *functions = json_member(report, "functions"), *function;

        cJSON_ArrayForEach(function, functions) {
                const char *name = json_member_text(function, "name") ?: "";
                int64_t samples =
                        json_member_integer(function, inclusive ? "inclusiveSamples" : "exclusiveSamples");
                uint32_t id;
                if (samples == 0)
                        continue;

                diff_make_key(bytes_of_text(name), &changes->key);
                int r = buffer_text(&changes->key)
                                ? interner_put(&changes->keys, changes->key.data, changes->key.size, &id)
                                : -ENOMEM;
                if (r < 0 || (r > 0 && ARRAY_APPEND(&changes->list, (Change){ 0 }) < 0))
                        return -ENOMEM;

                Change *change = &changes->list.items[id];
                change->name = name;
                int64_t value = json_member_integer(function, inclusive ? "inclusive" : "exclusive"),
                        grain = json_member_integer(function,
                                                    inclusive ? "inclusiveGrain" : "exclusiveGrain");
                weight_add(&change->weights[side], (Weight){ .samples = (uint64_t) samples,
                                                             .value = (uint64_t) value,
                                                             .squares = (double) value * (double) grain });
        }
        return 0;
}

/* How many samples of one weight would tell as much: a few heavy ones among many light ones are few. */
static double effective_samples(const NoiseTest *test, Weight weight) {
        double value = (double) weight.value, samples = (double) weight.samples;

        if (test->max_period_bytes == 0 || weight.squares < 1)
                return samples;
        return fmax(fmin(value * value / weight.squares, samples), value / test->max_period_bytes);
}

/* Were the function's rate the same, its samples would split between the sides as their chances to be sampled
 * do. The chance of a split this far from that is below 2 exp(-surprise), however few the samples (Chernoff).
 */
static double surprise_of(const NoiseTest *test, const Weight weights[]) {
        const double samples[] = { effective_samples(test, weights[BASE]),
                                   effective_samples(test, weights[CURRENT]) };
        double chances[SIDE_COUNT], surprise = 0;

        for (int side = 0; side < SIDE_COUNT; side++)
                chances[side] = test->seconds[side] /
                                MAX(samples[side] > 0 ? (double) weights[side].value / samples[side]
                                                      : test->usual_period[side],
                                    1);
        for (int side = 0; side < SIDE_COUNT; side++) {
                double expected = (samples[BASE] + samples[CURRENT]) * chances[side] /
                                  (chances[BASE] + chances[CURRENT]);
                if (samples[side] > 0)
                        surprise += samples[side] * log(samples[side] / expected);
        }
        return surprise;
}

/* A focus may have left no samples to tell it. */
static double period_of(const cJSON *report) {
        const cJSON *all = json_member(report, "beforeFocus");
        return (double) (all ? json_member_integer(all, "value") : json_member_integer(report, "total")) /
               (double) MAX(json_member_integer(all ?: report, "samples"), 1);
}

static bool is_of_bytes(const cJSON *report) {
        return streq(json_member_text(report, "unit") ?: "", UNIT_BYTES);
}

NoiseTest noise_test_make(const cJSON *base, const cJSON *current, size_t comparisons) {
        DiffScale scale = diff_scale(base, current);
        double then = period_of(base), now = period_of(current);

        return (NoiseTest){ .knows_noise = diff_knows_noise(current),
                            .seconds = { scale.base_seconds, scale.seconds },
                            .usual_period = { then, now },
                            .needed_surprise = log(2 * (double) MAX(comparisons, 1) / FALSE_ALARM_CHANCE),
                            .max_period_bytes =
                                    is_of_bytes(current)
                                            ? fmax(MAX_PERIOD_BYTES, MAX_USUAL_PERIODS * fmin(then, now))
                                            : 0 };
}

static double rate_of(const Weight weights[], const double seconds[], DiffSide side) {
        return (double) weights[side].value / seconds[side];
}

bool noise_explains(const NoiseTest *test, const Weight weights[SIDE_COUNT]) {
        return test->knows_noise
                       ? surprise_of(test, weights) <= test->needed_surprise
                       : rate_of(weights, test->seconds, BASE) == rate_of(weights, test->seconds, CURRENT);
}

static int compare_changes(const void *a, const void *b) {
        const Change *x = a, *y = b;
        int by_size = CMP(fabs(y->per_second), fabs(x->per_second));
        return by_size ?: CMP(y->per_second, x->per_second) ?: strcmp(x->name, y->name);
}

/* The older member is whole, and 0 for bytes. */
static bool add_rate(cJSON *item, const char *key, const char *older_key, double rate, bool is_bytes) {
        return json_add(item, key, cJSON_CreateNumber(rate)) &&
               json_add_integer(item, older_key, is_bytes ? 0 : llround(rate));
}

static bool add_change(cJSON *list, const Change *change, const double seconds[], bool is_bytes) {
        cJSON *item = cJSON_CreateObject();
        return json_add(list, NULL, item) && json_add_text(item, "name", change->name) &&
               add_rate(item, "change", "changeNsPerSec", change->per_second, is_bytes) &&
               add_rate(item, "base", "baseNsPerSec", rate_of(change->weights, seconds, BASE), is_bytes) &&
               add_rate(item, "now", "nsPerSec", rate_of(change->weights, seconds, CURRENT), is_bytes) &&
               json_add_integer(item, "baseSamples", (int64_t) change->weights[BASE].samples) &&
               json_add_integer(item, "samples", (int64_t) change->weights[CURRENT].samples);
}

int changes_list(const cJSON *base, const cJSON *current, bool inclusive, cJSON *list) {
        _cleanup_(changes_deinit) Changes changes = { 0 };
        int within_noise = 0;

        if (add_side(&changes, base, BASE, inclusive) < 0 ||
            add_side(&changes, current, CURRENT, inclusive) < 0)
                return -ENOMEM;

        NoiseTest test = noise_test_make(base, current, changes.list.count);
        ARRAY_FOREACH(change, &changes.list)
                change->per_second = rate_of(change->weights, test.seconds, CURRENT) -
                                     rate_of(change->weights, test.seconds, BASE);
        ARRAY_SORT(&changes.list, compare_changes);
        ARRAY_FOREACH(change, &changes.list)
                if (noise_explains(&test, change->weights))
                        within_noise++;
                else if (!add_change(list, change, test.seconds, is_of_bytes(current)))
                        return -ENOMEM;
        return within_noise;
}
