daemon_sources += files(
  'stack.c',
  'unwind-table.c',
)
