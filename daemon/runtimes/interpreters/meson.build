daemon_sources += files(
  'function-table.c',
  'interpreted-names.c',
  'interpreted-process.c',
  'interpreted-stack.c',
  'late-descriptions.c',
  'weave.c',
)
