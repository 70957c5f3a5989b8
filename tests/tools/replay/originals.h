/* Captured samples, and how to pass them off as those of another process of the same program. That one has
 * its code at other addresses, so every word that points into code is moved. The originals must still run. */
#pragma once

#include "daemon/records/record.h"

typedef struct Originals Originals;

/* A process that replays the samples of the original that runs its program. */
typedef struct StandIn StandIn;

int originals_load(const char *path, Originals **ret);
void originals_free(Originals *originals);

/* Gives NULL if no original runs the process's program. Free it with free(), before the originals. */
int stand_in_new(Originals *originals, uint32_t pid, StandIn **ret);

/* The original's next sample, with no time, CPU or period yet. NULL if memory ran out. */
CapturedRecord *stand_in_next_sample(const StandIn *stand_in);
