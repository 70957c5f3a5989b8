ctl_sources += files(
  'routes.c',
  'server.c',
)
subdir('page')
