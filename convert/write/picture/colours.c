#include "convert/write/picture/colours.h"

#include "common/nettrace/universal.h"

#define GROUP_RGB 0xd5d9e0
/* Neighbours of one module are easier to tell apart in a few tints of its hue. */
#define TINTS 3
#define TINT_PERCENT 14

/* The modules with the widest boxes get one each, in this order. */
static const uint32_t module_hues[] = {
        0xf6c350, 0x7fb8ec, 0x8fd08a, 0xc9a4e6, 0x6fd0c8, 0xf29fbd, 0xc3cf62
};
#define KERNEL_RGB 0xf5925e
#define OTHER_MODULES_RGB 0xcdb9a0

enum {
        HUE_KERNEL = ELEMENTSOF(module_hues),
        HUE_OTHERS,
        HUE_COUNT,
        COLOUR_GROUP = HUE_COUNT * TINTS,
};

typedef enum Change {
        CHANGE_GONE,
        CHANGE_HALVED,
        CHANGE_LESS,
        CHANGE_NOISE_LESS,
        CHANGE_SLIGHT,
        CHANGE_NOISE_MORE,
        CHANGE_MORE,
        CHANGE_DOUBLED,
        CHANGE_NEW,
        CHANGE_COUNT,
} Change;

static uint32_t tint(uint32_t rgb, uint32_t white_percent) {
        uint32_t tinted = 0;

        for (unsigned shift = 0; shift < 24; shift += 8) {
                uint32_t channel = rgb >> shift & 0xff;
                tinted |= (channel + (0xff - channel) * white_percent / 100) << shift;
        }
        return tinted;
}

static bool are_equal(Bytes a, Bytes b) {
        return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static size_t hue_of(Palette *palette, Bytes name) {
        const uint8_t *mark = memchr(name.data, '!', name.size);
        Bytes module = mark && mark > name.data ? (Bytes){ name.data, (size_t) (mark - name.data) }
                                                : bytes_of_text("no module");
        size_t hue = are_equal(module, bytes_of_text(KERNEL_MAPPING_NAME)) ? HUE_KERNEL : 0;

        for (; hue < HUE_OTHERS; hue += hue + 1 == HUE_KERNEL ? 2 : 1) {
                Bytes *meaning = &palette->colours[hue * TINTS].meaning;
                if (meaning->size == 0)
                        *meaning = module;
                if (are_equal(*meaning, module))
                        return hue;
        }
        palette->colours[hue * TINTS].meaning = bytes_of_text("other modules");
        return hue;
}

static Palette colour_by_module(Picture *picture) {
        Palette palette = { .colours[COLOUR_GROUP].rgb = GROUP_RGB, .count = COLOUR_GROUP + 1 };

        for (uint32_t index = 0; index < COLOUR_GROUP; index++) {
                uint32_t hue = index / TINTS;
                palette.colours[index].rgb = tint(hue < HUE_KERNEL    ? module_hues[hue]
                                                  : hue == HUE_KERNEL ? KERNEL_RGB
                                                                      : OTHER_MODULES_RGB,
                                                  index % TINTS * TINT_PERCENT);
        }
        ARRAY_FOREACH(box, &picture->boxes)
                box->colour =
                        box->is_group
                                ? COLOUR_GROUP
                                : (uint8_t) (hue_of(&palette, interner_get(&picture->names, box->name)) *
                                                     TINTS +
                                             box->name % TINTS);
        return palette;
}

static Change change_of(const Box *box) {
        uint64_t base = box->base.total.value, now = box->now.total.value;

        if (MAX(base, now) - MIN(base, now) <= base / 50)
                return CHANGE_SLIGHT;
        if (now < base)
                return box->is_noise     ? CHANGE_NOISE_LESS
                       : now == 0        ? CHANGE_GONE
                       : now <= base / 2 ? CHANGE_HALVED
                                         : CHANGE_LESS;
        return box->is_noise     ? CHANGE_NOISE_MORE
               : base == 0       ? CHANGE_NEW
               : base <= now / 2 ? CHANGE_DOUBLED
                                 : CHANGE_MORE;
}

static Palette colour_by_change(Picture *picture) {
        ARRAY_FOREACH(box, &picture->boxes)
                box->colour = (uint8_t) change_of(box);

        return (Palette){
                .count = CHANGE_COUNT,
                .colours = {
                        [CHANGE_GONE] = { 0x4f93e6, bytes_of_text("gone") },
                        [CHANGE_HALVED] = { 0x7fb2f0, bytes_of_text("half or less") },
                        [CHANGE_LESS] = { 0xadcff7, bytes_of_text("less") },
                        [CHANGE_NOISE_LESS] = { 0xdbe3ee, bytes_of_text("less, within noise") },
                        [CHANGE_SLIGHT] = { 0xe2e2e2, bytes_of_text("same within 2%") },
                        [CHANGE_NOISE_MORE] = { 0xeededb, bytes_of_text("more, within noise") },
                        [CHANGE_MORE] = { 0xf9bcb0, bytes_of_text("more") },
                        [CHANGE_DOUBLED] = { 0xf59483, bytes_of_text("double or more") },
                        [CHANGE_NEW] = { 0xee6a58, bytes_of_text("new") },
                },
        };
}

Palette colours_choose(Picture *picture) {
        return picture->is_diff ? colour_by_change(picture) : colour_by_module(picture);
}
