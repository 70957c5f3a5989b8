convert_sources += files(
  'hosts.c',
  'interpreter-fold.c',
  'process-totals.c',
  'selection.c',
  'selector.c',
  'summary.c',
)
