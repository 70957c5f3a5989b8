common_sources += files('elf-file.c', 'elf-symbols.c', 'symbol-table.c')
common_libraries += libelf
