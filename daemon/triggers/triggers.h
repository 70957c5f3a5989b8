/* Watches what Triggers= names. When one stays above its threshold, it pins the time around that and boosts.
 * It also pins what leads up to OOM kills. */
#pragma once

#include "daemon/recorder/recorder.h"

typedef struct Triggers Triggers;

/* It follows the recorder's settings as they change. The recorder must outlive it. */
int triggers_new(sd_event *event, Recorder *recorder, Triggers **ret);
void triggers_free(Triggers *triggers);
DEFINE_CLEANUP(Triggers *, triggers_free)
