/* pprof's profile.proto. Its fields come in any order and refer to each other, so the file is walked once for
 * each table, those first that the others refer to. */
#include "common/base/text.h"
#include "convert/read/profiles/profile.h"
#include "convert/read/text/text-scan.h"
#include "convert/stream/pprof-proto.h"

#define LAST_PROFILE_FIELD 15
/* It has no magic number. So many fields tell it if a sample type is among them, or else so many. */
#define MIN_TYPED_FIELDS 4
#define MIN_UNTYPED_FIELDS 32
#define MAX_SAMPLE_TYPES 64
/* Of one table. An empty row takes two bytes of the file, and many more of memory. */
#define MAX_ROWS 10000000
/* A few bytes can refer to a long text, which is then hashed. So much is allowed beyond the first GiB. */
#define MAX_TEXT_BYTES_PER_BYTE 100
#define NO_INDEX SIZE_MAX

typedef struct Field {
        uint64_t number;
        uint64_t value; /* of a varint */
        Cursor content; /* of a sized field, or the bytes of a varint: so a list reads alike, packed or not */
        unsigned wire_type;
} Field;

/* The varints of a message, by field. */
typedef struct Numbers {
        uint64_t of[8];
} Numbers;

typedef struct PprofFunction {
        Bytes name, file;
} PprofFunction;

typedef struct PprofMapping {
        uint32_t id; /* the catalog's */
        Bytes module;
} PprofMapping;

typedef struct Pprof {
        Profile *profile;
        Bytes whole;
        const char *problem; /* the first, in the row that is being read */
        uint64_t text_bytes; /* counted at each use */

        ARRAY(Bytes) strings;
        ARRAY(PprofFunction) functions;
        ARRAY(PprofMapping) mappings;
        IdMap function_numbers, mapping_numbers, locations; /* by the file's ids: an index or our id, + 1 */
        bool names_lack_modules;                            /* ours have them */

        Bytes type_names[MAX_SAMPLE_TYPES], type_units[MAX_SAMPLE_TYPES];
        size_t type_count, value_index, count_index;
        uint64_t default_type, scale;
} Pprof;

typedef int (*RowReader)(Pprof *pprof, Field *row, Error *error);

static void pprof_deinit(Pprof *pprof) {
        ARRAY_DEINIT(&pprof->strings);
        ARRAY_DEINIT(&pprof->functions);
        ARRAY_DEINIT(&pprof->mappings);
        id_map_deinit(&pprof->function_numbers);
        id_map_deinit(&pprof->mapping_numbers);
        id_map_deinit(&pprof->locations);
}

static bool take_field(Cursor *message, Field *ret) {
        if (cursor_remaining(message) == 0)
                return false;

        uint64_t key = cursor_uleb(message);
        Cursor start = *message;
        *ret = (Field){ .number = key >> 3, .wire_type = key & 7, .content = cursor_make(NULL, 0, 0) };
        if (ret->wire_type == WIRE_SIZED)
                ret->content = cursor_split(message, cursor_uleb(message));
        else if (ret->wire_type == WIRE_VARINT) {
                ret->value = cursor_uleb(message);
                ret->content = cursor_split(&start, message->position - start.position);
        } else if (ret->wire_type == WIRE_FIXED64 || ret->wire_type == WIRE_FIXED32)
                cursor_skip(message, ret->wire_type == WIRE_FIXED64 ? sizeof(uint64_t) : sizeof(uint32_t));
        else
                cursor_fail(message);
        if (ret->number == 0)
                cursor_fail(message);
        return !message->failed;
}

static bool recognises(Bytes head) {
        Cursor cursor = cursor_make(head.data, head.size, 0);
        bool has_sample_type = false;
        size_t count = 0;

        for (Field field; take_field(&cursor, &field); count++) {
                bool is_sized = field.number <= PROFILE_STRING || field.number == PROFILE_PERIOD_TYPE;
                if (field.number > LAST_PROFILE_FIELD ||
                    (field.number != PROFILE_COMMENT &&
                     field.wire_type != (is_sized ? WIRE_SIZED : WIRE_VARINT)))
                        break;
                has_sample_type |=
                        field.number == PROFILE_SAMPLE_TYPE && cursor_u8(&field.content) == VALUE_TYPE << 3;
        }
        return has_sample_type ? count >= MIN_TYPED_FIELDS
                               : count >= MIN_UNTYPED_FIELDS && scan_contains(head, "\x08");
}

static void check(Pprof *pprof, bool holds, const char *problem) {
        if (!holds && !pprof->problem)
                pprof->problem = problem;
}

static void check_read(Pprof *pprof, const Cursor *cursor) {
        check(pprof, !cursor->failed, "a field is malformed");
}

static Numbers read_numbers(Pprof *pprof, Cursor message) {
        Numbers numbers = { 0 };

        for (Field field; take_field(&message, &field);)
                if (field.number < ELEMENTSOF(numbers.of))
                        numbers.of[field.number] = field.value;
        check_read(pprof, &message);
        return numbers;
}

static Bytes use_text(Pprof *pprof, Bytes text) {
        pprof->text_bytes += text.size;
        check(pprof, pprof->text_bytes <= GIB + MAX_TEXT_BYTES_PER_BYTE * pprof->whole.size,
              "its long texts are used more often than in any real profile");
        return pprof->problem ? bytes_of_text("") : text;
}

static Bytes string_at(Pprof *pprof, uint64_t index) {
        check(pprof, index < pprof->strings.count, "a text is missing, as if the file were cut short");
        return index < pprof->strings.count ? use_text(pprof, pprof->strings.items[index])
                                            : bytes_of_text("");
}

static int put_id(Pprof *pprof, IdMap *ids, uint64_t id, uint64_t number) {
        check(pprof, id != 0 && id_map_get_number(ids, id) == 0, "an id is 0, or used twice");
        return id_map_put_number(ids, id, number);
}

static uint64_t find_id(Pprof *pprof, const IdMap *ids, uint64_t id) {
        uint64_t number = id_map_get_number(ids, id);
        check(pprof, number != 0, "an id stands for nothing");
        return number;
}

static int read_table(Pprof *pprof, unsigned number, RowReader read, Error *error) {
        Cursor cursor = cursor_make(pprof->whole.data, pprof->whole.size, 0);
        uint64_t offset = 0;
        size_t count = 0;

        for (Field row; take_field(&cursor, &row); offset = cursor_offset(&cursor)) {
                if (row.number != number)
                        continue;
                if (++count > MAX_ROWS)
                        return error_set(error, -EFBIG,
                                         "has a table of over %d million rows, which is the limit",
                                         MAX_ROWS / 1000000);
                int r = read(pprof, &row, error);
                if (pprof->problem)
                        return error_damage(error, offset, ": %s", pprof->problem);
                if (r < 0)
                        return r;
        }
        return cursor.failed ? error_damage(error, offset, ": a field is malformed or cut short") : 0;
}

static int read_string(Pprof *pprof, Field *row, Error *error) {
        check(pprof, pprof->strings.count > 0 || row->content.size == 0, "the first text is not empty");
        return ARRAY_APPEND(&pprof->strings, (Bytes){ row->content.data, row->content.size });
}

static int read_default_type(Pprof *pprof, Field *row, Error *error) {
        pprof->default_type = row->value;
        (void) string_at(pprof, row->value);
        return 0;
}

static int read_sample_type(Pprof *pprof, Field *row, Error *error) {
        Numbers type = read_numbers(pprof, row->content);

        if (pprof->type_count == MAX_SAMPLE_TYPES)
                return error_set(error, -EFBIG, "has over %d sample types, which is the limit",
                                 MAX_SAMPLE_TYPES);
        pprof->type_names[pprof->type_count] = string_at(pprof, type.of[VALUE_TYPE]);
        pprof->type_units[pprof->type_count++] = string_at(pprof, type.of[VALUE_UNIT]);
        return 0;
}

static int read_function(Pprof *pprof, Field *row, Error *error) {
        Numbers numbers = read_numbers(pprof, row->content);
        Bytes system_name = string_at(pprof, numbers.of[FUNCTION_SYSTEM_NAME]);
        PprofFunction function = { string_at(pprof, numbers.of[FUNCTION_NAME]),
                                   string_at(pprof, numbers.of[FUNCTION_FILE]) };

        if (function.name.size == 0)
                function.name = system_name;
        return ARRAY_APPEND(&pprof->functions, function)
                       ?: put_id(pprof, &pprof->function_numbers, numbers.of[FUNCTION_ID],
                                 pprof->functions.count);
}

static int put_build_id(Catalog *catalog, Bytes build_id, uint32_t *ret_metadata) {
        _cleanup_(buffer_deinit) Buffer json = { 0 };

        buffer_append_text(&json, "{\"build_id\":");
        text_append_json(&json, build_id);
        buffer_append_u8(&json, '}');
        return buffer_status(&json)
                       ?: catalog_put_text(catalog, (Bytes){ json.data, json.size }, ret_metadata);
}

static int read_mapping(Pprof *pprof, Field *row, Error *error) {
        Catalog *catalog = pprof->profile->catalog;
        Numbers numbers = read_numbers(pprof, row->content);
        Bytes path = string_at(pprof, numbers.of[MAPPING_FILE]),
              build_id = string_at(pprof, numbers.of[MAPPING_BUILD_ID]);
        Mapping mapping = { numbers.of[MAPPING_START], numbers.of[MAPPING_LIMIT],
                            numbers.of[MAPPING_OFFSET] };
        PprofMapping known = { .module = source_line_of_mapping(path).module };

        if (path.size > 0 && (catalog_put_text(catalog, path, &mapping.file_name) < 0 ||
                              (build_id.size > 0 && put_build_id(catalog, build_id, &mapping.metadata) < 0) ||
                              catalog_put_mapping(catalog, &mapping, &known.id) < 0))
                return -ENOMEM;
        return ARRAY_APPEND(&pprof->mappings, known)
                       ?: put_id(pprof, &pprof->mapping_numbers, numbers.of[MAPPING_ID],
                                 pprof->mappings.count);
}

static PprofMapping mapping_of(Pprof *pprof, const Numbers *location) {
        uint64_t id = location->of[LOCATION_MAPPING],
                 number = id ? find_id(pprof, &pprof->mapping_numbers, id) : 0;
        return number ? pprof->mappings.items[number - 1] : (PprofMapping){ .module = bytes_of_text("") };
}

/* Of a location. The name is as the file has it, and there is no module yet. */
static bool take_line(Pprof *pprof, Cursor *location, SourceLine *ret) {
        for (Field field; take_field(location, &field);) {
                if (field.number != LOCATION_LINE)
                        continue;

                Numbers line = read_numbers(pprof, field.content);
                uint64_t number = find_id(pprof, &pprof->function_numbers, line.of[LINE_FUNCTION]);
                if (number == 0)
                        return false;
                *ret = (SourceLine){ .function = use_text(pprof, pprof->functions.items[number - 1].name),
                                     .file = use_text(pprof, pprof->functions.items[number - 1].file),
                                     .line = line.of[LINE_NUMBER] <= INT32_MAX
                                                     ? (uint32_t) line.of[LINE_NUMBER]
                                                     : 0 };
                return true;
        }
        return false;
}

/* One name can't tell, as `operator!=` shows. */
static int survey_location(Pprof *pprof, Field *row, Error *error) {
        Numbers numbers = read_numbers(pprof, row->content);

        if (mapping_of(pprof, &numbers).module.size > 0)
                for (SourceLine line; take_line(pprof, &row->content, &line);)
                        pprof->names_lack_modules |=
                                !scan_contains(line.function, "!") && !scan_starts(line.function, "[");
        return 0;
}

static int read_location(Pprof *pprof, Field *row, Error *error) {
        Numbers numbers = read_numbers(pprof, row->content);
        PprofMapping known = mapping_of(pprof, &numbers);
        const Mapping *mapping = catalog_mapping(pprof->profile->catalog, known.id);
        uint64_t address = numbers.of[LOCATION_ADDRESS];
        bool is_mapped = mapping->start <= address && address < mapping->end && !address_is_made_up(address);
        SourceLine lines[MAX_LOCATION_LINES];
        size_t count = 0;
        uint32_t id;

        for (SourceLine line; take_line(pprof, &row->content, &line); lines[count++] = line) {
                if (count == MAX_LOCATION_LINES)
                        return error_set(error, -EFBIG,
                                         "has over %d inlined functions at one place, which is the limit",
                                         MAX_LOCATION_LINES);
                if (pprof->names_lack_modules && known.module.size > 0)
                        line.module = known.module;
                else
                        line = profile_parse_frame(line.function, line.file, line.line);
        }

        const Location location = { .address = is_mapped ? address : 0, .mapping = known.id };
        return profile_put_location(pprof->profile, location, lines, count, &id)
                       ?: put_id(pprof, &pprof->locations, numbers.of[LOCATION_ID], (uint64_t) id + 1);
}

static bool is_one_of(Bytes key, const char *const *names) {
        while (*names && !bytes_equal_text(key, *names))
                names++;
        return *names;
}

#define IS_ONE_OF(key, ...) is_one_of(key, (const char *const[]){ __VA_ARGS__, NULL })

static void read_label(Pprof *pprof, Cursor message, Owner *owner, Bytes *group) {
        Numbers label = read_numbers(pprof, message);
        Bytes key = string_at(pprof, label.of[LABEL_KEY]), text = string_at(pprof, label.of[LABEL_TEXT]);
        uint64_t number = label.of[LABEL_NUMBER];

        (void) string_at(pprof, label.of[LABEL_UNIT]);
        (void) scan_decimal(text, &number);
        if (IS_ONE_OF(key, "pid") && number <= UINT32_MAX)
                owner->pid = (uint32_t) number;
        else if (IS_ONE_OF(key, "tid", "thread_id", "thread id") && number <= UINT32_MAX)
                owner->tid = (uint32_t) number;
        else if (IS_ONE_OF(key, "process", "comm"))
                owner->process = text;
        else if (IS_ONE_OF(key, "thread", "thread_name", "thread name", "thread_comm"))
                owner->thread = text;
        else if (IS_ONE_OF(key, "unit", "container"))
                *group = text;
        else if (IS_ONE_OF(key, "cgroup"))
                owner->cgroup = text;
        else if (IS_ONE_OF(key, "host"))
                owner->host = text;
}

static int read_sample(Pprof *pprof, Field *row, Error *error) {
        Profile *profile = pprof->profile;
        Owner owner = { 0 };
        Bytes group = { 0 };
        Weight weight = { 0 };
        size_t value_count = 0;
        uint32_t thread;

        for (Field field; take_field(&row->content, &field); check_read(pprof, &field.content)) {
                while (field.number == SAMPLE_LOCATIONS && cursor_remaining(&field.content) > 0) {
                        uint64_t number = find_id(pprof, &pprof->locations, cursor_uleb(&field.content));
                        if (profile->stack.count <= MAX_PROFILE_DEPTH &&
                            ARRAY_APPEND(&profile->stack, (uint32_t) number - 1) < 0)
                                return -ENOMEM;
                }
                for (; field.number == SAMPLE_VALUES && cursor_remaining(&field.content) > 0; value_count++) {
                        uint64_t value = cursor_uleb(&field.content);
                        weight.value = value_count == pprof->value_index ? value : weight.value;
                        weight.samples = value_count == pprof->count_index ? value : weight.samples;
                }
                if (field.number == SAMPLE_LABEL)
                        read_label(pprof, field.content, &owner, &group);
        }
        check_read(pprof, &row->content);
        check(pprof, value_count == pprof->type_count, "a sample has not one value for each sample type");
        if (pprof->problem)
                return 0;

        if (weight.value > INT64_MAX || weight.samples > INT64_MAX)
                return error_set(error, -EDOM,
                                 "has negative values, as the difference of two profiles does. Give those "
                                 "two to `tracectl diff`");
        if (pprof->count_index == NO_INDEX)
                weight.samples = weight.value > 0;
        if (__builtin_mul_overflow(weight.value, pprof->scale, &weight.value))
                return profile_refuse_weights(error);
        /* What `--by unit` or `container` has merged. */
        if (owner.process.size == 0)
                owner.process = group;
        return profile_put_thread(profile, &owner, &thread) ?: profile_add(profile, thread, weight, error);
}

static size_t find_type(const Pprof *pprof, Bytes name) {
        for (size_t i = 0; i < pprof->type_count; i++)
                if (scan_equals(pprof->type_names[i], name))
                        return i;
        return NO_INDEX;
}

static int refuse_type(const Pprof *pprof, const char *name, Error *error) {
        _cleanup_(buffer_deinit) Buffer list = { 0 };

        for (size_t i = 0; i < pprof->type_count; i++) {
                buffer_append_text(&list, i > 0 ? ", " : "");
                text_append_printable(&list, scan_before(pprof->type_names[i], 40));
        }
        return error_set(error, -EOPNOTSUPP, "has no sample type called %.100s. %s one of %.1000s", name,
                         pprof->profile->context->options->memory ? "In place of --memory, give --event"
                                                                  : "Leave out --event, or give",
                         buffer_text(&list) ?: "its own");
}

static int choose_type(Pprof *pprof, Error *error) {
        const char *wanted = pprof->profile->context->options->event_name;
        size_t counts = find_type(pprof, bytes_of_text(UNIT_SAMPLES));

        if (pprof->type_count == 0)
                return error_set(error, -EBADMSG, "is a pprof profile with no sample type, so it is damaged");
        for (size_t i = 0; i < pprof->type_count && pprof->type_count > 1; i++)
                if (catalog_offer_event(pprof->profile->catalog, pprof->type_names[i]) < 0)
                        return -ENOMEM;
        pprof->value_index = wanted                ? find_type(pprof, bytes_of_text(wanted))
                             : pprof->default_type ? find_type(pprof, string_at(pprof, pprof->default_type))
                                                   : NO_INDEX;
        if (wanted && pprof->value_index == NO_INDEX)
                return refuse_type(pprof, wanted, error);
        pprof->value_index = MIN(pprof->value_index, pprof->type_count - 1);
        pprof->count_index = counts != NO_INDEX && bytes_equal_text(pprof->type_units[counts], UNIT_COUNT)
                                     ? counts
                                     : NO_INDEX;
        pprof->scale = profile_nanoseconds_in(pprof->type_units[pprof->value_index]) ?: 1;
        return 0;
}

static int load(Profile *profile, Error *error) {
        static const struct {
                unsigned number;
                RowReader read;
        } tables[] = {
                { PROFILE_STRING, read_string },
                { PROFILE_SAMPLE_TYPE, read_sample_type },
                { PROFILE_DEFAULT_TYPE, read_default_type },
                { PROFILE_FUNCTION, read_function },
                { PROFILE_MAPPING, read_mapping },
                { PROFILE_LOCATION, survey_location },
                { PROFILE_LOCATION, read_location },
        };
        _cleanup_(pprof_deinit) Pprof pprof = { .profile = profile };

        int r = profile_read_whole(profile, error, &pprof.whole);
        for (size_t i = 0; r == 0 && i < ELEMENTSOF(tables); i++)
                r = read_table(&pprof, tables[i].number, tables[i].read, error);
        if (r < 0)
                return r;
        r = choose_type(&pprof, error) ?: read_table(&pprof, PROFILE_SAMPLE, read_sample, error);
        if (r < 0)
                return r;

        Bytes name = pprof.type_names[pprof.value_index], unit = pprof.type_units[pprof.value_index];
        if (bytes_equal_text(name, PPROF_WEIGHT_OF_SAMPLES) && pprof.count_index != NO_INDEX)
                name = bytes_of_text(UNIT_SAMPLES);
        return profile_measure(profile, name,
                               profile_nanoseconds_in(unit) ? bytes_of_text(UNIT_NANOSECONDS) : unit);
}

static int open_pprof(ByteStream *stream, ReadContext *context, Error *error, Reader **ret) {
        return profile_reader_new(&(TextLines){ .stream = stream }, context, load, ret);
}

const InputFormat pprof_input = { .recognises = recognises, .open = open_pprof };
