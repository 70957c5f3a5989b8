/* Compares two results of Report, function by function. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/base/json.h"
#include "convert/stream/event.h"

/* What each side's weights are divided by: the time that it holds. If either tells none, totals are compared.
 */
typedef struct DiffScale {
        double base_seconds, seconds;
        bool is_rate;
} DiffScale;

DiffScale diff_scale(const cJSON *base, const cJSON *current);

bool diff_is_of_waits(const cJSON *report);

/* False for numbers that do not tell how many samples they stand for, and for waits, of which a single one
 * may be the whole change: then every change is listed. */
bool diff_knows_noise(const cJSON *report);

/* A name without what a new build changes in it: a library's version, and the number of a copy made by LLVM.
 */
void diff_make_key(Bytes name, Buffer *key);

typedef enum DiffSide {
        BASE,
        CURRENT,
        SIDE_COUNT,
} DiffSide;

/* Tells a change from chance, among so many comparisons. Plain data. */
typedef struct NoiseTest {
        bool knows_noise;
        double seconds[SIDE_COUNT], usual_period[SIDE_COUNT];
        double needed_surprise;
        double max_period_bytes; /* 0 unless the samples are of bytes, and so weigh unequally */
} NoiseTest;

NoiseTest noise_test_make(const cJSON *base, const cJSON *current, size_t comparisons);

/* The weights are as they were recorded, and not scaled. */
bool noise_explains(const NoiseTest *test, const Weight weights[SIDE_COUNT]);

/* Appends the functions that changed by more than sampling can explain, the largest change first.
 * Returns how many others there are. */
int changes_list(const cJSON *base, const cJSON *current, bool inclusive, cJSON *list);
