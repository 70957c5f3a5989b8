daemon_sources += files(
  'cgroup-names.c',
  'cpus.c',
  'debug-log.c',
  'errands.c',
  'governor.c',
  'journal.c',
  'kernel-version.c',
  'memory-budget.c',
  'procfs.c',
  'watched-thread.c',
  'workers.c',
)
