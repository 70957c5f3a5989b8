#include "ctl/diff/change-picture.h"

#include "common/base/log.h"
#include "convert/write/picture/caption.h"
#include "convert/write/picture/svg-picture.h"
#include "ctl/diff/changes.h"

static int add_stacks(Picture *picture, const StackDiff *diff) {
        for (uint32_t id = 0; id < diff->values.count; id++) {
                Bytes stack = interner_get(&diff->stacks, id);
                const uint32_t *names = (const void *) stack.data;
                uint32_t box = ROOT_BOX;

                FOREACH_ARRAY(name, names, stack.size / sizeof *names)
                        if (picture_descend(picture, interner_get(&diff->names, *name), &box) < 0)
                                return -ENOMEM;
                picture_weigh(picture, box, diff->values.items[id].current, diff->values.items[id].base);
        }
        return picture_arrange(picture);
}

static void mark_noise(Picture *picture, const NoiseTest *test, double base_scale) {
        ARRAY_FOREACH(box, &picture->boxes) {
                Weight base = box->base.total, now = box->now.total;
                box->is_noise =
                        test->knows_noise &&
                        noise_explains(test,
                                       (double[]){ (double) base.value / base_scale, (double) now.value },
                                       (double[]){ (double) base.samples, (double) now.samples });
        }
}

static void describe(Picture *picture, const cJSON *base, const cJSON *current, double base_scale) {
        caption_set_title(picture, current, NULL);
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
        if (add_stacks(&picture, diff) < 0)
                return -ENOMEM;

        NoiseTest test = noise_test_make(base, current, picture.boxes.count);
        double base_scale = test.seconds[CURRENT] / test.seconds[BASE];
        mark_noise(&picture, &test, base_scale);
        describe(&picture, base, current, base_scale);

        output->max_bytes = SVG_MAX_BYTES;
        int r = svg_picture_write(&picture, as_page, output, &warnings, error);
        if (warnings.texts.size > 0)
                log_warning("%s", (const char *) warnings.texts.data);
        return r;
}
