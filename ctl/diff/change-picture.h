/* The stacks of a diff as a flame graph, coloured by change. */
#pragma once

#include "common/base/json.h"
#include "ctl/diff/stacks.h"

/* Of a picture that is summed up. `base` and `current` are the results of the two jobs. */
void change_picture_mark_noise(Picture *picture, const cJSON *base, const cJSON *current);

/* The diff's base has been scaled. */
int change_picture_write(const StackDiff *diff, const cJSON *base, const cJSON *current, bool as_page,
                         Output *output, Error *error);
