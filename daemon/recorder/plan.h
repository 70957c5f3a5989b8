/* What one recording is to do: the settings, with a boost on top of them if there is one. It owns all its
 * parts. */
#pragma once

#include "daemon/recorder/recording.h"
#include "daemon/settings/settings.h"

typedef struct Plan {
        Settings settings;
        PidList roots; /* in place of the scope's pids */
        /* A part of the scope that is sampled faster than the rest; the frequency is 0 if there is none. */
        Scope fast_scope;
        unsigned fast_frequency;
} Plan;

void plan_deinit(Plan *plan);

/* Puts a plan that has a boost's settings and roots on top of what is being recorded. */
int plan_keep_recording(Plan *plan, const Settings *base, const PidList *base_roots);

/* The part of the scope whose allocations are sampled, or NULL. */
const Scope *plan_allocation_scope(const Plan *plan);

/* All but the callbacks. The result points into the plan. */
RecordingOptions plan_options(const Plan *plan, bool extras_may_fail);
