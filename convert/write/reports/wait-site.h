/* Finds where a program waited: the innermost frame of a stack that is the program's own, and not the
 * kernel's, the C library's or a runtime's. A zeroed one is empty. */
#pragma once

#include "convert/write/reports/rows.h"

typedef struct WaitSites {
        ARRAY(uint8_t) layers; /* by frame */
} WaitSites;

void wait_sites_deinit(WaitSites *sites);

/* Gives an index in the stack that was named last. */
int wait_site_find(WaitSites *sites, const Profile *profile, size_t *ret_index);
