#include "common/unwind/cfi.h"

#include <dwarf.h>

#include "common/unwind/cfi-program.h"

/* The index of functions takes at most 32 MiB while the table is built. */
#define MAX_FUNCTIONS (2 * MIB)
/* A common entry is read again for its functions, so a long one could make the work quadratic. */
#define MAX_COMMON_ENTRY_BYTES 256

typedef struct Entry {
        Cursor body; /* after the id */
        bool is_common;
        uint64_t common_position;
} Entry;

typedef struct IndexedFunction {
        uint64_t start;
        size_t position;
} IndexedFunction;

typedef struct Reader {
        const CfiSection *section;
        uint64_t common_position; /* of the last one read */
        bool common_is_valid;
        CommonEntry common;
} Reader;

static uint64_t read_encoded_value(Cursor *cursor, uint8_t format, bool is_64_bit) {
        switch (format) {
        case DW_EH_PE_absptr:
                return is_64_bit ? cursor_u64(cursor) : cursor_u32(cursor);
        case DW_EH_PE_uleb128:
                return cursor_uleb(cursor);
        case DW_EH_PE_sleb128:
                return (uint64_t) cursor_sleb(cursor);
        case DW_EH_PE_udata2:
                return cursor_u16(cursor);
        case DW_EH_PE_sdata2:
                return (uint64_t) (int16_t) cursor_u16(cursor);
        case DW_EH_PE_udata4:
                return cursor_u32(cursor);
        case DW_EH_PE_sdata4:
                return (uint64_t) (int32_t) cursor_u32(cursor);
        case DW_EH_PE_udata8:
        case DW_EH_PE_sdata8:
                return cursor_u64(cursor);
        default:
                cursor_fail(cursor);
                return 0;
        }
}

static uint8_t format_of(uint8_t encoding) {
        return encoding & 0x0f;
}

uint64_t cfi_read_pointer(Cursor *cursor, uint8_t encoding, bool is_64_bit) {
        uint64_t place = cursor_offset(cursor);
        uint64_t value = read_encoded_value(cursor, format_of(encoding), is_64_bit);
        unsigned base = encoding - format_of(encoding);

        if (base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel)
                cursor_fail(cursor);
        return base == DW_EH_PE_pcrel ? place + value : value;
}

/* Returns false at the end of the section. */
static bool read_entry(const CfiSection *section, Cursor *cursor, Entry *ret) {
        uint64_t length = cursor_u32(cursor);
        bool is_long = length == UINT32_MAX;
        if (is_long)
                length = cursor_u64(cursor);

        size_t id_position = cursor->position;
        Cursor body = cursor_split(cursor, length);
        if (cursor->failed || (length == 0 && section->is_eh_frame))
                return false;

        bool has_long_id = is_long && !section->is_eh_frame;
        uint64_t id = has_long_id ? cursor_u64(&body) : cursor_u32(&body);
        if (section->is_eh_frame)
                *ret = (Entry){ body, id == 0, id_position - id };
        else
                *ret = (Entry){ body, id == (has_long_id ? UINT64_MAX : UINT32_MAX), id };
        return true;
}

static bool read_entry_at(const CfiSection *section, uint64_t position, Entry *ret) {
        Cursor cursor = section->content;

        cursor_seek(&cursor, position);
        return read_entry(section, &cursor, ret);
}

static bool read_augmentation(const char *letters, Cursor data, CommonEntry *common) {
        for (const char *letter = letters; *letter; letter++)
                switch (*letter) {
                case 'R':
                        common->pointer_encoding = cursor_u8(&data);
                        break;
                case 'L':
                        cursor_skip(&data, 1);
                        break;
                case 'P':
                        (void) read_encoded_value(&data, format_of(cursor_u8(&data)), common->is_64_bit);
                        break;
                case 'S':
                        common->is_signal_frame = true;
                        break;
                case 'B': /* aarch64's second signing key */
                case 'G': /* and its tagged stacks */
                        break;
                default:
                        return false;
                }
        return !data.failed;
}

static bool read_common_entry(const CfiSection *section, uint64_t position, CommonEntry *common) {
        Entry entry;
        if (!read_entry_at(section, position, &entry) || !entry.is_common ||
            entry.body.size > MAX_COMMON_ENTRY_BYTES)
                return false;

        Cursor *body = &entry.body;
        uint8_t version = cursor_u8(body);
        const char *augmentation = cursor_string(body);
        *common =
                (CommonEntry){ .is_64_bit = section->is_64_bit, .has_augmentation = augmentation[0] == 'z' };
        if (version >= 4)
                cursor_skip(body, 2); /* the sizes of an address and of a segment */
        common->code_alignment = cursor_uleb(body);
        common->data_alignment = cursor_sleb(body);
        common->return_register = version == 1 ? cursor_u8(body) : cursor_uleb(body);

        Cursor data = cursor_split(body, common->has_augmentation ? cursor_uleb(body) : 0);
        common->instructions = *body;
        return read_augmentation(augmentation + common->has_augmentation, data, common) && !body->failed &&
               version >= 1 && version <= 4;
}

static bool read_function(Reader *reader, Entry entry, FunctionEntry *ret) {
        if (entry.is_common)
                return false;
        if (entry.common_position != reader->common_position) {
                reader->common_position = entry.common_position;
                reader->common_is_valid =
                        read_common_entry(reader->section, entry.common_position, &reader->common);
        }
        if (!reader->common_is_valid)
                return false;

        const CommonEntry *common = &reader->common;
        uint64_t start = cfi_read_pointer(&entry.body, common->pointer_encoding, common->is_64_bit);
        uint64_t size =
                read_encoded_value(&entry.body, format_of(common->pointer_encoding), common->is_64_bit);
        if (common->has_augmentation)
                cursor_skip(&entry.body, cursor_uleb(&entry.body));

        *ret = (FunctionEntry){ start, start + size, entry.body };
        return !entry.body.failed && ret->start < ret->end;
}

bool cfi_find_next_function(const CfiSection *section, uint64_t start, uint64_t *ret_start,
                            uint64_t *ret_size) {
        Reader reader = { .section = section, .common_position = UINT64_MAX };
        Cursor cursor = section->content;
        FunctionEntry function;
        Entry entry;

        for (bool is_next = false; read_entry(section, &cursor, &entry);) {
                if (!read_function(&reader, entry, &function))
                        continue;
                if (is_next) {
                        *ret_start = function.start;
                        *ret_size = function.end - function.start;
                        return true;
                }
                is_next = function.start == start;
        }
        return false;
}

static int compare_functions(const void *left, const void *right) {
        const IndexedFunction *a = left, *b = right;
        return CMP(a->start, b->start) ?: CMP(a->position, b->position);
}

void cfi_add_rules(const CfiSection *section, TableBuilder *builder) {
        ARRAY(IndexedFunction) index = { 0 };
        Reader reader = { .section = section, .common_position = UINT64_MAX };
        Cursor cursor = section->content;
        FunctionEntry function;
        Entry entry;

        /* Linkers leave the entries of discarded functions at address zero. */
        for (size_t position = 0; index.count < MAX_FUNCTIONS && read_entry(section, &cursor, &entry);
             position = cursor.position)
                if (read_function(&reader, entry, &function) && function.start > 0 &&
                    function.start >= builder->table->start && function.end <= builder->table->end &&
                    ARRAY_APPEND(&index, (IndexedFunction){ function.start, position }) < 0)
                        builder->failed = true;

        ARRAY_SORT(&index, compare_functions);
        ARRAY_FOREACH(indexed, &index)
                if (read_entry_at(section, indexed->position, &entry) &&
                    read_function(&reader, entry, &function))
                        cfi_program_run(&reader.common, &function, builder);
        ARRAY_DEINIT(&index);
}
