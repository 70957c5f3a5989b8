daemon_sources += files(
  'client.c',
  'setup.c',
)
