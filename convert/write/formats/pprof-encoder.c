#include "convert/write/formats/pprof-encoder.h"

#include "common/base/cgroup-path.h"
#include "common/base/text.h"
#include "common/base/time-format.h"
#include "convert/write/formats/pprof-fields.h"

/* Pyroscope drops the leaves of a deeper stack, which would give their time to a caller. */
#define SERVER_MAX_FRAMES 1000
/* It refuses a whole profile for a label of over 2048 bytes, and an escaped byte takes four. */
#define SERVER_MAX_LABEL_BYTES 512

void pprof_encoder_deinit(PprofEncoder *encoder) {
        Buffer *buffers[] = { &encoder->message, &encoder->part,   &encoder->text,
                              &encoder->stack,   &encoder->labels, &encoder->lines };

        FOREACH_ARRAY(buffer, buffers, ELEMENTSOF(buffers))
                buffer_deinit(*buffer);
        gzip_output_deinit(&encoder->gzip);
        interner_deinit(&encoder->strings);
        id_map_deinit(&encoder->mappings);
        id_map_deinit(&encoder->locations);
        id_map_deinit(&encoder->functions);
}

/* pprof prints names as they are, so they are made safe for a terminal here. */
static uint32_t string_id(PprofEncoder *encoder, Bytes string) {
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

static void put_string(PprofEncoder *encoder, Buffer *message, unsigned field, const char *string) {
        put_number(message, field, string_id(encoder, bytes_of_text(string)));
}

/* Returns true if the id is new, and its row is still to be written. */
static bool assign_id(PprofEncoder *encoder, IdMap *ids, uint64_t key, uint64_t *ret_id) {
        *ret_id = id_map_get_number(ids, key);
        if (*ret_id != 0)
                return false;
        *ret_id = ids->count + 1;
        encoder->failed |= id_map_put_number(ids, key, *ret_id) < 0;
        return true;
}

uint64_t pprof_encoder_put_mapping(PprofEncoder *encoder, uint32_t ours) {
        const Catalog *catalog = encoder->writer->catalog;
        const Mapping *mapping = catalog_mapping(catalog, ours);
        Buffer *message = &encoder->message;
        uint64_t id;

        if (!assign_id(encoder, &encoder->mappings, ours, &id))
                return id;

        _cleanup_json_ cJSON *metadata = cJSON_Parse(catalog_text(catalog, mapping->metadata));
        put_number(message, MAPPING_ID, id);
        put_number(message, MAPPING_START, mapping->start);
        put_number(message, MAPPING_LIMIT, mapping->end);
        put_number(message, MAPPING_OFFSET, mapping->file_offset);
        put_string(encoder, message, MAPPING_FILE, catalog_text(catalog, mapping->file_name));
        put_string(encoder, message, MAPPING_BUILD_ID, json_member_text(metadata, "build_id") ?: "");
        /* Or pprof would look for names in the files of the machine that it runs on. */
        put_number(message, MAPPING_HAS_FUNCTIONS, true);
        put_content(&encoder->gzip.plain, PROFILE_MAPPING, message);
        return id;
}

/* With no system name, pprof leaves the name as it is. */
static uint64_t function_id(PprofEncoder *encoder, uint32_t frame, uint32_t file) {
        uint64_t id;

        if (assign_id(encoder, &encoder->functions, (uint64_t) file << 32 | frame, &id)) {
                put_number(&encoder->message, FUNCTION_ID, id);
                put_number(&encoder->message, FUNCTION_NAME,
                           string_id(encoder, interner_get(encoder->names, frame)));
                if (file != CATALOG_NONE)
                        put_number(&encoder->message, FUNCTION_FILE,
                                   string_id(encoder, catalog_bytes(encoder->writer->catalog, file)));
                put_content(&encoder->gzip.plain, PROFILE_FUNCTION, &encoder->message);
        }
        return id;
}

static void add_line(PprofEncoder *encoder, uint32_t frame, uint32_t file, uint32_t line) {
        put_number(&encoder->part, LINE_FUNCTION, function_id(encoder, frame, file));
        put_number(&encoder->part, LINE_NUMBER, line);
        put_content(&encoder->lines, LOCATION_LINE, &encoder->part);
}

/* With the lines that were added. */
static void put_location(PprofEncoder *encoder, uint64_t id, uint64_t mapping, uint64_t address) {
        Buffer *message = &encoder->message;

        put_number(message, LOCATION_ID, id);
        put_number(message, LOCATION_MAPPING, mapping);
        put_number(message, LOCATION_ADDRESS, address);
        buffer_append(message, encoder->lines.data, encoder->lines.size);
        encoder->failed |= encoder->lines.failed;
        buffer_clear(&encoder->lines);
        put_content(&encoder->gzip.plain, PROFILE_LOCATION, message);
}

/* The node's own line, and those into which it was inlined. */
static void add_lines(PprofEncoder *encoder, const Node *node, const Location *location) {
        const Catalog *catalog = encoder->writer->catalog;
        Lines lines = catalog_lines(catalog, location->lines);
        uint32_t frame;

        for (size_t i = node->line; i < lines.count; i++)
                if (frames_of_line(&encoder->flame->frames, location, i, &frame))
                        add_line(encoder, frame, catalog_function(catalog, lines.items[i].function)->file,
                                 lines.items[i].line);
}

/* For a server, a node stands for all the lines of its function. */
static bool has_lines(const PprofEncoder *encoder, const Node *node) {
        return !encoder->for_server && node->location != NO_LOCATION;
}

static uint64_t location_id(PprofEncoder *encoder, const Node *node) {
        uint64_t id, key = has_lines(encoder, node) ? (uint64_t) node->location << 32 | node->line
                                                    : (uint64_t) NO_LOCATION << 32 | node->frame;
        if (!assign_id(encoder, &encoder->locations, key, &id))
                return id;

        Location location = node->location != NO_LOCATION
                                    ? *catalog_location(encoder->writer->catalog, node->location)
                                    : (Location){ 0 };
        uint64_t mapping = pprof_encoder_put_mapping(encoder, location.mapping);

        if (has_lines(encoder, node))
                add_lines(encoder, node, &location);
        else
                add_line(encoder, node->frame, frames_source(&encoder->flame->frames, node->frame).file, 0);
        put_location(encoder, id, mapping, encoder->for_server ? 0 : location.address);
        return id;
}

static void add_bytes_label(PprofEncoder *encoder, const char *key, Bytes value) {
        if (value.size == 0)
                return;
        if (encoder->for_server)
                value.size = MIN(value.size, (size_t) SERVER_MAX_LABEL_BYTES);
        put_string(encoder, &encoder->part, LABEL_KEY, key);
        put_number(&encoder->part, LABEL_TEXT, string_id(encoder, value));
        put_content(&encoder->labels, SAMPLE_LABEL, &encoder->part);
}

static void add_label(PprofEncoder *encoder, const char *key, const char *value) {
        add_bytes_label(encoder, key, bytes_of_text(value));
}

/* As text, since pprof scales and rounds a number that it shows. */
static void add_id_label(PprofEncoder *encoder, const char *key, uint32_t id) {
        _cleanup_(buffer_deinit) Buffer digits = { 0 };

        output_append_decimal(&digits, id);
        add_label(encoder, key, buffer_text(&digits) ?: "");
        encoder->failed |= digits.failed;
}

static void label_lane(PprofEncoder *encoder, const Lane *lane) {
        const Catalog *catalog = encoder->writer->catalog;

        buffer_clear(&encoder->labels);
        if (lane->thread == NO_THREAD)
                return;

        const Thread *thread = catalog_thread(catalog, lane->thread);
        const Process *process = catalog_process(catalog, thread->process);
        const char *cgroup = catalog_text(catalog, process->cgroup);
        Grouping by = encoder->writer->options.by;
        if (grouping_is_by_name(by)) {
                ContainerName room;
                /* A program's name has the label that it has in the other groupings. */
                add_bytes_label(encoder, grouping_names[by == BY_PROGRAM ? BY_PROCESS : by],
                                group_name(catalog, process, by, &room));
                return;
        }

        if (!encoder->writer->options.without_ids)
                add_id_label(encoder, "pid", process->pid);
        add_label(encoder, "host", catalog_text(catalog, process->host));
        if (!encoder->for_server)
                add_label(encoder, "cgroup", cgroup);
        add_bytes_label(encoder, "unit", cgroup_path_unit(cgroup));
        add_bytes_label(encoder, "container", cgroup_path_container(cgroup));
        add_label(encoder, "process", catalog_process_name(catalog, process));
        if (by == BY_THREAD) {
                add_id_label(encoder, "tid", thread->tid);
                add_label(encoder, "thread", catalog_text(catalog, thread->name));
        }
}

/* With the locations in `stack`, and the labels. */
static int put_values(PprofEncoder *encoder, const uint64_t *values, size_t count) {
        Buffer *message = &encoder->message;

        put_content(message, SAMPLE_LOCATIONS, &encoder->stack);
        FOREACH_ARRAY(value, values, count)
                buffer_append_uleb(&encoder->part, *value);
        put_content(message, SAMPLE_VALUES, &encoder->part);
        buffer_append(message, encoder->labels.data, encoder->labels.size);
        put_content(&encoder->gzip.plain, PROFILE_SAMPLE, message);
        return encoder->failed || encoder->labels.failed ? -ENOMEM : 0;
}

static int put_sample(PprofEncoder *encoder, const Slice *slice) {
        Flame *flame = encoder->flame;

        if (flame_find_path(flame, slice->node) < 0)
                return -ENOMEM;

        size_t depth = flame->path.count,
               cut = encoder->for_server && depth > SERVER_MAX_FRAMES ? depth - (SERVER_MAX_FRAMES - 1) : 0;
        const Node *callee = NULL;
        for (size_t i = depth; i-- > cut;) {
                const Node *node = &flame->nodes.items[flame->path.items[i]];
                bool is_in_callees_location = callee && has_lines(encoder, node) &&
                                              node->location == callee->location && node->line > callee->line;
                if (!is_in_callees_location)
                        buffer_append_uleb(&encoder->stack, location_id(encoder, node));
                callee = node;
        }
        if (cut > 0) {
                Node mark = { .location = NO_LOCATION };
                if (interner_put(&flame->frames.names, TRUNCATED_FRAME_NAME, strlen(TRUNCATED_FRAME_NAME),
                                 &mark.frame) < 0)
                        return -ENOMEM;
                buffer_append_uleb(&encoder->stack, location_id(encoder, &mark));
        }

        const uint64_t values[] = { slice->weight.samples, slice->weight.value };
        return put_values(encoder, values, ELEMENTSOF(values));
}

static void put_value_type(PprofEncoder *encoder, unsigned field, const char *type, const char *unit) {
        put_string(encoder, &encoder->message, VALUE_TYPE, type);
        put_string(encoder, &encoder->message, VALUE_UNIT, unit);
        put_content(&encoder->gzip.plain, field, &encoder->message);
}

static void put_head(PprofEncoder *encoder, Span window) {
        ValueType value_type = writer_value_type(encoder->writer);
        /* Two values of one name could not be chosen from. */
        const char *type = streq(value_type.name, "samples") ? PPROF_WEIGHT_OF_SAMPLES : value_type.name,
                   *unit = value_type.unit;
        Weight total = encoder->flame->timeline.total;
        Buffer *out = &encoder->gzip.plain;

        (void) string_id(encoder, bytes_of_text(""));
        put_value_type(encoder, PROFILE_SAMPLE_TYPE, "samples", "count");
        put_value_type(encoder, PROFILE_SAMPLE_TYPE, type, unit);
        put_value_type(encoder, PROFILE_PERIOD_TYPE, type, unit);
        put_number(out, PROFILE_PERIOD, total.value / total.samples);
        if (time_is_date(window.start_ns))
                put_number(out, PROFILE_TIME, (uint64_t) MAX(window.start_ns, 0));
        if (!span_is_timeless(window))
                put_number(out, PROFILE_DURATION, (uint64_t) MAX(window.end_ns - window.start_ns, 0));
}

int pprof_encoder_init(PprofEncoder *encoder, Writer *writer, Span window, bool for_server) {
        Flame *flame = &((FlameWriter *) writer)->flame;
        *encoder = (PprofEncoder){ .writer = writer,
                                   .flame = flame,
                                   .names = &flame->frames.names,
                                   .for_server = for_server,
                                   .lane = UINT32_MAX };

        int r = gzip_output_init(&encoder->gzip, &writer->output);
        if (r == 0)
                put_head(encoder, window);
        return r;
}

int pprof_encoder_add(PprofEncoder *encoder, const Slice *slice, Error *error) {
        if (TAKE_GENERIC(encoder->lane, slice->lane) != slice->lane)
                label_lane(encoder, &encoder->flame->lanes.items[slice->lane]);
        return put_sample(encoder, slice) ?: gzip_output_drain(&encoder->gzip, error);
}

int pprof_encoder_init_diff(PprofEncoder *encoder, ValueType type, Output *output) {
        *encoder = (PprofEncoder){ 0 };

        int r = gzip_output_init(&encoder->gzip, output);
        if (r < 0)
                return r;
        (void) string_id(encoder, bytes_of_text(""));
        put_value_type(encoder, PROFILE_SAMPLE_TYPE, type.name, type.unit);
        return 0;
}

static int put_side(PprofEncoder *encoder, NamedStack stack, uint64_t value, bool is_base) {
        if (value == 0)
                return 0;

        for (size_t i = stack.depth; i-- > 0;) {
                uint64_t id;
                if (assign_id(encoder, &encoder->locations, stack.ids[i], &id)) {
                        add_line(encoder, stack.ids[i], CATALOG_NONE, 0);
                        put_location(encoder, id, 0, 0);
                }
                buffer_append_uleb(&encoder->stack, id);
        }
        buffer_clear(&encoder->labels);
        if (is_base)
                add_label(encoder, "pprof::base", "true");
        return put_values(encoder, &(uint64_t){ is_base ? -value : value }, 1);
}

int pprof_encoder_add_diff(PprofEncoder *encoder, NamedStack stack, uint64_t base, uint64_t current,
                           Error *error) {
        encoder->names = stack.names;
        return put_side(encoder, stack, current, false) ?: put_side(encoder, stack, base, true) ?: gzip_output_drain(&encoder->gzip, error);
}
