#include "convert/read/profiles/profile.h"

#include <assert.h>

#include "common/base/clock.h"
#include "common/elf/demangle.h"
#include "convert/read/text/frame-name.h"
#include "convert/stream/named-frames.h"

#define MAX_TOTAL (UINT64_C(1) << 62)
/* Calls that begin and end can spell many deep stacks in a few bytes. */
#define MAX_FRAMES 100000000

int profile_read_whole(Profile *profile, Error *error, Bytes *ret) {
        ByteStream *stream = profile->lines.stream;

        int r = byte_stream_peek(stream, MAX_PROFILE_BYTES + 1, error, ret);
        if (r < 0)
                return r;
        if (ret->size > MAX_PROFILE_BYTES)
                return error_set(error, -EFBIG, "is over %zu MiB unpacked, which is the limit for a profile",
                                 MAX_PROFILE_BYTES / MIB);
        if (stream->cut_short)
                return error_set(error, -EBADMSG,
                                 "is cut short, and a part of a profile is of no use. Copy it again");
        byte_stream_skip(stream, ret->size);
        return 0;
}

SourceLine profile_parse_frame(Bytes name, Bytes file, uint32_t line) {
        SourceLine source = { .module = file, .function = name, .file = file, .line = line };

        source.is_bare = !frame_name_split(name, &source) && file.size == 0 && name.size > 0;
        return source;
}

static int put_line(Profile *profile, SourceLine source, Line *ret) {
        _cleanup_free_ char *mangled = NULL;

        if (scan_starts(source.function, "_Z") || scan_starts(source.function, "_R")) {
                mangled = strndup((const char *) source.function.data, source.function.size);
                if (!mangled)
                        return -ENOMEM;
                source.function = bytes_of_text(demangle(mangled, &profile->demangled));
        }
        return catalog_put_source_line(profile->catalog, &source, ret);
}

int profile_put_location(Profile *profile, Location location, const SourceLine *lines, size_t count,
                         uint32_t *ret) {
        Catalog *catalog = profile->catalog;
        Line items[MAX_LOCATION_LINES];
        uint32_t id;

        assert(count <= MAX_LOCATION_LINES);
        for (size_t i = 0; i < count; i++)
                if (put_line(profile, lines[i], &items[i]) < 0)
                        return -ENOMEM;
        if (count > 0) {
                const Function outermost = *catalog_function(catalog, items[count - 1].function);
                const Symbol symbol = { location.address, location.address + (location.address != 0),
                                        outermost.name };

                if ((location.mapping == CATALOG_NONE &&
                     catalog_put_mapping(catalog, &(Mapping){ .file_name = outermost.module },
                                         &location.mapping) < 0) ||
                    (symbol.name != CATALOG_NONE &&
                     catalog_put_symbol(catalog, &symbol, &location.symbol) < 0) ||
                    catalog_put_lines(catalog, (Lines){ items, count }, &id) < 0)
                        return -ENOMEM;
                location.lines = id;
                location.lines_are_given = true;
        }
        return catalog_put_location(catalog, &location, ret) < 0 ? -ENOMEM : 0;
}

static int put_text(Catalog *catalog, Bytes text, uint32_t *ret) {
        return text.size > 0 ? catalog_put_text(catalog, text, ret) : 0;
}

int profile_put_thread(Profile *profile, const Owner *owner, uint32_t *ret) {
        Catalog *catalog = profile->catalog;
        Bytes name = unless_unknown(owner->process);
        Process process = { .pid = owner->pid, .namespace_pid = owner->pid };
        Thread thread = { .tid = owner->tid };

        if (owner->pid == 0 && owner->tid == 0 && name.size == 0 && owner->thread.size == 0)
                process = NO_PROCESS;
        if (put_text(catalog, name, &process.name) < 0 ||
            put_text(catalog, owner->cgroup, &process.cgroup) < 0 ||
            put_text(catalog, owner->host, &process.host) < 0 ||
            put_text(catalog, owner->thread, &thread.name) < 0 ||
            catalog_put_process(catalog, &process, &thread.process) < 0 ||
            catalog_put_thread(catalog, &thread, ret) < 0)
                return -ENOMEM;
        if (process.host != CATALOG_NONE)
                catalog_note_trace(catalog, &(Recording){ .host = process.host });
        return 0;
}

static bool is_mark(const Catalog *catalog, uint32_t location, const char *name) {
        const Function *function = catalog_function_at(catalog, location);
        return function->is_bare && streq(catalog_text(catalog, function->name), name);
}

static bool ends_blocked(const Catalog *catalog, Stack stack) {
        return stack.depth > 0 && is_mark(catalog, stack.locations[0], LEAF_BLOCKED_TIME);
}

int profile_refuse_weights(Error *error) {
        return error_set(error, -EBADMSG, "has weights that add up to over 2^62, so it is damaged");
}

int profile_add(Profile *profile, uint32_t thread, Weight weight, Error *error) {
        Stack stack = { .locations = profile->stack.items, .depth = TAKE_GENERIC(profile->stack.count, 0) };
        ProfileRow row = { .thread = thread };

        if (weight.samples == 0 && weight.value == 0)
                return 0;
        if (weight.value > MAX_TOTAL - profile->total.value ||
            weight.samples > MAX_TOTAL - profile->total.samples)
                return profile_refuse_weights(error);
        if (stack.depth > MAX_PROFILE_DEPTH || profile->frame_count > MAX_FRAMES)
                return error_set(
                        error, -EFBIG,
                        "has over %d frames in a stack, or over %d million in all, which are the limits",
                        MAX_PROFILE_DEPTH, MAX_FRAMES / 1000000);
        if (stack.depth > 0 &&
            is_mark(profile->catalog, stack.locations[stack.depth - 1], TRUNCATED_FRAME_NAME))
                stack = (Stack){ stack.locations, stack.depth - 1, STACK_CUT, TRUNCATED_CAUSE_UNKNOWN };
        profile->has_blocked_leaf |= ends_blocked(profile->catalog, stack);
        if (catalog_put_stack(profile->catalog, stack, &row.stack) < 0)
                return -ENOMEM;

        uint64_t key = (uint64_t) thread << 32 | row.stack,
                 known = id_map_get_number(&profile->row_numbers, key);
        if (known == 0 && (ARRAY_APPEND(&profile->rows, row) < 0 ||
                           id_map_put_number(&profile->row_numbers, key, profile->rows.count) < 0))
                return -ENOMEM;
        profile->frame_count += known == 0 ? stack.depth : 0;
        weight_add(&profile->rows.items[(known ?: profile->rows.count) - 1].weight, weight);
        weight_add(&profile->total, weight);
        return 0;
}

void profile_forget_rows(Profile *profile) {
        profile->rows.count = 0;
        id_map_deinit(&profile->row_numbers);
        profile->total = (Weight){ 0 };
}

uint64_t profile_nanoseconds_in(Bytes unit) {
        static const struct {
                const char *name;
                uint64_t ns;
        } units[] = { { UNIT_NANOSECONDS, 1 },
                      { "microseconds", NS_PER_US },
                      { "milliseconds", NS_PER_MS },
                      { "seconds", NS_PER_SEC } };

        FOREACH_ARRAY(known, units, ELEMENTSOF(units))
                if (bytes_equal_text(unit, known->name))
                        return known->ns;
        return 0;
}

/* Only the leaves tell wall time apart. Without them, nobody knows when a thread ran. */
static bool measure_time(Profile *profile, Bytes name) {
        bool is_wall = bytes_equal_text(name, "wall");

        profile->waiting_type = VALUE_BLOCKED;
        if (bytes_equal_text(name, value_types[VALUE_CPU].name) || (is_wall && profile->has_blocked_leaf))
                profile->running_type = VALUE_CPU;
        else if (bytes_equal_text(name, value_types[VALUE_BLOCKED].name))
                profile->running_type = VALUE_BLOCKED;
        else if (is_wall || bytes_equal_text(name, value_types[VALUE_THREAD].name) ||
                 bytes_equal_text(name, "time"))
                profile->running_type = VALUE_THREAD;
        else
                return false;
        profile->catalog->recording.has_waits |= profile->has_blocked_leaf;
        return true;
}

int profile_measure(Profile *profile, Bytes name, Bytes unit) {
        const ReadOptions *options = profile->context->options;
        Catalog *catalog = profile->catalog;

        if (bytes_equal_text(unit, UNIT_NANOSECONDS) && measure_time(profile, name))
                return 0;
        if (unit.size == 0)
                unit = bytes_of_text(UNIT_COUNT);

        /* A nettrace gives its other values only to --event, so it takes them only from there. */
        SampleType type = { .replaces_time = !options->event_name };
        if (catalog_put_text(catalog, name.size > 0 ? name : bytes_of_text(UNIT_UNNAMED), &type.name) < 0 ||
            catalog_put_text(catalog, unit, &type.unit) < 0 ||
            catalog_put_value_type(catalog, &type, &profile->running_type) < 0)
                return -ENOMEM;
        /* As in folded stacks, such numbers are split only if --time asks for it. */
        type.is_wait = options->blocked;
        return catalog_put_value_type(catalog, &type, &profile->waiting_type) < 0 ? -ENOMEM : 0;
}

static int load_rows(Profile *profile, ProfileLoader load, Error *error) {
        const ReadOptions *options = profile->context->options;

        if (options->records)
                return error_set(error, -ENOMSG,
                                 "is a profile, of which no events are read. Use `report` or `convert`");
        int r = load(profile, error);
        if (r < 0)
                return r;
        /* It may hold the whole file, and many inputs may be open. */
        buffer_deinit(&profile->lines.stream->window);
        profile->lines.stream->position = 0;
        if (profile->rows.count == 0)
                return error_set(error, -ENOMSG, "is a profile with no samples in it");
        if (profile->running_type == VALUE_BLOCKED && !options->blocked)
                return error_set(error, -ENOMSG, "holds only blocked time. Give --time blocked");
        return 0;
}

static int next(Reader *reader, Error *error, Event *ret) {
        Profile *profile = (Profile *) reader;
        int r = profile->load ? load_rows(profile, TAKE_PTR(profile->load), error) : 0;
        if (r < 0 || profile->next_row == profile->rows.count)
                return r;

        /* The samples of an event weigh the same, so a remainder takes an event of its own. */
        ProfileRow *row = &profile->rows.items[profile->next_row];
        uint64_t samples = MAX(row->weight.samples, 1), heavier = row->weight.value % samples;
        bool waits = ends_blocked(profile->catalog, catalog_stack(profile->catalog, row->stack));
        Sample sample = { .thread = row->thread,
                          .stack = row->stack,
                          .type = waits ? profile->waiting_type : profile->running_type,
                          .count = heavier ?: samples,
                          .value = row->weight.value / samples + (heavier > 0) };

        row->weight = (Weight){ samples - sample.count, row->weight.value - sample_total(&sample) };
        profile->next_row += heavier == 0;
        *ret = (Event){ .kind = EVENT_SAMPLE, .sample = sample };
        return 1;
}

static void profile_free(Reader *reader) {
        Profile *profile = (Profile *) reader;

        text_lines_deinit(&profile->lines);
        ARRAY_DEINIT(&profile->stack);
        ARRAY_DEINIT(&profile->rows);
        id_map_deinit(&profile->row_numbers);
        buffer_deinit(&profile->demangled);
        free(profile);
}

int profile_reader_new(TextLines *lines, ReadContext *context, ProfileLoader load, Reader **ret) {
        Profile *profile = malloc(sizeof *profile);
        if (!profile)
                return -ENOMEM;
        *profile = (Profile){
                .reader = { .next = next, .free = profile_free, .span = { .start_ns = 0, .end_ns = 1 } },
                .context = context,
                .catalog = context->catalog,
                .lines = TAKE_STRUCT(*lines),
                .load = load,
        };
        *ret = &profile->reader;
        return 0;
}
