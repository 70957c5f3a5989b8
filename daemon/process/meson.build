daemon_sources += files(
  'code-copies.c',
  'intake.c',
  'moved-code.c',
  'oom-victim.c',
  'process-table.c',
)
