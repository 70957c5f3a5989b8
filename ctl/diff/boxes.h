/* The boxes of a picture as `--flame` prints them, and as the page of `view` draws them: depth
 * first, with the widest of each caller's first. A zeroed list is empty. */
#pragma once

#include "common/base/json.h"
#include "convert/write/picture/picture.h"

typedef struct BoxList {
        Picture picture;
        ARRAY(uint32_t) order;
} BoxList;

void box_list_deinit(BoxList *list);

/* Keeps the widest boxes, up to so many branches, or for 0 all that a browser can hold. What else a box calls
 * becomes one box below it, so all totals stay. */
int box_list_choose(BoxList *list, size_t max_branches);

/* Prints `result` with the member `flame`, which has an array for each figure, since there may be millions.
 */
int box_list_print_json(const BoxList *list, const cJSON *result);

/* As the nodes of a report's tree. Those of a diff also have `baseInclusive` and `withinNoise`. */
int box_list_to_nodes(const BoxList *list, cJSON *nodes);
