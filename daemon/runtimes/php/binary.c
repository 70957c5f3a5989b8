#include "daemon/runtimes/php/binary.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/elf/elf-tables.h"
#include "common/unwind/cfi.h"
#include "common/unwind/frame-sections.h"
#include "common/unwind/instruction.h"
#include "daemon/runtimes/php/layouts.h"

#define GLOBALS "executor_globals"
/* Each built-in extension says what it was built for, as in API20220829,NTS,debug. */
#define BUILD_PREFIX "API"
#define API_DIGITS 8
#define MAX_BUILD_BYTES 32
#define SEARCH_WINDOW_BYTES (32 * KIB)
#define MAX_SEARCHED_BYTES (64 * MIB)
/* The hybrid VM has its handlers in the loop, which takes 37 KiB. Any other only calls them. */
#define MIN_HYBRID_LOOP_BYTES (8 * KIB)
#define MAX_LOOP_BYTES MIB
#define MAX_FIBER_START_BYTES 256
/* The DWARF numbers of r15 and x28, where the hybrid VM keeps its instruction. */
#define X86_64_OP_REGISTER 15
#define AARCH64_OP_REGISTER 28

/* The start of a FrameRule, in InterpreterFacts.own. */
#define KEPT_RULE_BYTES sizeof((InterpreterFacts){ 0 }.own)

typedef struct Build {
        uint32_t api;
        bool is_debug;
} Build;

static bool parse_build(Cursor text, Build *ret) {
        uint32_t api = 0;

        cursor_skip(&text, strlen(BUILD_PREFIX));
        for (int i = 0; i < API_DIGITS; i++) {
                uint8_t digit = cursor_u8(&text);
                if (!isdigit(digit))
                        return false;
                api = api * 10 + (uint32_t) (digit - '0');
        }

        const char *traits = cursor_string(&text);
        if (!startswith(traits, ",NTS") && !startswith(traits, ",TS"))
                return false;
        *ret = (Build){ api, strstr(traits, ",debug") };
        return true;
}

static bool search_window(const uint8_t *start, const uint8_t *end, Build *ret) {
        for (; (start = memmem(start, (size_t) (end - start), BUILD_PREFIX, strlen(BUILD_PREFIX))); start++)
                if (parse_build(cursor_make(start, MIN((size_t) (end - start), MAX_BUILD_BYTES), 0), ret))
                        return true;
        return false;
}

/* Constants lie after the code. */
static bool find_build(ElfFile *file, Build *ret) {
        uint8_t window[SEARCH_WINDOW_BYTES + MAX_BUILD_BYTES];
        size_t windows_left = MAX_SEARCHED_BYTES / SEARCH_WINDOW_BYTES;

        for (size_t i = file->segments.count; i > 0; i--) {
                const GElf_Phdr *segment = &file->segments.items[i - 1];
                if (segment->p_type != PT_LOAD || segment->p_flags & PF_W)
                        continue;
                for (uint64_t done = 0; done < segment->p_filesz && windows_left > 0;
                     done += SEARCH_WINDOW_BYTES, windows_left--) {
                        ssize_t size =
                                pread(file->fd, window, sizeof window, (off_t) (segment->p_offset + done));
                        if (size <= 0)
                                break;
                        if (search_window(window, window + size, ret))
                                return true;
                }
        }
        return false;
}

static const PhpVersion *find_version(uint32_t api) {
        FOREACH_ARRAY(version, php_versions, php_version_count)
                if (version->api == api)
                        return version;
        return NULL;
}

/* Where the dynamic linker puts the address of the globals; or 0. */
static uint64_t find_pointer_to_globals(ElfFile *file) {
        _cleanup_(elf_symbols_deinit) ElfSymbols symbols = elf_dynamic_symbols(file, false);
        Elf_Data *relocations = elf_relocations(file, ELF_RELOCATIONS_SYMBOLIC);
        uint64_t type = file->header.e_machine == EM_X86_64 ? R_X86_64_GLOB_DAT : R_AARCH64_GLOB_DAT;
        GElf_Rela relocation;
        GElf_Sym symbol;

        for (int i = 0; gelf_getrela(relocations, i, &relocation); i++)
                if (GELF_R_TYPE(relocation.r_info) == type &&
                    elf_symbols_get(&symbols, GELF_R_SYM(relocation.r_info), &symbol) &&
                    bytes_equal_text(elf_symbols_name(&symbols, &symbol), GLOBALS))
                        return relocation.r_offset;
        return 0;
}

/* Returns the problem, or "". */
static const char *find_layout(ElfFile *file, InterpreterFacts *facts) {
        struct php_layout *layout = &facts->layout.php;
        GElf_Sym globals, frameless;
        Build build;

        if (!find_build(file, &build))
                return "its binary does not say which version it is";

        const PhpVersion *version = find_version(build.api);
        if (!version) {
                snprintf(facts->version, sizeof facts->version, "with API %" PRIu32, build.api);
                return "this version is not known";
        }
        snprintf(facts->version, sizeof facts->version, "%s", version->name);
        if (file->header.e_ident[EI_CLASS] != ELFCLASS64 ||
            (file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64))
                return "it is built for an architecture that is not supported";
        if (build.is_debug)
                return "a debug build is not supported";
        if (!elf_find_export(file, GLOBALS, &globals))
                return "a thread-safe build is not supported";

        uint64_t pointer = elf_file_find_segment(file, PT_INTERP) ? 0 : find_pointer_to_globals(file);
        layout->globals = pointer ?: globals.st_value;
        layout->globals_are_indirect = pointer != 0;
        if (version->offsets.first_frameless_op != 0 &&
            elf_find_export(file, "zend_flf_functions", &frameless))
                layout->frameless_functions = frameless.st_value;
        layout->offsets = version->offsets;
        return "";
}

static void keep_rule_at(const CfiSection *section, LinkRange loop, uint64_t address,
                         InterpreterFacts *facts) {
        _cleanup_(table_builder_deinit) TableBuilder builder = { 0 };
        _cleanup_(unwind_table_freep) UnwindTable *table = NULL;

        if (table_builder_init(&builder, ARCHITECTURE_X86_64, loop.start, loop.start + loop.size) < 0)
                return;
        cfi_add_rules(section, &builder);
        table_builder_end_layer(&builder, LAYER_OVERRIDES);
        if (table_builder_finish(&builder, &table) < 0)
                return;

        const FrameRule *rule = unwind_table_find(table, address);
        if (!rule || (rule->cfa_register != X86_64_RSP && rule->cfa_register != X86_64_RBP))
                return;
        FOREACH_ARRAY(saved, rule->saved, rule->saved_count)
                if (saved->location != LOCATION_AT_OFFSET)
                        return;

        size_t size = offsetof(FrameRule, saved) + rule->saved_count * sizeof *rule->saved;
        if (size <= KEPT_RULE_BYTES) {
                memcpy(facts->own, rule, size);
                facts->generated_code_is_loop = true;
        }
}

/* GCC moves a function's cold part away, where no symbol may name it, but describes it next. */
static void study_loop(ElfFile *file, InterpreterFacts *facts) {
        const CfiSection section = { frame_sections_eh_frame(file), .is_eh_frame = true, .is_64_bit = true };
        Architecture architecture =
                file->header.e_machine == EM_X86_64 ? ARCHITECTURE_X86_64 : ARCHITECTURE_AARCH64;
        LinkRange loop = facts->loop[0], next = { 0 };
        uint64_t dispatch = 0;

        (void) cfi_find_next_function(&section, loop.start, &next.start, &next.size);
        for (Cursor code = elf_file_cursor_at(file, loop.start, loop.size); cursor_remaining(&code) > 0;) {
                uint64_t address = cursor_offset(&code);
                Instruction instruction = instruction_decode(architecture, &code);

                if (instruction.flow == FLOW_COMPUTED_JUMP && dispatch == 0)
                        dispatch = address;
                if (instruction.flow == FLOW_BRANCH &&
                    address + (uint64_t) instruction.target - next.start < next.size)
                        facts->loop[1] = next;
        }

        facts->noted_register =
                architecture == ARCHITECTURE_X86_64 ? X86_64_OP_REGISTER : AARCH64_OP_REGISTER;
        if (architecture == ARCHITECTURE_X86_64 && loop.size >= MIN_HYBRID_LOOP_BYTES && dispatch != 0)
                keep_rule_at(&section, loop, dispatch, facts);
}

bool php_binary_detect(ElfFile *file, Buffer *facts) {
        InterpreterFacts found;
        GElf_Sym loop, other;

        if (!elf_find_export(file, "execute_ex", &loop) || !elf_find_export(file, "zend_execute_ex", &other))
                return false;

        memset(&found, 0, sizeof found);
        found.loop[0] = (LinkRange){ loop.st_value, MIN(loop.st_size, MAX_LOOP_BYTES) };
        snprintf(found.problem, sizeof found.problem, "%s", find_layout(file, &found));
        if (!found.problem[0])
                study_loop(file, &found);
        buffer_append(facts, &found, sizeof found);
        return true;
}

/* A fiber's first function returns into the end of make_fcontext, past where that itself returns. */
void php_binary_add_rules(ElfFile *file, TableBuilder *builder) {
        GElf_Sym start;
        FrameRule rule;

        if (!elf_find_export(file, "make_fcontext", &start) || start.st_size > MAX_FIBER_START_BYTES)
                return;

        Cursor code = elf_file_cursor_at(file, start.st_value, start.st_size);
        while (cursor_remaining(&code) > 0 &&
               instruction_decode(builder->table->architecture, &code).flow != FLOW_RETURN)
                ;
        frame_rule_init(&rule, RULE_ENTRY, &builder->abi, 0);
        table_builder_add(builder, cursor_offset(&code), cursor_offset(&code) + cursor_remaining(&code),
                          &rule);
}

bool php_binary_loop_rule(const InterpreterFacts *facts, FrameRule *ret) {
        static_assert(KEPT_RULE_BYTES <= sizeof *ret, "");

        memcpy(ret, facts->own, KEPT_RULE_BYTES);
        return facts->generated_code_is_loop;
}
