ctl_sources += files(
  'about.c',
  'arguments.c',
  'child.c',
  'download.c',
  'inputs.c',
  'page-files.c',
  'routes.c',
  'run.c',
  'server.c',
)
subdir('page')
