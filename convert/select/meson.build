convert_sources += files(
  'hosts.c',
  'selection.c',
  'selector.c',
  'summary.c',
)
