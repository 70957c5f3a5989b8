common_sources += files(
  'cfi-program.c',
  'cfi.c',
  'expression.c',
  'frame-sections.c',
  'go-rules.c',
  'go-stacks.c',
  'inference.c',
  'instruction-aarch64.c',
  'instruction-x86-64.c',
  'landmarks.c',
  'rows.c',
  'table-builder.c',
  'unwind-table.c',
  'walk.c',
)
common_libraries += dependency('zlib')
