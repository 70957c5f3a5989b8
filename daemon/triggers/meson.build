daemon_sources += files(
  'gauge.c',
  'oom-incident.c',
  'oom-pins.c',
  'triggers.c',
)
