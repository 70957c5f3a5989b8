#include "common/lines/line-table.h"

#include <dwarf.h>
#include <limits.h>

#include "common/lines/debug-section.h"

#define MAX_FILES 1000000

typedef struct Header {
        Cursor cursor;
        size_t offset_bytes;
        const LineStrings *strings;
} Header;

static const char *string_at(Cursor strings, uint64_t offset) {
        cursor_seek(&strings, offset);
        strings = cursor_split(&strings, MIN(cursor_remaining(&strings), (size_t) PATH_MAX));
        return cursor_string(&strings);
}

/* Gives a text as the name, and a number as the folder. */
static LineFile read_field(Header *header, uint64_t form) {
        Cursor *cursor = &header->cursor;

        switch (form) {
        case DW_FORM_string:
                return (LineFile){ .name = cursor_string(cursor) };
        case DW_FORM_strp:
        case DW_FORM_line_strp:
                return (LineFile){ .name = string_at(form == DW_FORM_strp ? header->strings->plain
                                                                          : header->strings->of_lines,
                                                     dwarf_cursor_word(cursor, header->offset_bytes)) };
        case DW_FORM_udata:
                return (LineFile){ .folder = cursor_uleb(cursor) };
        case DW_FORM_data1:
                return (LineFile){ .folder = cursor_u8(cursor) };
        case DW_FORM_data2:
                return (LineFile){ .folder = cursor_u16(cursor) };
        case DW_FORM_data4:
        case DW_FORM_data8:
                return (LineFile){ .folder = dwarf_cursor_word(cursor, form == DW_FORM_data4 ? 4 : 8) };
        case DW_FORM_data16:
                cursor_skip(cursor, 16);
                break;
        case DW_FORM_block:
                cursor_skip(cursor, cursor_uleb(cursor));
                break;
        default:
                cursor_fail(cursor);
        }
        return (LineFile){ 0 };
}

static int add(LineTable *table, bool is_folder, LineFile entry) {
        if (table->folders.count + table->files.count >= MAX_FILES)
                return -EBADMSG;
        return is_folder ? ARRAY_APPEND(&table->folders, entry) : ARRAY_APPEND(&table->files, entry);
}

static int read_described_list(LineTable *table, Header *header, bool of_folders) {
        Cursor *cursor = &header->cursor;
        uint8_t field_count = cursor_u8(cursor);
        const Cursor description = *cursor;
        int r = 0;

        for (unsigned i = 0; i < 2U * field_count; i++)
                (void) cursor_uleb(cursor);
        for (uint64_t left = cursor_uleb(cursor); left > 0 && !cursor->failed && r >= 0; left--) {
                Cursor fields = description;
                LineFile entry = { .name = "" };
                for (unsigned i = 0; i < field_count; i++) {
                        uint64_t content = cursor_uleb(&fields);
                        LineFile field = read_field(header, cursor_uleb(&fields));
                        if (content == DW_LNCT_path && field.name)
                                entry.name = field.name;
                        else if (content == DW_LNCT_directory_index)
                                entry.folder = field.folder;
                }
                r = field_count > 0 ? add(table, of_folders, entry) : -EBADMSG;
        }
        return r;
}

/* Before DWARF 5, the lists lack their first entries. */
static int read_plain_list(LineTable *table, Header *header, bool of_folders) {
        Cursor *cursor = &header->cursor;
        int r = add(table, of_folders, (LineFile){ .name = of_folders ? header->strings->unit_folder : "" });

        for (LineFile entry = { 0 }; r >= 0 && *(entry.name = cursor_string(cursor));) {
                if (!of_folders) {
                        entry.folder = cursor_uleb(cursor);
                        (void) cursor_uleb(cursor); /* its time */
                        (void) cursor_uleb(cursor); /* its size */
                }
                r = add(table, of_folders, entry);
        }
        return r;
}

int line_table_init(LineTable *table, Bytes bytes, const LineStrings *strings) {
        Header header = { .cursor = cursor_make(bytes.data, bytes.size, 0), .strings = strings };
        Cursor *cursor = &header.cursor;

        table->program = dwarf_cursor_unit(cursor, &header.offset_bytes);
        uint16_t version = cursor_u16(&table->program);
        cursor_skip(&table->program, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
        *cursor = cursor_split(&table->program, dwarf_cursor_word(&table->program, header.offset_bytes));

        table->instruction_bytes = cursor_u8(cursor);
        uint8_t operations = version >= 4 ? cursor_u8(cursor) : 1;
        cursor_skip(cursor, 1); /* whether rows are statements */
        table->line_base = (int8_t) cursor_u8(cursor);
        table->line_range = cursor_u8(cursor);
        table->opcode_base = cursor_u8(cursor);
        table->argument_counts = cursor_bytes(cursor, table->opcode_base - 1U);
        if (version < 2 || version > 5 || operations > 1 || table->line_range == 0)
                return -EBADMSG;

        int r = version >= 5 ? read_described_list(table, &header, true) ?: read_described_list(table, &header, false)
                             : read_plain_list(table, &header, true) ?: read_plain_list(table, &header, false);
        return r >= 0 && cursor->failed ? -EBADMSG : r;
}

void line_table_deinit(LineTable *table) {
        ARRAY_DEINIT(&table->folders);
        ARRAY_DEINIT(&table->files);
}

typedef struct Row {
        uint64_t address, file;
        uint32_t line;
        bool ends_sequence;
} Row;

/* Returns true if the instruction makes a row. */
static bool step(const LineTable *table, Cursor *program, Row *row) {
        uint8_t opcode = cursor_u8(program);

        if (opcode >= table->opcode_base) {
                unsigned both = opcode - table->opcode_base;
                row->address += (uint64_t) (both / table->line_range) * table->instruction_bytes;
                row->line += (uint32_t) table->line_base + both % table->line_range;
                return true;
        }

        switch (opcode) {
        case 0: {
                Cursor extended = cursor_split(program, cursor_uleb(program));
                opcode = cursor_u8(&extended);
                if (opcode == DW_LNE_set_address)
                        row->address = dwarf_cursor_word(&extended, cursor_remaining(&extended));
                row->ends_sequence = opcode == DW_LNE_end_sequence;
                return row->ends_sequence;
        }
        case DW_LNS_copy:
                return true;
        case DW_LNS_advance_pc:
                row->address += cursor_uleb(program) * table->instruction_bytes;
                break;
        case DW_LNS_advance_line:
                row->line += (uint32_t) cursor_sleb(program);
                break;
        case DW_LNS_set_file:
                row->file = cursor_uleb(program);
                break;
        case DW_LNS_const_add_pc:
                row->address += (uint64_t) ((UINT8_MAX - table->opcode_base) / table->line_range) *
                                table->instruction_bytes;
                break;
        case DW_LNS_fixed_advance_pc:
                row->address += cursor_u16(program);
                break;
        default:
                for (unsigned i = 0; i < table->argument_counts.data[opcode - 1] && !program->failed; i++)
                        (void) cursor_uleb(program);
        }
        return false;
}

void line_table_run(const LineTable *table, bool (*handler)(void *userdata, const LineSpan *span),
                    void *userdata) {
        const Row first = { .file = 1, .line = 1 };
        Cursor program = table->program;
        Row row = first;
        LineSpan span = { 0 };
        bool in_sequence = false;

        while (cursor_remaining(&program) > 0) {
                if (!step(table, &program, &row))
                        continue;

                span.end = row.address;
                if (in_sequence && span.end > span.start && !handler(userdata, &span))
                        return;
                span = (LineSpan){ .start = row.address,
                                   .sequence_start = in_sequence ? span.sequence_start : row.address,
                                   .file = row.file,
                                   .line = row.line };
                in_sequence = !row.ends_sequence;
                if (row.ends_sequence)
                        row = first;
        }
}

/* Leaves out `.`, so that one file has one path more often. Only the file system knows what `..` means. */
static void append_path(Buffer *path, const char *part) {
        if (part[0] == '/') {
                buffer_clear(path);
                buffer_append_u8(path, '/');
        }
        for (const char *end = part + strnlen(part, PATH_MAX); part < end;) {
                size_t length =
                        (size_t) ((const char *) (memchr(part, '/', (size_t) (end - part)) ?: end) - part);
                if (length > 1 || (length == 1 && part[0] != '.')) {
                        if (path->size > 0 && path->data[path->size - 1] != '/')
                                buffer_append_u8(path, '/');
                        buffer_append(path, part, length);
                }
                part += length + 1;
        }
}

void line_table_path(const LineTable *table, uint64_t file, Buffer *path) {
        const LineFile *entry = file < table->files.count ? &table->files.items[file] : NULL;

        buffer_clear(path);
        if (!entry || !*entry->name || entry->folder >= table->folders.count)
                return;
        append_path(path, table->folders.items[0].name);
        if (entry->folder > 0)
                append_path(path, table->folders.items[entry->folder].name);
        append_path(path, entry->name);
}
