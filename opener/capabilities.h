/* The calling thread's capabilities. Threads that it starts later have the same. */
#pragma once

#include <linux/capability.h>

#include "common/base/macro.h"

#define CAPABILITY(number) (UINT64_C(1) << (number))

typedef struct Capabilities {
        uint64_t effective, permitted, inheritable;
} Capabilities;

/* None, if they can't be read. */
Capabilities capabilities_get(void);
int capabilities_set(Capabilities capabilities);

/* For good: no program that is run gives them back. */
int capabilities_drop(uint64_t unwanted);
