/* The words of a picture, from the result of a job. Times are in UTC, as the picture's readers may be
 * anywhere. */
#pragma once

#include "common/base/json.h"
#include "convert/write/picture/picture.h"

/* "1.25 s", "40 ms", "1.2 KiB" or "1200 cycles". It is not escaped. */
void caption_append_weight(Buffer *out, const Picture *picture, uint64_t weight);

/* What is weighed and where, and the unit, for which the result must outlive the picture. */
void caption_set_title(Picture *picture, const cJSON *result);

/* The window and the totals, and the warnings. Each opens with the label, which may be empty. */
void caption_add_facts(Picture *picture, const char *label, const cJSON *result);
