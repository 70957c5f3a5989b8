daemon_sources += files(
  'perf-error.c',
  'perf-stream.c',
)
