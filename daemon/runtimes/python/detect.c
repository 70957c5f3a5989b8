#include "daemon/runtimes/python/detect.h"

#include <stdio.h>

#include "common/elf/elf-tables.h"
#include "daemon/runtimes/python/cold-part.h"
#include "daemon/runtimes/python/layouts.h"

#define UNKNOWN_VERSION "this version is not known"
#define UNKNOWN_LAYOUT "this build lays out its objects in a way that is not known"

/* Layouts are settled from the first release candidate on. */
#define RELEASE_CANDIDATE 0xc
#define FINAL_RELEASE 0xf

#define TABLE_COOKIE "xdebugpy"
#define TABLE_FREE_THREADED 16
#define MAX_TABLE_BYTES KIB

/* Before Py_Version, each series is told by a function that it brought. Newest first. */
static const struct {
        const char *function;
        unsigned minor;
} novelties[] = { { "PyGC_Enable", 10 }, { "PyFrame_GetCode", 9 }, { "PyConfig_Read", 8 } };

/* Of an exported variable, as the file has it; 0 if it is not there. */
static uint64_t initial_word(ElfFile *file, const char *name, uint64_t offset) {
        GElf_Sym symbol;
        if (!elf_find_export(file, name, &symbol))
                return 0;

        Cursor word = elf_file_cursor_at(file, symbol.st_value + offset, sizeof(uint64_t));
        return cursor_u64(&word);
}

/* Gives the minor version, or 0 if no layout can be trusted for it. */
static unsigned read_version(ElfFile *file, InterpreterFacts *facts) {
        uint32_t version = (uint32_t) initial_word(file, "Py_Version", 0);
        GElf_Sym symbol;

        if (version != 0) {
                unsigned major = version >> 24, minor = version >> 16 & 0xff, level = version >> 4 & 0xf;
                snprintf(facts->version, sizeof facts->version, "%u.%u.%u%s", major, minor,
                         version >> 8 & 0xff, level == FINAL_RELEASE ? "" : " (prerelease)");
                return major == 3 && level >= RELEASE_CANDIDATE ? minor : 0;
        }
        FOREACH_ARRAY(novelty, novelties, ELEMENTSOF(novelties))
                if (elf_find_export(file, novelty->function, &symbol)) {
                        snprintf(facts->version, sizeof facts->version, "3.%u", novelty->minor);
                        return novelty->minor;
                }
        strcpy(facts->version, "before 3.8");
        return 0;
}

static const struct python_layout *find_row(const struct python_layout *rows, size_t count, unsigned minor,
                                            bool is_free_threaded) {
        FOREACH_ARRAY(row, rows, count)
                if (row->minor == minor && row->is_free_threaded == is_free_threaded)
                        return row;
        return NULL;
}

static uint64_t table_value(Cursor table, uint64_t place) {
        cursor_seek(&table, place);
        return cursor_u64(&table);
}

/* The runtime's own structs vary with its build, so the table has the last word on them. Objects must be as
 * the headers have them, since the table lacks some of their members. That also proves the table's shape. */
static bool apply_table(Cursor table, const struct python_layout *places, struct python_layout *layout) {
#define TAKES(member)                                                                               \
        (places->member == 0 || (layout->member = (uint16_t) table_value(table, places->member)) == \
                                        table_value(table, places->member))
#define AGREES(member) (places->member == 0 || layout->member == table_value(table, places->member))
        return TAKES(runtime_interpreters) && TAKES(interpreter_next) && TAKES(interpreter_threads) &&
               TAKES(thread_previous) && TAKES(thread_next) && TAKES(thread_interpreter) &&
               TAKES(thread_id) && TAKES(thread_frame) && TAKES(frame_previous) && TAKES(frame_code) &&
               TAKES(frame_instruction) && TAKES(frame_owner) && TAKES(frame_copy_index) &&
               AGREES(object_type) && AGREES(code_size) && AGREES(code_name) && AGREES(code_file) &&
               AGREES(code_lines) && AGREES(code_first_line) && AGREES(code_copies) && AGREES(bytes_data) &&
               AGREES(text_length) && AGREES(text_state) && AGREES(text_ascii_data);
#undef TAKES
#undef AGREES
}

/* The walker reads a struct up to one member, and takes the others from that. */
static bool is_in_order(const struct python_layout *layout) {
        unsigned thread_last = MAX(MAX(layout->thread_previous, layout->thread_next),
                                   MAX(layout->thread_interpreter, layout->thread_frame));
        unsigned frame_last = MAX(MAX(layout->frame_previous, layout->frame_code),
                                  MAX(layout->frame_instruction, layout->frame_copy_index));

        return thread_last < layout->thread_id && frame_last < layout->frame_owner;
}

static void find_image(const ElfFile *file, struct python_layout *layout) {
        uint64_t start = UINT64_MAX, end = 0;

        FOREACH_ARRAY(segment, file->segments.items, file->segments.count)
                if (segment->p_type == PT_LOAD) {
                        start = MIN(start, segment->p_vaddr);
                        end = MAX(end, segment->p_vaddr + segment->p_memsz);
                }
        layout->image_start = start;
        layout->image_size = end - start;
}

/* Returns why there is none, or NULL. */
static const char *find_layout(ElfFile *file, unsigned minor, struct python_layout *layout) {
        const struct python_layout *places =
                find_row(python_table_places, ELEMENTSOF(python_table_places), minor, false);
        GElf_Sym runtime;

        if (file->header.e_ident[EI_CLASS] != ELFCLASS64)
                return "it is a 32-bit build";
        if (!find_row(python_layouts, ELEMENTSOF(python_layouts), minor, false))
                return UNKNOWN_VERSION;
        if (!elf_find_export(file, "_PyRuntime", &runtime))
                return "this build does not export _PyRuntime";

        Cursor table = elf_file_cursor_at(file, runtime.st_value, places ? MAX_TABLE_BYTES : 0),
               cookie = table;
        const struct python_layout *row = find_row(python_layouts, ELEMENTSOF(python_layouts), minor,
                                                   table_value(table, TABLE_FREE_THREADED) != 0);
        if (!row)
                return UNKNOWN_LAYOUT;

        *layout = *row;
        layout->runtime = runtime.st_value;
        find_image(file, layout);
        if (places && !(bytes_equal_text(cursor_bytes(&cookie, strlen(TABLE_COOKIE)), TABLE_COOKIE) &&
                        apply_table(table, places, layout) && is_in_order(layout)))
                return UNKNOWN_LAYOUT;

        /* Such as with Py_TRACE_REFS, or in a fork that has added members. */
        if (initial_word(file, "PyCode_Type", layout->type_basic_size) != layout->code_size ||
            (minor <= 10 &&
             initial_word(file, "PyFrame_Type", layout->type_basic_size) != layout->frame_size))
                return UNKNOWN_LAYOUT;
        return NULL;
}

bool python_detect(ElfFile *file, Buffer *facts) {
        InterpreterFacts found = { 0 };
        GElf_Sym loop;

        /* Every version has this one. It was the loop until 3.6. */
        if (!elf_find_export(file, "PyEval_EvalFrameEx", &loop) || GELF_ST_TYPE(loop.st_info) != STT_FUNC)
                return false;
        (void) elf_find_export(file, "_PyEval_EvalFrameDefault", &loop);
        found.loop[0] = (LinkRange){ loop.st_value, loop.st_size };
        found.loop[1] = find_cold_part(file, found.loop[0]);

        const char *problem = find_layout(file, read_version(file, &found), &found.layout.python);
        found.layout.python.loop = loop.st_value;
        snprintf(found.problem, sizeof found.problem, "%s", problem ?: "");
        buffer_append(facts, &found, sizeof found);
        return true;
}
