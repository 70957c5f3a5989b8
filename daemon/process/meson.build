daemon_sources += files(
  'code-copies.c',
  'intake.c',
  'moved-code.c',
  'process-table.c',
)
