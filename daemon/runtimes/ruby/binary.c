/* Finds what the walker needs in a Ruby binary, which may be stripped. */
#include <stdio.h>

#include "common/elf/elf-tables.h"
#include "common/elf/function-index.h"
#include "common/unwind/instruction.h"
#include "daemon/runtimes/ruby/ruby.h"
#include "daemon/runtimes/ruby/series.h"

#define MAX_VERSION_BYTES 16
/* As much as the walker reads at once. */
#define MAX_THREAD_LOCAL_BYTES 256
#define MAX_SEARCHED_BYTES MIB
#define MAX_EVAL_BYTES (4 * KIB)
#define WORD_BYTES UINT64_C(8)

static Cursor exported_data(ElfFile *file, const char *name, uint64_t max_bytes) {
        GElf_Sym symbol;

        if (!elf_find_export(file, name, &symbol))
                return cursor_make(NULL, 0, 0);
        return elf_file_cursor_at(file, symbol.st_value, MIN(symbol.st_size, max_bytes));
}

static uint64_t exported_address(ElfFile *file, const char *name) {
        GElf_Sym symbol;
        return elf_find_export(file, name, &symbol) ? symbol.st_value : 0;
}

static bool find_series(const char *version, struct ruby_series *ret) {
        char prefix[MAX_VERSION_BYTES];

        FOREACH_ARRAY(series, known_series, ELEMENTSOF(known_series)) {
                snprintf(prefix, sizeof prefix, "%d.%d.", series->major, series->minor);
                if (startswith(version, prefix)) {
                        *ret = *series;
                        return true;
                }
        }
        return false;
}

/* A preview has the number of the release that it comes before, but not its layouts. */
static bool is_release(ElfFile *file) {
        Cursor level = exported_data(file, "ruby_patchlevel", sizeof(uint32_t));
        return (int32_t) cursor_u32(&level) >= 0 && !level.failed;
}

static void find_image(const ElfFile *file, struct ruby_layout *layout) {
        uint64_t start = UINT64_MAX, end = 0;

        FOREACH_ARRAY(segment, file->segments.items, file->segments.count)
                if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W)) {
                        start = MIN(start, segment->p_vaddr);
                        end = MAX(end, segment->p_vaddr + segment->p_memsz);
                }
        layout->image_start = start;
        layout->image_bytes = end - start;
}

/* A relocation with no symbol is for one of the file's own variables. */
static bool find_locator(Elf_Data *relocations, struct ruby_layout *layout) {
        GElf_Rela entry;

        for (int i = 0; gelf_getrela(relocations, i, &entry); i++) {
                uint64_t type = GELF_R_TYPE(entry.r_info);
                if (GELF_R_SYM(entry.r_info) != 0 ||
                    (type != R_X86_64_DTPMOD64 && type != R_X86_64_TPOFF64 && type != R_X86_64_TLSDESC))
                        continue;
                layout->locator_kind = type == R_X86_64_DTPMOD64 ? RUBY_LOCATOR_MODULE : RUBY_LOCATOR_OFFSET;
                layout->locator = entry.r_offset + (type == R_X86_64_TLSDESC ? WORD_BYTES : 0);
                layout->located_offset = (uint64_t) entry.r_addend;
                return true;
        }
        return false;
}

static bool find_contexts(ElfFile *file, struct ruby_layout *layout) {
        if (layout->series.thread_id != 0) {
                layout->locator_kind = RUBY_LOCATOR_GLOBAL;
                layout->locator = exported_address(file, "ruby_current_execution_context_ptr");
                return layout->locator != 0;
        }

        const GElf_Phdr *variables = elf_file_find_segment(file, PT_TLS);
        if (!variables || variables->p_memsz > MAX_THREAD_LOCAL_BYTES)
                return false;
        layout->thread_local_bytes = (uint32_t) variables->p_memsz;
        if (!elf_file_find_segment(file, PT_INTERP))
                return find_locator(elf_relocations(file, ELF_RELOCATIONS_SYMBOLIC), layout) ||
                       find_locator(elf_relocations(file, ELF_RELOCATIONS_PLT), layout);

        uint64_t alignment = MAX(variables->p_align, 1U);
        layout->located_offset = variables->p_memsz + -(variables->p_vaddr + variables->p_memsz) % alignment;
        return true;
}

static Cursor start_of_section(ElfFile *file, const char *name) {
        Elf_Scn *section = elf_file_find_section(file, name);
        GElf_Shdr header;

        if (!section || !gelf_getshdr(section, &header))
                return cursor_make(NULL, 0, 0);
        return elf_file_cursor_at(file, header.sh_addr, MIN(header.sh_size, MAX_SEARCHED_BYTES));
}

/* Moves the cursor just past the text, which may be the end of a longer string. */
static bool skip_past(Cursor *cursor, const char *text) {
        Cursor ahead = *cursor;
        Bytes rest = cursor_bytes(&ahead, cursor_remaining(&ahead));
        const uint8_t *found = rest.size > 0 ? memmem(rest.data, rest.size, text, strlen(text) + 1) : NULL;

        if (found)
                cursor_skip(cursor, (size_t) (found - rest.data) + strlen(text));
        return found;
}

static void find_literals(ElfFile *file, struct ruby_layout *layout) {
        static const char *const texts[] = RUBY_LITERALS;
        const Cursor section = start_of_section(file, ".rodata");
        size_t count = 0;

        for (size_t i = 1; i < ELEMENTSOF(texts); i++)
                for (Cursor rest = section; count < RUBY_MAX_LITERALS && skip_past(&rest, texts[i]);) {
                        size_t bytes = strlen(texts[i]);
                        layout->literals[count++] =
                                (struct ruby_literal){ (uint32_t) (cursor_offset(&rest) - bytes),
                                                       (uint16_t) bytes, (uint16_t) i };
                }
}

/* The table starts out as the number of the last predefined name, or of the next, and null pointers. */
static uint64_t find_symbols(ElfFile *file, const struct ruby_series *series) {
        Cursor data = start_of_section(file, ".data");
        uint64_t found = 0;

        while (cursor_remaining(&data) >= 3 * WORD_BYTES) {
                uint64_t address = cursor_offset(&data), number = cursor_u64(&data);
                Cursor rest = data;
                if (series->first_free_id - number > 1 || cursor_u64(&rest) != 0 || cursor_u64(&rest) != 0)
                        continue;
                if (found != 0)
                        return 0;
                found = address;
        }
        return found;
}

/* rb_iseq_eval() pushes a frame, and ends by calling the loop or by jumping to it. */
static uint64_t find_end_of_eval(ElfFile *file) {
        Cursor code = exported_data(file, "rb_iseq_eval", MAX_EVAL_BYTES);
        uint64_t start = cursor_offset(&code), size = cursor_remaining(&code), last_called = 0;

        while (cursor_remaining(&code) > 0) {
                uint64_t address = cursor_offset(&code);
                Instruction instruction = instruction_decode_x86_64(&code);
                uint64_t target = instruction.target != 0 ? address + (uint64_t) instruction.target : 0;

                if (instruction.flow == FLOW_JUMP && target - start >= size)
                        return target;
                if (instruction.flow == FLOW_RETURN)
                        return last_called;
                if (instruction.flow == FLOW_CALL)
                        last_called = target;
        }
        return 0;
}

/* It is exported up to 3.2. */
static bool find_loop(ElfFile *file, LinkRange *ret) {
        uint64_t start = exported_address(file, "rb_vm_exec") ?: find_end_of_eval(file);
        const FunctionIndex functions = function_index_of(file);

        *ret = (LinkRange){ start, function_index_size_at(&functions, start) };
        return ret->size != 0;
}

/* Returns why the frames can't be read, or NULL. */
static const char *find_facts(ElfFile *file, InterpreterFacts *facts) {
        struct ruby_layout *layout = &facts->layout.ruby;

        if (file->header.e_machine != EM_X86_64 || file->header.e_ident[EI_CLASS] != ELFCLASS64)
                return "its layouts are known only for x86-64";
        if (!find_loop(file, &facts->loop[0]))
                return "its loop was not found";
        if (!find_series(facts->version, &layout->series))
                return "this version is not known";
        if (!is_release(file))
                return "it is a preview or a development build";
        if (!find_contexts(file, layout))
                return "its threads' variables were not found";

        find_image(file, layout);
        find_literals(file, layout);
        layout->symbols = find_symbols(file, &layout->series);
        layout->vm = exported_address(file, "ruby_current_vm_ptr");
        return NULL;
}

bool ruby_detect(ElfFile *file, Buffer *facts) {
        Cursor text = exported_data(file, "ruby_version", MAX_VERSION_BYTES);
        const char *version = cursor_string(&text);
        InterpreterFacts found;

        /* A program that links the library may have a copy of the version, but none of the code. */
        if (!version || exported_address(file, "rb_iseq_eval") == 0)
                return false;

        memset(&found, 0, sizeof found);
        snprintf(found.version, sizeof found.version, "%.*s", (int) strspn(version, "0123456789."), version);
        snprintf(found.problem, sizeof found.problem, "%s", find_facts(file, &found) ?: "");
        buffer_append(facts, &found, sizeof found);
        return true;
}
