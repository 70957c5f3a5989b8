#include "common/lines/go-lines.h"

/* Indices among a function's tables of values and of data. */
#define VALUES_INLINED_CALL 2
#define DATA_INLINE_TREE 3
/* `moduledata.gofunc` is the base of the functions' data. It is word 38 in Go 1.18, and has moved up since.
 */
#define FIRST_BASE_WORD 38
#define LAST_BASE_WORD 48
#define PROOFS_OF_BASE 16
/* Of the tables of values, which functions may share. A real address takes some hundreds. */
#define MAX_READ_BYTES (16 * MIB)
#define MAX_READ_BYTES_PER_TARGET (64 * KIB)
#define NO_VALUE (-1)

typedef struct Reader {
        const GoTable *go;
        const GoImage *image;
        uint64_t data_base;
        size_t budget_bytes;
} Reader;

typedef struct Function {
        uint64_t start, size;
        uint32_t files, lines, calls; /* tables of values */
        uint32_t first_file;
        bool has_tree;
        uint64_t tree; /* from the base */
} Function;

typedef struct InlinedCall {
        Bytes name;
        uint32_t position; /* of an instruction that has the call's own line */
} InlinedCall;

static Cursor at(Cursor cursor, uint64_t position) {
        cursor_seek(&cursor, position);
        return cursor;
}

static uint64_t read_field(const GoTable *go, Cursor *cursor) {
        return go_table_field_bytes(go) == sizeof(uint32_t) ? cursor_u32(cursor) : cursor_u64(cursor);
}

static Cursor entry_at(const GoTable *go, uint64_t index) {
        return at(go->functions, index * 2 * go_table_field_bytes(go));
}

static bool read_function(const GoTable *go, uint64_t index, Function *ret) {
        Cursor entry = entry_at(go, index);
        uint64_t start = read_field(go, &entry);
        Cursor record = at(go->functions, read_field(go, &entry));
        uint64_t end = read_field(go, &entry);
        if (read_field(go, &record) != start || end <= start)
                return false;

        Function function = { .start = go->text_start + start, .size = end - start };
        cursor_skip(&record, 4 * sizeof(uint32_t)); /* name, arguments, deferred return, stack */
        function.files = cursor_u32(&record);
        function.lines = cursor_u32(&record);
        uint64_t table_count = cursor_u32(&record);
        function.first_file = cursor_u32(&record);
        cursor_skip(&record,
                    (go->has_start_lines ? sizeof(uint32_t) : 0) + 3); /* and an id, flags, padding */
        uint8_t data_count = cursor_u8(&record);
        Cursor tables = at(cursor_split(&record, table_count * sizeof(uint32_t)),
                           VALUES_INLINED_CALL * sizeof(uint32_t));
        function.calls = cursor_u32(&tables);

        if (data_count > DATA_INLINE_TREE) {
                /* Before Go 1.18 these are pointers. */
                size_t field = go_table_field_bytes(go);
                cursor_skip(&record, -cursor_offset(&record) % field + DATA_INLINE_TREE * field);
                function.tree = read_field(go, &record);
                function.has_tree = function.tree != (go->relative ? UINT32_MAX : 0);
        }
        *ret = function;
        return !record.failed;
}

static bool find_function(const GoTable *go, uint64_t address, Function *ret) {
        uint64_t low = 0, high = go->function_count;

        while (low < high) {
                uint64_t middle = low + (high - low) / 2;
                Cursor entry = entry_at(go, middle);
                if (go->text_start + read_field(go, &entry) <= address)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low > 0 && read_function(go, low - 1, ret) && address - ret->start < ret->size;
}

/* A table has pairs: a zigzag-coded step of the value, which starts at -1, and a run of code. */
static int32_t value_at(Reader *reader, uint32_t table, uint64_t position) {
        Cursor rest = at(reader->go->pc_values, table);
        Cursor pairs = cursor_split(&rest, MIN(cursor_remaining(&rest), reader->budget_bytes));
        uint32_t value = (uint32_t) NO_VALUE;
        uint64_t end = 0;

        while (table != 0 && end <= position && !pairs.failed) {
                bool is_first = pairs.position == 0;
                uint32_t step = (uint32_t) cursor_uleb(&pairs);
                if (step == 0 && !is_first)
                        break;
                value += -(step & 1) ^ step >> 1;
                end += (uint64_t) (uint32_t) cursor_uleb(&pairs) * reader->go->instruction_bytes;
        }
        reader->budget_bytes -= pairs.position;
        return end > position ? (int32_t) value : NO_VALUE;
}

/* Empty unless a text starts there. */
static Bytes text_at(Cursor texts, uint32_t offset) {
        cursor_seek(&texts, offset > 0 ? offset - 1 : 0);
        if (offset > 0 && cursor_u8(&texts) != 0)
                return (Bytes){ 0 };

        Bytes text = cursor_bytes(&texts, MIN(cursor_remaining(&texts), SYMBOL_MAX_NAME_BYTES));
        text.size = strnlen((const char *) text.data, text.size);
        return text;
}

/* A call comes after the one that it is inlined in. */
static bool read_call(Reader *reader, const Function *function, int32_t index, InlinedCall *ret) {
        const GoTable *go = reader->go;
        uint32_t fields[5];
        size_t count = go->has_start_lines ? 4 : 5, name = go->has_start_lines ? 1 : 3;
        uint64_t address = reader->data_base + function->tree + (uint64_t) index * count * sizeof *fields;

        if (!function->has_tree || (go->relative && reader->data_base == 0) ||
            !reader->image->read(reader->image->userdata, address, fields, count * sizeof *fields))
                return false;
        *ret = (InlinedCall){ .name = text_at(go->names, fields[name]), .position = fields[name + 1] };
        return fields[name] != 0 && ret->name.size > 0 && ret->position < function->size &&
               value_at(reader, function->calls, ret->position) < index;
}

/* The right base is that from which the first call of each tree makes sense. */
static bool base_holds(Reader *reader) {
        size_t proofs = 0;
        Function function;
        InlinedCall call;

        for (uint64_t i = 0; i < reader->go->function_count && proofs < PROOFS_OF_BASE; i++) {
                if (!read_function(reader->go, i, &function) || !function.has_tree)
                        continue;
                if (!read_call(reader, &function, 0, &call))
                        return false;
                proofs++;
        }
        return true;
}

static void find_data_base(Reader *reader) {
        for (size_t word = FIRST_BASE_WORD; word <= LAST_BASE_WORD; word++) {
                reader->data_base = reader->image->module_word(reader->image->userdata, word);
                if (base_holds(reader))
                        return;
        }
        reader->data_base = 0;
}

static Bytes file_name(const GoTable *go, const Function *function, int32_t file) {
        Cursor unit = at(go->units, ((uint64_t) function->first_file + (uint32_t) file) * sizeof(uint32_t));
        uint32_t offset = cursor_u32(&unit);
        return unit.failed ? (Bytes){ 0 } : text_at(go->files, offset);
}

static int find_chain(Reader *reader, Targets *targets, Target *target) {
        ChainFrame frames[2 * SOURCE_MAX_FRAMES];
        Function function;
        if (!find_function(reader->go, target->address, &function))
                return 0;

        uint64_t position = target->address - function.start;
        for (size_t i = 0; i < ELEMENTSOF(frames); i++) {
                int32_t line = value_at(reader, function.lines, position);
                int32_t file = value_at(reader, function.files, position);
                int32_t index = value_at(reader, function.calls, position);
                InlinedCall call = { 0 };
                if (line < 0 || file < 0 || (index >= 0 && !read_call(reader, &function, index, &call)) ||
                    reader->budget_bytes == 0)
                        return 0;

                frames[i].line = (uint32_t) line;
                int r = targets_put_text(targets, file_name(reader->go, &function, file), &frames[i].file)
                                ?: targets_put_text(targets, call.name, &frames[i].function);
                if (r < 0)
                        return r;
                if (index < 0) {
                        target->is_settled = true;
                        return targets_set_chain(targets, target, frames, i + 1);
                }
                position = call.position;
        }
        return 0;
}

int go_lines_find(const GoTable *go, const GoImage *image, Targets *targets) {
        Reader reader = { .go = go,
                          .image = image,
                          .budget_bytes = MAX_READ_BYTES + MAX_READ_BYTES_PER_TARGET * targets->all.count };

        if (go->relative)
                find_data_base(&reader);
        ARRAY_FOREACH(target, &targets->all) {
                int r = find_chain(&reader, targets, target);
                if (r < 0)
                        return r;
        }
        return 0;
}
