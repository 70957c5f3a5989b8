#include "daemon/runtimes/hotspot/methods.h"

#include "common/base/text.h"

#define MAX_SYMBOL_BYTES KIB
/* Beyond this, a method has no lines. */
#define MAX_LINE_TABLE_BYTES (4 * KIB)
#define CHECKED_LINE_BYTES 256
#define STUB_MODULE "[jvm]"
#define HAS_LINE_TABLE 1
#define WORD_BYTES UINT64_C(8)

typedef struct Symbol {
        char text[MAX_SYMBOL_BYTES + 1];
} Symbol;

/* Up to five bytes, of which each high one is followed by another. From Java 20, none is zero. */
uint32_t read_packed_number(const Jvm *jvm, Cursor *cursor) {
        uint32_t excluded = jvm->layout.version >= 20, sum = 0;

        for (unsigned i = 0; i < 5; i++) {
                uint32_t byte = cursor_u8(cursor);
                sum += (byte - excluded) << 6 * i;
                if (byte < 192)
                        break;
        }
        return sum;
}

static uint32_t read_signed(const Jvm *jvm, Cursor *cursor) {
        uint32_t number = read_packed_number(jvm, cursor);
        return number >> 1 ^ -(number & 1);
}

/* Adds the next row's differences. */
static bool read_line_row(const Jvm *jvm, Cursor *table, uint32_t *index, uint32_t *line) {
        uint8_t both = cursor_u8(table);

        *index += both == 0xff ? read_signed(jvm, table) : both >> 3;
        *line += both == 0xff ? read_signed(jvm, table) : both & 7;
        return both != 0 && !table->failed;
}

static size_t count_rows_below(const JavaMethod *method, int64_t bytecode_index) {
        size_t low = 0, high = method->row_count;

        while (low < high) {
                size_t middle = low + (high - low) / 2;
                if (method->rows[middle].bytecode_index < bytecode_index)
                        low = middle + 1;
                else
                        high = middle;
        }
        return low;
}

/* As the JVM does: the first row that starts there, or else the last of those before. */
JavaLine method_line(const JavaMethod *method, int64_t bytecode_index) {
        size_t count = count_rows_below(method, bytecode_index);

        count += count < method->row_count && method->rows[count].bytecode_index == bytecode_index;
        return (JavaLine){ method->function, count > 0 ? method->rows[count - 1].line : 0 };
}

static int compare_keys(const void *left, const void *right) {
        uint64_t a = *(const uint64_t *) left, b = *(const uint64_t *) right;
        return (a > b) - (a < b);
}

static size_t method_bytes(size_t row_count) {
        return sizeof(JavaMethod) + row_count * sizeof(LineRow);
}

/* Lines are looked up for each sample, on the main thread, so the table is sorted once. */
static JavaMethod *method_new(Jvm *jvm, const JavaMethod *head, Cursor table) {
        uint64_t keys[MAX_LINE_TABLE_BYTES], count = 0;

        for (uint32_t index = 0, line = 0; read_line_row(jvm, &table, &index, &line); count++)
                keys[count] = (uint64_t) (uint16_t) index << 32 | count << 16 | (uint16_t) line;
        qsort(keys, count, sizeof *keys, compare_keys);

        JavaMethod *method = malloc(method_bytes(count));
        if (!method)
                return NULL;
        *method = *head;
        method->row_count = (uint32_t) count;
        for (size_t i = 0; i < count; i++)
                method->rows[i] = (LineRow){ (uint16_t) (keys[i] >> 32), (uint16_t) keys[i] };
        jvm->allocated_bytes += method_bytes(count);
        return method;
}

static bool read_symbol(Jvm *jvm, uint64_t address, bool is_evidence, Symbol *ret) {
        uint64_t length = memory_read_field(&jvm->memory, address, jvm->layout.symbol_length),
                 body = address + jvm->layout.symbol_body.offset;
        size_t size = MIN(length, MAX_SYMBOL_BYTES);

        if (size == 0 || !memory_read(&jvm->memory, body, ret->text, size))
                return false;
        FOREACH_ARRAY(letter, ret->text, size)
                if ((uint8_t) *letter < ' ')
                        return false;
        if (is_evidence)
                evidence_add(&jvm->memory, body, ret->text, size);
        ret->text[size] = 0;
        return true;
}

static Field pool_slot(const Jvm *jvm, uint64_t index) {
        return (Field){ jvm->layout.pool_bytes.offset + index * WORD_BYTES, WORD_BYTES };
}

/* The JVM numbers the classes that it makes, and adds their addresses. Both differ from run to run. */
static void cut_class_serial(char *name) {
        char *address = strstr(name, "+0x"), *lambda = strstr(name, "$$Lambda$");

        if (address)
                *address = 0;
        if (lambda && (!address || lambda < address))
                lambda[strlen("$$Lambda")] = 0;
}

/* The key is the package, the function and the file, each ending in a NUL. */
static bool intern_function(Jvm *jvm, char *class, const char *name, const char *file, uint32_t *ret) {
        _cleanup_(buffer_deinit) Buffer key = { 0 };

        cut_class_serial(class);
        const char *own_name = path_basename(class);
        const Bytes folder = { (const uint8_t *) class, (size_t) (own_name - class) };

        text_append_utf8(&key, folder.size > 1 ? (Bytes){ folder.data, folder.size - 1 }
                                               : bytes_of_text("[default]"));
        FOREACH_ARRAY(letter, key.data, key.size)
                *letter = *letter == '/' ? '.' : *letter;
        buffer_append_u8(&key, 0);
        text_append_utf8(&key, bytes_of_text(own_name));
        buffer_append_u8(&key, '.');
        text_append_utf8(&key, bytes_of_text(name));
        buffer_append_u8(&key, 0);
        if (file[0]) {
                text_append_utf8(&key, folder);
                text_append_utf8(&key, bytes_of_text(file));
        }
        buffer_append_u8(&key, 0);
        return !key.failed && interner_put(&jvm->functions, key.data, key.size, ret) >= 0;
}

static bool read_function(Jvm *jvm, const Record *pool, uint64_t name_index, uint32_t *ret) {
        const JvmLayout *layout = &jvm->layout;
        JvmMemory *memory = &jvm->memory;
        Symbol class_name, name, file;

        uint64_t class = evidence_add_field(memory, pool, layout->pool_holder);
        if (!read_symbol(jvm, evidence_read_field(memory, class, layout->class_name), true, &class_name) ||
            !read_symbol(jvm, evidence_read_field(memory, pool->address, pool_slot(jvm, name_index)), true,
                         &name))
                return false;

        uint64_t file_index = record_get(pool, layout->pool_source_index)
                                      ?: memory_read_field(memory, class, layout->class_source_index);
        bool has_file = file_index > 0 &&
                        read_symbol(jvm, memory_read_field(memory, pool->address, pool_slot(jvm, file_index)),
                                    false, &file);
        return intern_function(jvm, class_name.text, name.text, has_file ? file.text : "", ret);
}

/* It follows the bytecodes. Returns its size. */
static size_t read_line_table(Jvm *jvm, const Record *constant, uint64_t start, uint8_t *to) {
        uint64_t room =
                constant->address + record_get(constant, jvm->layout.const_method_words) * WORD_BYTES - start;
        Cursor table = cursor_make(to, MIN(room, MAX_LINE_TABLE_BYTES), 0);

        if (!(record_get(constant, jvm->layout.method_flags) & HAS_LINE_TABLE) ||
            !memory_read(&jvm->memory, start, to, table.size))
                return 0;
        for (uint32_t index = 0, line = 0; read_line_row(jvm, &table, &index, &line);)
                ;
        return table.failed ? 0 : table.position;
}

static JavaMethod *read_method(Jvm *jvm, uint64_t address) {
        const JvmLayout *layout = &jvm->layout;
        JvmMemory *memory = &jvm->memory;
        uint8_t line_table[MAX_LINE_TABLE_BYTES];
        Record constant, pool;
        JavaMethod head = { 0 };

        evidence_begin(memory);
        if (!memory_read_record(memory, evidence_read_field(memory, address, layout->const_method),
                                layout->const_method_bytes.offset, &constant) ||
            !memory_read_record(memory, evidence_add_field(memory, &constant, layout->constants),
                                layout->pool_bytes.offset, &pool))
                return NULL;

        head.bytecodes = constant.address + constant.size;
        head.bytecode_count = (uint32_t) evidence_add_field(memory, &constant, layout->code_size);
        uint64_t name_index = evidence_add_field(memory, &constant, layout->name_index),
                 lines = head.bytecodes + head.bytecode_count;
        size_t table_bytes = read_line_table(jvm, &constant, lines, line_table);
        if (table_bytes > 0)
                evidence_add(memory, lines, line_table, MIN(table_bytes, (size_t) CHECKED_LINE_BYTES));
        head.pool_cache = evidence_add_field(memory, &pool, layout->pool_cache);
        if (!read_function(jvm, &pool, name_index, &head.function))
                return NULL;

        /* An earlier sample may have been in a class that has made way for this one. */
        if (!turnover_date_class(&jvm->turnover, memory, layout, record_get(&pool, layout->pool_holder),
                                 &memory->draft.since_ns) ||
            !memory_spend(memory, table_bytes * DECODING_COST_BYTES) || memory->missed ||
            !evidence_end(memory, &head.evidence))
                return NULL;
        return method_new(jvm, &head, cursor_make(line_table, table_bytes, 0));
}

static const JavaMethod *read_in_place_of(Jvm *jvm, uint64_t address, JavaMethod *old) {
        JavaMethod *method = address % WORD_BYTES == 0 ? read_method(jvm, address) : NULL;

        if (!method || id_map_put(&jvm->methods, address, method) < 0) {
                free(method);
                return NULL;
        }
        if (old) {
                evidence_replace(&jvm->memory, method->evidence, old->evidence);
                jvm->allocated_bytes -= method_bytes(old->row_count);
                free(old);
        }
        return method;
}

const JavaMethod *method_find(Jvm *jvm, uint64_t address) {
        JavaMethod *old = id_map_get(&jvm->methods, address);
        Verdict verdict = old ? evidence_judge(&jvm->memory, old->evidence) : VERDICT_VOID;
        if (verdict != VERDICT_VOID)
                return verdict == VERDICT_HOLDS ? old : NULL;

        const JavaMethod *method = read_in_place_of(jvm, address, old);
        return method && evidence_judge(&jvm->memory, method->evidence) == VERDICT_HOLDS ? method : NULL;
}

const JavaMethod *method_find_after(Jvm *jvm, uint64_t address, int64_t after_ns) {
        JavaMethod *old = id_map_get(&jvm->methods, address);
        Verdict verdict = old ? evidence_confirm(&jvm->memory, old->evidence, after_ns) : VERDICT_VOID;

        return verdict == VERDICT_VOID    ? read_in_place_of(jvm, address, old)
               : verdict == VERDICT_HOLDS ? old
                                          : NULL;
}

uint32_t location_intern(Jvm *jvm, const JavaLine *lines, size_t count) {
        uint32_t id;
        return interner_put(&jvm->locations, lines, count * sizeof *lines, &id) < 0 ? 0 : id + 1;
}

uint32_t location_of_stub(Jvm *jvm, const char *name) {
        _cleanup_(buffer_deinit) Buffer key = { 0 };
        JavaLine line = { 0 };

        buffer_append(&key, STUB_MODULE, sizeof STUB_MODULE);
        text_append_utf8(&key, bytes_of_text(name[0] ? name : "stub"));
        buffer_append_u16(&key, 0);
        return key.failed || interner_put(&jvm->functions, key.data, key.size, &line.function) < 0
                       ? 0
                       : location_intern(jvm, &line, 1);
}

size_t location_get(const Jvm *jvm, uint32_t location, SourceLine ret_lines[static MAX_LOCATION_LINES]) {
        const Bytes key = interner_get(&jvm->locations, location - 1);
        const JavaLine *lines = (const void *) key.data;
        size_t count = key.size / sizeof *lines;

        for (size_t i = 0; i < count; i++) {
                const Bytes function = interner_get(&jvm->functions, lines[i].function);
                Cursor texts = cursor_make(function.data, function.size, 0);
                ret_lines[i] =
                        (SourceLine){ .module = bytes_of_text(cursor_string(&texts)), .line = lines[i].line };
                ret_lines[i].function = bytes_of_text(cursor_string(&texts));
                ret_lines[i].file = bytes_of_text(cursor_string(&texts));
        }
        return count;
}
