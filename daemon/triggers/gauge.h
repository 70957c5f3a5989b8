/* Reads what a trigger watches, from the kernel's own accounts: /proc for the host, and the cgroups of a
 * unit. */
#pragma once

#include "common/base/error.h"
#include "daemon/settings/rule.h"

typedef struct Gauge Gauge;

/* The rule must outlive it. */
int gauge_new(const TriggerRule *rule, Error *error, Gauge **ret);
void gauge_free(Gauge *gauge);

/* Since the last reading; 0 at the first. */
double gauge_read_percent(Gauge *gauge);
