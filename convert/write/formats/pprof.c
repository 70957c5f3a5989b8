/* pprof: as one profile, or for `push` in parts that a server takes. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "convert/write/formats/pprof-encoder.h"

typedef struct PartsWriter {
        FlameWriter base;
        cJSON *parts; /* in the job's result */
} PartsWriter;

static int begin(Writer *writer, int64_t start_ns) {
        ((FlameWriter *) writer)->flame.timeline.slot_shift = SLOT_SHIFT_UNORDERED;
        return 0;
}

static int add(Writer *writer, const Event *event, Error *error) {
        return timeline_add(&((FlameWriter *) writer)->flame.timeline, writer, event);
}

/* Not the loader or a library, the kernel, compiled code, or a mark such as [truncated]. */
static bool may_be_program(const char *path) {
        const char *name = path_basename(path);

        return *name && *name != '[' && !startswith(path, "//") && !startswith(name, "memfd:") &&
               !startswith(name, "vmlinux") && !strstr(name, ".so.") && !strstr(name, ".ko.") &&
               !endswith(name, ".so") && !endswith(name, ".ko") && !endswith(name, ".dll") &&
               !endswith(name, ".map") && !endswith(name, ".dump");
}

/* pprof takes the first mapping for the program. That is the one nearest the root of most stacks of the
 * biggest lane; if they show none, a mapping without a name. */
static int put_program(PprofEncoder *encoder) {
        _cleanup_(id_map_deinit) IdMap weights = { 0 };
        const Catalog *catalog = encoder->writer->catalog;
        Flame *flame = encoder->flame;
        uint32_t program = CATALOG_NONE;

        ARRAY_FOREACH(slice, &flame->timeline.slices) {
                if (slice->lane != 0)
                        break;
                if (flame_find_path(flame, slice->node) < 0)
                        return -ENOMEM;
                ARRAY_FOREACH(node, &flame->path) {
                        uint32_t location = flame->nodes.items[*node].location;
                        uint32_t mapping = location != NO_LOCATION
                                                   ? catalog_location(catalog, location)->mapping
                                                   : CATALOG_NONE;
                        if (!may_be_program(
                                    catalog_text(catalog, catalog_mapping(catalog, mapping)->file_name)))
                                continue;

                        uint64_t weight = id_map_get_number(&weights, mapping) + slice->weight.samples;
                        if (weight > id_map_get_number(&weights, program))
                                program = mapping;
                        if (id_map_put_number(&weights, mapping, weight) < 0)
                                return -ENOMEM;
                        break;
                }
        }
        (void) pprof_encoder_put_mapping(encoder, program);
        return 0;
}

static int draw(Writer *writer, Span window, Error *error) {
        _cleanup_(pprof_encoder_deinit) PprofEncoder encoder;

        int r = pprof_encoder_init(&encoder, writer, window, false) ?: put_program(&encoder);
        if (r < 0)
                return r;
        ARRAY_FOREACH(slice, &encoder.flame->timeline.slices) {
                r = pprof_encoder_add(&encoder, slice, error);
                if (r < 0)
                        return r;
        }
        return gzip_output_finish(&encoder.gzip, error);
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        static const FlameStyle style = { .draw = draw, .keeps_addresses = true };
        return flame_write((FlameWriter *) writer, &style, window, error);
}

/* Takes slices from `*next` on, until the part is full. */
static int draw_part(Writer *writer, Span window, size_t *next, Error *error) {
        _cleanup_(pprof_encoder_deinit) PprofEncoder encoder;
        const PartOptions *options = &writer->options.parts;
        uint64_t start_bytes = writer->output.written_bytes;
        size_t first = *next, plain_bytes = 0;

        int r = pprof_encoder_init(&encoder, writer, window, true);
        const Timeline *timeline = &encoder.flame->timeline;
        while (r == 0 && *next < timeline->slices.count && *next - first < options->max_stacks &&
               plain_bytes < options->full_bytes) {
                r = pprof_encoder_add(&encoder, &timeline->slices.items[(*next)++], error);
                plain_bytes = encoder.gzip.stream.total_in + encoder.gzip.plain.size;
        }
        if (r < 0)
                return r;
        r = gzip_output_finish(&encoder.gzip, error) ?: output_flush(&writer->output, error);
        if (r < 0)
                return r;

        cJSON *part = cJSON_CreateObject();
        bool built = json_add(((PartsWriter *) writer)->parts, NULL, part) &&
                     json_add_integer(part, "stacks", (int64_t) (*next - first)) &&
                     json_add_integer(part, "plainBytes", (int64_t) plain_bytes) &&
                     json_add_integer(part, "bytes", (int64_t) (writer->output.written_bytes - start_bytes));
        return built ? 0 : -ENOMEM;
}

/* Of profiles with equal labels in one millisecond, Pyroscope keeps one. So each part begins in the next. */
static int draw_parts(Writer *writer, Span window, Error *error) {
        const PartOptions *options = &writer->options.parts;
        size_t count = ((FlameWriter *) writer)->flame.timeline.slices.count;
        int r = 0;

        window.start_ns += (int64_t) options->parts_done * NS_PER_MS;
        for (size_t next = options->stacks_done; next < count && r == 0; window.start_ns += NS_PER_MS)
                r = draw_part(writer, window, &next, error);
        return r;
}

static int finish_parts(Writer *writer, Span window, cJSON *result, Error *error) {
        static const FlameStyle style = { .draw = draw_parts };

        ((PartsWriter *) writer)->parts = cJSON_AddArrayToObject(result, "parts");
        return flame_write((FlameWriter *) writer, &style, window, error);
}

const WriterType pprof_writer = {
        .size_bytes = sizeof(FlameWriter),
        .begin = begin,
        .add = add,
        .finish = finish,
        .deinit = flame_writer_deinit,
        .ignores_order = true,
};
const WriterType pprof_parts_writer = { .size_bytes = sizeof(PartsWriter),
                                        .begin = begin,
                                        .add = add,
                                        .finish = finish_parts,
                                        .deinit = flame_writer_deinit };
