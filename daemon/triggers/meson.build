daemon_sources += files(
  'gauge.c',
  'triggers.c',
)
