#include "daemon/runtimes/dotnet/thinning.h"

#include "common/base/clock.h"
#include "common/base/hash.h"

/* So many beyond the rate are kept as they are: about a gigabyte's worth. */
#define BURST_SAMPLES 10000
/* Past that, the least weight doubles with each so many that are kept. It starts below the runtime's own. */
#define SAMPLES_PER_DOUBLING 64
#define FIRST_STEP_BITS 16
#define LAST_STEP_BITS 40

/* The chance depends only on earlier samples, or the sums would be biased. */
uint64_t thinning_weigh(Thinning *thinning, uint64_t size_bytes, int64_t time_ns, double kept_per_sec) {
        double repaid = kept_per_sec * (double) MAX(time_ns - thinning->latest_ns, 0) / NS_PER_SEC;

        thinning->latest_ns = MAX(thinning->latest_ns, time_ns);
        thinning->debt = MAX(thinning->debt - repaid, 0);

        double excess = thinning->debt - BURST_SAMPLES;
        double bits = excess > 0 ? MIN(FIRST_STEP_BITS + excess / SAMPLES_PER_DOUBLING, LAST_STEP_BITS) : 0;
        uint64_t step_bytes = UINT64_C(1) << (unsigned) bits;
        uint64_t draw = hash_u64(hash_u64(thinning->draw_count++, thinning->seed), thinning->seed);
        if (draw % step_bytes >= size_bytes)
                return 0;

        thinning->debt++;
        return MAX(size_bytes, step_bytes);
}
