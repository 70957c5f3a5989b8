/* Visits processes and all their descendants, while those go on starting others. */
#pragma once

#include "common/base/error.h"
#include "daemon/base/pid-list.h"

/* It must make the process's future children join by themselves. Returns how much of it was new. */
typedef int JoinProcess(uint32_t pid, void *userdata, Error *error);

/* `found` gets all that were met. */
int family_walk(const PidList *roots, JoinProcess *join, void *userdata, Error *error, PidList *found);
