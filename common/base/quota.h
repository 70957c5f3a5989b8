/* Bounds what one task allocates, however its input is made. While a thread is under a quota, large
 * arrays and buffers grow, and ELF tables are read, only as far as it grants. */
#pragma once

#include "common/base/macro.h"

/* More than the sections that are read of a file and its debug files. */
#define QUOTA_MAX_OWNERS 64

typedef struct Quota {
        bool (*grant)(void *userdata, size_t bytes);
        void *userdata;
        size_t taken_bytes; /* freeing gives nothing back, so this is at least the peak */
        bool was_refused;   /* then the task's result lacks something, whatever it returned */
        const void *owners[QUOTA_MAX_OWNERS];
        size_t owner_count;
} Quota;

/* For the calling thread, until the next call. NULL lifts it. */
void quota_impose(Quota *quota);

/* To be asked before allocating. Always true for a thread that is under no quota. */
bool quota_take(size_t bytes);

/* For what a library allocates at the first use of `owner`, and keeps. */
bool quota_take_once(const void *owner, size_t bytes);
/* To be called when the library has freed owners, whose addresses may then come again. */
void quota_forget_owners(void);
