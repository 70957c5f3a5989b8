daemon_sources += files(
  'address-space.c',
  'intake.c',
  'process-table.c',
  'procfs.c',
)
