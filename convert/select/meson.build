convert_sources += files(
  'hosts.c',
  'interpreter-fold.c',
  'selection.c',
  'selector.c',
  'summary.c',
)
