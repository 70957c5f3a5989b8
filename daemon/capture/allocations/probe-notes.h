/* What the user is told of the probes on allocators. */
#pragma once

#include "common/base/buffer.h"
#include "daemon/capture/allocations/prober.h"

void probe_note_shortfall(Shortfall kind, const ShortfallCount *count, Buffer *note);
void probe_note_finding(const GuardFinding *finding, double max_percent, Error *note);
