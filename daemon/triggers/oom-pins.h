/* Pins the lead-up to OOM kills. All that it knows of earlier ones is in the pins' names, so a cool-down
 * outlasts a restart, and ends when its pin is removed. */
#pragma once

#include "daemon/settings/settings.h"
#include "daemon/store/pinboard.h"
#include "daemon/triggers/oom-incident.h"

/* Pins what led up to the kill, unless its owner cools down, and logs the command that shows it. `wall_ns` is
 * the kill's time. */
void oom_pins_take(Pinboard *board, const TriggerSettings *settings, const OomKill *kill, int64_t wall_ns);
