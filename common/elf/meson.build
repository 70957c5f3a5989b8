common_sources += files(
  'debug-data.c',
  'debug-file.c',
  'demangle.c',
  'elf-file.c',
  'elf-symbols.c',
  'elf-tables.c',
  'function-index.c',
  'go-symbols.c',
  'go-table.c',
  'kallsyms.c',
  'perf-map.c',
  'plt-symbols.c',
  'string-window.c',
  'symbol-table.c',
  'vdso.c',
)
common_libraries += [libelf, dependency('liblzma'), cc.find_library('iberty', has_headers: 'libiberty/demangle.h')]
