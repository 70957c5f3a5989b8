ctl_sources += files(
  'cache.c',
  'folder.c',
  'identity.c',
  'late-lines.c',
  'late-names.c',
  'r2rmap.c',
  'search.c',
  'server.c',
)
