/* Which CPUs the host has. */
#pragma once

#include "common/base/array.h"

typedef ARRAY(unsigned) CpuList;

/* Appends the CPUs that are online. */
int cpus_list_online(CpuList *cpus);

/* The highest number that a CPU can ever have, plus one. */
int cpus_count_possible(unsigned *ret);
