/* One HTML file that is speedscope with a profile inside. tracectl puts it together, since the daemon's
 * converter can open no file: the job writes speedscope's JSON to `profile_fd`, and the page is written
 * around that. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"
#include "convert/stream/output.h"

typedef struct SpeedscopePage {
        Output output; /* what is pending is all that comes before the job's part */
        int profile_fd;
} SpeedscopePage;

#define SPEEDSCOPE_PAGE_NONE ((SpeedscopePage){ .profile_fd = -1 })

/* Reads speedscope, and turns the job's parameters into those for the profile inside. The caller deinits the
 * page, whatever the result. */
int speedscope_page_init(SpeedscopePage *page, cJSON *parameters, Error *error);
void speedscope_page_deinit(SpeedscopePage *page);

/* After the job, whose result then tells of the page. */
int speedscope_page_write(SpeedscopePage *page, int fd, cJSON *result, Error *error);
