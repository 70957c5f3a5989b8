daemon_sources += files(
  'address-space.c',
  'cgroup-names.c',
  'code-copies.c',
  'intake.c',
  'moved-code.c',
  'process-table.c',
  'procfs.c',
)
