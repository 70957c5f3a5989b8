/* pprof's profile.proto, in gzip. Fields may come in any order, so each table's row is written when it is
 * first needed. */
#include "common/base/cgroup-path.h"
#include "common/base/text.h"
#include "common/base/time-format.h"
#include "convert/stream/named-frames.h"
#include "convert/write/flame.h"
#include "convert/write/gzip-output.h"
#include "convert/write/pprof-fields.h"

typedef struct Encoder {
        const Writer *writer;
        Flame *flame;
        GzipOutput gzip;
        Interner strings;
        IdMap mappings, locations, functions; /* ours to the file's ids */
        Buffer message, part, text, stack, labels;
        bool failed; /* memory ran out */
} Encoder;

static void encoder_deinit(Encoder *encoder) {
        Buffer *buffers[] = { &encoder->message, &encoder->part, &encoder->text, &encoder->stack,
                              &encoder->labels };

        FOREACH_ARRAY(buffer, buffers, ELEMENTSOF(buffers))
                buffer_deinit(*buffer);
        gzip_output_deinit(&encoder->gzip);
        interner_deinit(&encoder->strings);
        id_map_deinit(&encoder->mappings);
        id_map_deinit(&encoder->locations);
        id_map_deinit(&encoder->functions);
}

static int begin(Writer *writer, int64_t start_ns) {
        ((FlameWriter *) writer)->flame.timeline.slot_shift = SLOT_SHIFT_UNORDERED;
        return 0;
}

static int add(Writer *writer, const Event *event, Error *error) {
        return timeline_add(&((FlameWriter *) writer)->flame.timeline, writer, event);
}

/* pprof prints names as they are, so they are made safe for a terminal here. */
static uint32_t string_id(Encoder *encoder, Bytes string) {
        Buffer *text = &encoder->text;
        uint32_t id = 0;

        buffer_clear(text);
        text_append_printable(text, string);
        int r = buffer_text(text) ? interner_put(&encoder->strings, text->data, text->size, &id) : -ENOMEM;
        if (r > 0)
                put_content(&encoder->gzip.plain, PROFILE_STRING, text);
        encoder->failed |= r < 0;
        return id;
}

static void put_string(Encoder *encoder, Buffer *message, unsigned field, const char *string) {
        put_number(message, field, string_id(encoder, bytes_of_text(string)));
}

/* Returns true if the id is new, and its row is still to be written. */
static bool assign_id(Encoder *encoder, IdMap *ids, uint64_t key, uint64_t *ret_id) {
        *ret_id = id_map_get_number(ids, key);
        if (*ret_id != 0)
                return false;
        *ret_id = ids->count + 1;
        encoder->failed |= id_map_put_number(ids, key, *ret_id) < 0;
        return true;
}

static uint64_t mapping_id(Encoder *encoder, uint32_t ours) {
        const Catalog *catalog = encoder->writer->catalog;
        const Mapping *mapping = catalog_mapping(catalog, ours);
        Buffer *message = &encoder->message;
        uint64_t id;

        if (!assign_id(encoder, &encoder->mappings, ours, &id))
                return id;

        _cleanup_json_ cJSON *metadata = cJSON_Parse(catalog_text(catalog, mapping->metadata));
        put_number(message, MAPPING_ID, id);
        if (!address_is_made_up(mapping->start)) {
                put_number(message, MAPPING_START, mapping->start);
                put_number(message, MAPPING_LIMIT, mapping->end);
                put_number(message, MAPPING_OFFSET, mapping->file_offset);
        }
        put_string(encoder, message, MAPPING_FILE, catalog_text(catalog, mapping->file_name));
        put_string(encoder, message, MAPPING_BUILD_ID, json_member_text(metadata, "build_id") ?: "");
        /* Or pprof would look for names in the files of the machine that it runs on. */
        put_number(message, MAPPING_HAS_FUNCTIONS, true);
        put_content(&encoder->gzip.plain, PROFILE_MAPPING, message);
        return id;
}

/* With no system name, pprof leaves the name as it is. */
static uint64_t function_id(Encoder *encoder, uint32_t frame) {
        uint64_t id;

        if (assign_id(encoder, &encoder->functions, frame, &id)) {
                put_number(&encoder->message, FUNCTION_ID, id);
                put_number(&encoder->message, FUNCTION_NAME,
                           string_id(encoder, interner_get(&encoder->flame->frames.names, frame)));
                put_content(&encoder->gzip.plain, PROFILE_FUNCTION, &encoder->message);
        }
        return id;
}

static uint64_t location_id(Encoder *encoder, const Node *node) {
        uint64_t id;
        if (!assign_id(encoder, &encoder->locations, (uint64_t) node->location << 32 | node->frame, &id))
                return id;

        Location location = node->location != NO_LOCATION
                                    ? *catalog_location(encoder->writer->catalog, node->location)
                                    : (Location){ 0 };
        uint64_t mapping = mapping_id(encoder, location.mapping),
                 function = function_id(encoder, node->frame);
        Buffer *message = &encoder->message;

        put_number(message, LOCATION_ID, id);
        put_number(message, LOCATION_MAPPING, mapping);
        put_number(message, LOCATION_ADDRESS, address_is_made_up(location.address) ? 0 : location.address);
        put_number(&encoder->part, LINE_FUNCTION, function);
        put_content(message, LOCATION_LINE, &encoder->part);
        put_content(&encoder->gzip.plain, PROFILE_LOCATION, message);
        return id;
}

static void add_bytes_label(Encoder *encoder, const char *key, Bytes value) {
        if (value.size == 0)
                return;
        put_string(encoder, &encoder->part, LABEL_KEY, key);
        put_number(&encoder->part, LABEL_TEXT, string_id(encoder, value));
        put_content(&encoder->labels, SAMPLE_LABEL, &encoder->part);
}

static void add_label(Encoder *encoder, const char *key, const char *value) {
        add_bytes_label(encoder, key, bytes_of_text(value));
}

/* As text, since pprof scales and rounds a number that it shows. */
static void add_id_label(Encoder *encoder, const char *key, uint32_t id) {
        _cleanup_(buffer_deinit) Buffer digits = { 0 };

        output_append_decimal(&digits, id);
        add_label(encoder, key, buffer_text(&digits) ?: "");
        encoder->failed |= digits.failed;
}

static void label_lane(Encoder *encoder, const Lane *lane) {
        const Catalog *catalog = encoder->writer->catalog;

        buffer_clear(&encoder->labels);
        if (lane->thread == NO_THREAD)
                return;

        const Thread *thread = catalog_thread(catalog, lane->thread);
        const Process *process = catalog_process(catalog, thread->process);
        const char *cgroup = catalog_text(catalog, process->cgroup);
        if (!encoder->writer->options.without_ids)
                add_id_label(encoder, "pid", process->pid);
        add_label(encoder, "host", catalog_text(catalog, process->host));
        add_bytes_label(encoder, "unit", cgroup_path_unit(cgroup));
        add_bytes_label(encoder, "container", cgroup_path_container(cgroup));
        add_label(encoder, "process", catalog_process_name(catalog, process));
        if (encoder->writer->options.by == BY_THREAD) {
                add_id_label(encoder, "tid", thread->tid);
                add_label(encoder, "thread", catalog_text(catalog, thread->name));
        }
        encoder->failed |= encoder->labels.failed;
}

static int put_sample(Encoder *encoder, const Slice *slice) {
        Flame *flame = encoder->flame;
        Buffer *message = &encoder->message;

        if (flame_find_path(flame, slice->node) < 0)
                return -ENOMEM;
        for (size_t i = flame->path.count; i-- > 0;)
                buffer_append_uleb(&encoder->stack,
                                   location_id(encoder, &flame->nodes.items[flame->path.items[i]]));
        put_content(message, SAMPLE_LOCATIONS, &encoder->stack);

        buffer_append_uleb(&encoder->part, slice->weight.samples);
        buffer_append_uleb(&encoder->part, slice->weight.ns);
        put_content(message, SAMPLE_VALUES, &encoder->part);
        buffer_append(message, encoder->labels.data, encoder->labels.size);
        put_content(&encoder->gzip.plain, PROFILE_SAMPLE, message);
        return encoder->failed ? -ENOMEM : 0;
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
static int put_program(Encoder *encoder) {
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
        (void) mapping_id(encoder, program);
        return 0;
}

static void put_value_type(Encoder *encoder, unsigned field, const char *type, const char *unit) {
        put_string(encoder, &encoder->message, VALUE_TYPE, type);
        put_string(encoder, &encoder->message, VALUE_UNIT, unit);
        put_content(&encoder->gzip.plain, field, &encoder->message);
}

static void put_head(Encoder *encoder, Span window) {
        const char *kind = writer_time_kind(encoder->writer), *counted = writer_unit(encoder->writer);
        /* Two values of one name could not be chosen from. */
        const char *type = kind ?: streq(counted, "samples") ? "weight" : counted;
        const char *unit = kind ? "nanoseconds" : "count";
        Weight total = encoder->flame->timeline.total;
        Buffer *out = &encoder->gzip.plain;

        (void) string_id(encoder, bytes_of_text(""));
        put_value_type(encoder, PROFILE_SAMPLE_TYPE, "samples", "count");
        put_value_type(encoder, PROFILE_SAMPLE_TYPE, type, unit);
        put_value_type(encoder, PROFILE_PERIOD_TYPE, type, unit);
        put_number(out, PROFILE_PERIOD, total.ns / total.samples);
        if (time_is_date(window.start_ns))
                put_number(out, PROFILE_TIME, (uint64_t) MAX(window.start_ns, 0));
        if (!span_is_timeless(window))
                put_number(out, PROFILE_DURATION, (uint64_t) MAX(window.end_ns - window.start_ns, 0));
}

static int draw(Writer *writer, Span window, Error *error) {
        Flame *flame = &((FlameWriter *) writer)->flame;
        _cleanup_(encoder_deinit) Encoder encoder = { writer, flame };
        uint32_t lane = UINT32_MAX;

        int r = gzip_output_init(&encoder.gzip, &writer->output);
        if (r < 0)
                return r;
        put_head(&encoder, window);
        if (put_program(&encoder) < 0)
                return -ENOMEM;
        ARRAY_FOREACH(slice, &flame->timeline.slices) {
                if (slice->lane != lane)
                        label_lane(&encoder, &flame->lanes.items[slice->lane]);
                lane = slice->lane;
                r = put_sample(&encoder, slice) ?: gzip_output_drain(&encoder.gzip, error);
                if (r < 0)
                        return r;
        }
        return gzip_output_finish(&encoder.gzip, error);
}

static int finish(Writer *writer, Span window, cJSON *result, Error *error) {
        static const FlameStyle style = { draw, .keeps_addresses = true };
        return flame_write((FlameWriter *) writer, &style, window, error);
}

static void deinit(Writer *writer) {
        flame_deinit(&((FlameWriter *) writer)->flame);
}

const WriterType pprof_writer = { sizeof(FlameWriter), begin, add, finish, deinit };
