/* A flame graph, with a row for the groups of `--by` under the root. */
#include "convert/write/flame/flame.h"
#include "convert/write/picture/caption.h"
#include "convert/write/picture/svg-picture.h"

typedef struct SvgWriter {
        FlameWriter base;
        Picture picture;
} SvgWriter;

static int begin(Writer *writer, int64_t start_ns) {
        ((FlameWriter *) writer)->flame.timeline.slot_shift = SLOT_SHIFT_UNORDERED;
        /* The picture fits itself to the output's limit, and knows then what it left out. */
        writer->options.max_bytes = 0;
        return 0;
}

static int add(Writer *writer, const Event *event, Error *error) {
        return timeline_add(&((FlameWriter *) writer)->flame.timeline, writer, event);
}

static bool has_row(const Writer *writer, const Lane *lane) {
        const Catalog *catalog = writer->catalog;
        return writer->options.by != BY_ALL &&
               (lane->thread == NO_THREAD ||
                !process_is_none(catalog_process(catalog, catalog_thread(catalog, lane->thread)->process)));
}

static int add_slice(SvgWriter *svg, const Slice *slice) {
        Flame *flame = &svg->base.flame;
        Picture *picture = &svg->picture;
        const Lane *lane = &flame->lanes.items[slice->lane];
        uint32_t box = ROOT_BOX;

        if (has_row(&svg->base.writer, lane)) {
                if (picture_descend(picture, flame_lane_name(flame, lane), &box) < 0)
                        return -ENOMEM;
                picture->boxes.items[box].is_group = true;
        }
        if (flame_find_path(flame, slice->node) < 0)
                return -ENOMEM;
        ARRAY_FOREACH(node, &flame->path)
                if (picture_descend(picture, flame_node_name(flame, *node), &box) < 0)
                        return -ENOMEM;
        picture_weigh(picture, box, slice->weight, (Weight){ 0 });
        return 0;
}

static int draw(Writer *writer, Span window, Error *error) {
        SvgWriter *svg = (SvgWriter *) writer;

        ARRAY_FOREACH(slice, &svg->base.flame.timeline.slices)
                if (add_slice(svg, slice) < 0)
                        return -ENOMEM;
        return picture_sum_up(&svg->picture) ?: picture_arrange(&svg->picture)
                       ?: svg_picture_write(&svg->picture, false, &writer->output, writer->warnings, error);
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        static const FlameStyle style = { .draw = draw };
        SvgWriter *svg = (SvgWriter *) writer;

        /* The job adds its warnings to the result only at the end, when there may be one more. */
        if (!warnings_to_json(writer->warnings, result))
                return -ENOMEM;
        caption_set_title(&svg->picture, result);
        caption_add_facts(&svg->picture, "", result);
        cJSON_DeleteItemFromObjectCaseSensitive(result, "warnings");
        return flame_write(&svg->base, &style, window, error);
}

static void deinit(Writer *writer) {
        flame_deinit(&((SvgWriter *) writer)->base.flame);
        picture_deinit(&((SvgWriter *) writer)->picture);
}

const WriterType svg_writer = {
        .size_bytes = sizeof(SvgWriter),
        .begin = begin,
        .add = add,
        .finish = finish,
        .deinit = deinit,
        .ignores_order = true,
};
