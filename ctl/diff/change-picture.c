#include "ctl/diff/change-picture.h"

#include <math.h>

#include "common/base/log.h"
#include "convert/write/picture/caption.h"
#include "convert/write/picture/svg-picture.h"
#include "ctl/diff/changes.h"

void change_picture_mark_noise(Picture *picture, const cJSON *base, const cJSON *current) {
        NoiseTest test = noise_test_make(base, current, picture->boxes.count);
        double applied_scale = picture->base_scale > 0 ? 1 : test.seconds[CURRENT] / test.seconds[BASE];

        ARRAY_FOREACH(box, &picture->boxes) {
                Weight weights[SIDE_COUNT] = { [BASE] = box->base.total, [CURRENT] = box->now.total };
                weights[BASE].value = (uint64_t) fmin(round((double) weights[BASE].value / applied_scale),
                                                      (double) (INT64_MAX / 2));
                box->is_noise = test.knows_noise && noise_explains(&test, weights);
        }
}

static void describe(Picture *picture, const cJSON *base, const cJSON *current, double base_scale) {
        caption_set_title(picture, current);
        caption_add_facts(picture, "Base: ", base);
        caption_add_facts(picture, "Now:  ", current);
        if (base_scale != 1)
                buffer_printf(
                        &picture->facts,
                        "The base's figures below are multiplied by %.4g, for the same length of time. ",
                        base_scale);
        buffer_append_text(&picture->facts,
                           "Each stack is as wide as its larger side, so what is gone still shows.");
        buffer_append_u8(&picture->facts, 0);
}

int change_picture_write(const StackDiff *diff, const cJSON *base, const cJSON *current, bool as_page,
                         Output *output, Error *error) {
        _cleanup_(picture_deinit) Picture picture = { .is_diff = true };
        _cleanup_(warnings_deinit) Warnings warnings = { 0 };
        if (stack_diff_draw(diff, &picture) < 0 || picture_arrange(&picture) < 0)
                return -ENOMEM;

        DiffScale scale = diff_scale(base, current);
        change_picture_mark_noise(&picture, base, current);
        describe(&picture, base, current, scale.seconds / scale.base_seconds);

        output->max_bytes = SVG_MAX_BYTES;
        int r = svg_picture_write(&picture, as_page, output, &warnings, error);
        if (warnings.texts.size > 0)
                log_warning("%s", (const char *) warnings.texts.data);
        return r;
}
