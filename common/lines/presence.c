/* Apart from the rest, so that a program which only asks this does not link libdw. */
#include "common/lines/source-lines.h"

#include "common/elf/go-symbols.h"

bool source_lines_exist(ElfFile *file) {
        return elf_file_find_section(file, ".debug_line") || elf_file_find_section(file, ".zdebug_line") ||
               go_is_program(file);
}
